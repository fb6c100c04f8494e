"""Publishing a model's predictions as a table."""

from collections.abc import Mapping
from dataclasses import replace

from id3sql.arguments import checked
from id3sql.errors import Id3sqlError
from id3sql.scoring.checks import CheckActions
from id3sql.scoring.copies import copy_problem
from id3sql.scoring.jobs import Job
from id3sql.scoring.running import Scorer, scoring_in
from id3sql.store import Store
from id3sql.store.runs import ScoringRun
from id3sql.store.schedules import Schedule, schedule_into
from id3sql.table import Table
from id3sql.workflows.following import (
    changing_schedules,
    check_can_install,
    has_event,
    install_event,
)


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
) -> ScoringRun:
    """Make the table `into` hold a score for each row of `table`, in one atomic step.

    Rows that look broken raise a `RefusedError`, and the old scores stay. `check` sets what a
    check does instead, as in `{"mix": "warn"}`. `force` publishes the rows all the same, and makes
    them the baseline that later runs are compared with. It is also needed to put the scores of
    another model or source into the table.
    """
    CheckActions().given(check)
    store.version(model)
    with scoring_in(table.database, store) as scorer:
        job = Job.of(scorer.session, store, scorer.keyed(table.filter(where), model), into)
        schedule = schedule_into(scorer.ledger, job.destination)
        usual = job.checks.given(schedule.checks if schedule else None)
        job = replace(job, checks=usual.given(check))
        if force and (follower := _event_schedule(scorer, job)):
            check_can_install(scorer.ledger, follower)
        with scorer.turn(job):
            run = scorer.run(job, model, force=force)
        if force:
            _pass_baseline_on(scorer, job)
        return run


def _event_schedule(scorer: Scorer, job: Job) -> Schedule | None:
    """The schedule whose event fills the job's table."""
    schedule = schedule_into(scorer.ledger, job.destination)
    if schedule is None or not has_event(schedule):
        return None
    return None if copy_problem(scorer.ledger, scorer.store, schedule) else schedule


def _pass_baseline_on(scorer: Scorer, job: Job) -> None:
    with changing_schedules(scorer.ledger):
        if (schedule := _event_schedule(scorer, job)) is None:
            return
        try:
            install_event(scorer.store, scorer.ledger, schedule)
        except Id3sqlError as error:
            raise Id3sqlError(
                f"The scores are published, but the event of {schedule.name!r} keeps its old"
                f" baseline: {error} Then run `{schedule.resume_command}`."
            ) from None
