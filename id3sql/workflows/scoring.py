"""Publishing a model's predictions as a table."""

from id3sql.arguments import checked
from id3sql.errors import Id3sqlError
from id3sql.scoring.jobs import Job
from id3sql.scoring.running import scoring_in
from id3sql.store import Store
from id3sql.store.runs import ScoringRun
from id3sql.store.schedules import schedule_into
from id3sql.table import Table
from id3sql.workflows.following import changing_schedules, has_event, install_event


@checked
def score(
    store: Store,
    model: str,
    table: Table,
    *,
    into: str,
    where: str | None = None,
    force: bool = False,
) -> ScoringRun:
    """Make the table `into` hold a score for each row of `table`, in one atomic step.

    Rows that look broken raise a `RefusedError`, and the old scores stay. `force` publishes
    them all the same, and makes them the baseline that later runs are compared with. It is
    also needed to put other rows or another version into a table that a schedule fills.
    """
    store.version(model)
    with scoring_in(table.database, store) as scorer:
        job = Job.of(scorer.session, store, table.filter(where), into)
        with scorer.turn(job):
            run = scorer.run(job, model, force=force)
        if not force:
            return run
        with changing_schedules(scorer.ledger):
            owner = schedule_into(scorer.ledger, job.destination)
            if owner is not None and has_event(owner):
                try:
                    install_event(store, scorer.ledger, owner)
                except Id3sqlError as error:
                    raise Id3sqlError(
                        f"The scores are published, but the event of {owner.name!r} keeps its old"
                        f" baseline: {error} Then run `{owner.resume_command}`."
                    ) from None
        return run
