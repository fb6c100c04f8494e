"""Publishing a model's predictions as a table."""

from collections.abc import Mapping
from dataclasses import replace

from id3sql.arguments import checked
from id3sql.errors import Id3sqlError
from id3sql.scheduling.copies import copy_problem
from id3sql.scheduling.events import changing_schedules, check_can_install, has_event, install_event
from id3sql.scoring.checks import CheckActions
from id3sql.scoring.job import ScoringJob
from id3sql.scoring.runner import RunManager, scoring_in
from id3sql.store import Store
from id3sql.store.runs import ScoringRun
from id3sql.store.schedules import Schedule, schedule_into
from id3sql.table import Table
from id3sql.tree.reasons import check_reasons


@checked
def score(
    store: Store,
    model: str,
    table: Table,
    *,
    into: str,
    where: str | None = None,
    force: bool = False,
    check: Mapping[str, str] | None = None,
    updated_column: str | None = None,
    reasons: int | None = None,
) -> ScoringRun:
    """Make the table `into` hold a score for each row of `table`, in one atomic step.

    Rows that look broken raise a `RefusedError`, and the old scores stay. `check` sets what a
    check does instead, as in `{"mix": "warn"}`. `force` publishes the rows all the same, and makes
    them the baseline that later runs are compared with. It is also needed to put the scores of
    another model or source into the table. With `updated_column`, most runs read only the rows in
    which that column has moved on. `reasons` adds so many columns that say why a row has its score.
    """
    CheckActions().given(check)
    check_reasons(reasons)
    store.version(model)
    with scoring_in(table.database, store) as manager:
        job = ScoringJob.of(manager.session, store, manager.keyed(table.filter(where), model), into)
        schedule = schedule_into(manager.store_session, job.destination)
        usual = job.checks.given(schedule.checks if schedule else None)
        if reasons is None and schedule:
            reasons = schedule.reasons
        job = replace(
            job, checks=usual.given(check), updated_column=updated_column, reasons=reasons
        )
        if force and (follower := _event_schedule(manager, job)):
            check_can_install(store, manager.store_session, follower)
        with manager.turn(job):
            run = manager.run(job, model, force=force)
        if force:
            _pass_baseline_on(manager, job)
        return run


def _event_schedule(manager: RunManager, job: ScoringJob) -> Schedule | None:
    """The schedule whose event fills the job's table."""
    schedule = schedule_into(manager.store_session, job.destination)
    if schedule is None or not has_event(schedule):
        return None
    return None if copy_problem(manager.store_session, manager.store, schedule) else schedule


def _pass_baseline_on(manager: RunManager, job: ScoringJob) -> None:
    with changing_schedules(manager.store_session):
        if (schedule := _event_schedule(manager, job)) is None:
            return
        try:
            install_event(manager.store, manager.store_session, schedule)
        except Id3sqlError as error:
            raise Id3sqlError(
                f"The scores are published, but the event of {schedule.name!r} keeps its old"
                f" baseline: {error} Then run `{schedule.resume_command}`."
            ) from None
