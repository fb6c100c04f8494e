"""One run from Python: the lock, the log and the baseline around a publication."""

import random
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass

from id3sql.engines.compose import Sql
from id3sql.engines.database import Database
from id3sql.engines.session import Interrupted, Session
from id3sql.errors import DatabaseError, Id3sqlError, RefusedError
from id3sql.scoring.baselines import Baselines
from id3sql.scoring.checks import unseen_examples
from id3sql.scoring.destination import find_destination
from id3sql.scoring.jobs import Job, shares_transactions
from id3sql.scoring.publishing import Publication
from id3sql.scoring.steps import Atomic, Run, Steps
from id3sql.scoring.tally import Tally
from id3sql.store import Store, Version
from id3sql.store.retrying import atomically
from id3sql.store.revisions import current_revision, head
from id3sql.store.run_tables import runs
from id3sql.store.runs import Outcome, RunLog, ScoringRun, find_runs, forget_old_runs
from id3sql.store.schedules import Schedule, schedule_into
from id3sql.table.reader import Reader
from id3sql.table.source import describe, source_title

TRIES = 3
"""How often a run starts before a deadlock or a lock timeout fails it."""

_SECONDS_TO_WAIT = 600


@dataclass(frozen=True, slots=True)
class Scorer:
    """The connections that a run needs."""

    store: Store
    session: Session
    """On the database of the source and the scores."""
    ledger: Session
    """On the store. Where it can be, it is the same one, and the log commits with the scores."""

    def lock(self, job: Job, wait: float) -> AbstractContextManager[bool]:
        if self.session.dialect.has_locks:
            return self.session.dialect.lock_in(self.session, job.schema, job.lock, wait)
        return self.ledger.dialect.lock(self.ledger, job.lock, wait)

    @contextmanager
    def turn(self, job: Job) -> Iterator[None]:
        """Wait for any other run on the scores table, and keep later ones waiting."""
        with self.lock(job, _SECONDS_TO_WAIT) as held:
            if not held:
                raise Id3sqlError(
                    f"Another run has been writing {job.into!r} for over"
                    f" {_SECONDS_TO_WAIT // 60} minutes. Run it again when that one has ended."
                )
            yield

    def run(
        self,
        job: Job,
        model: str,
        *,
        runner: str = "command",
        force: bool = False,
        at_end: Callable[[], Sequence[Sql]] = tuple,
    ) -> ScoringRun:
        """For the holder of the lock. `at_end` gives more writes to log any outcome with."""
        # Only now, as a run that has waited must not publish a version that is no longer live.
        version = self.store.version(model)
        log = RunLog(self.ledger.dialect, job.destination)
        start = log.start(job.into, job.schedule, runner, version.model, version.number)
        _write(self.ledger, start)
        number = self.ledger.value(log.current)
        try:
            self._check_owner(job, model, version, force)
            baselines = Baselines(
                self.store, self.ledger, job, version, self.store.load(str(version))
            )
            with_scores = [log.succeed(number), *at_end()] if self.ledger is self.session else []
            written, tally, baseline = self._publish_patiently(baselines, with_scores, force)
        except BaseException as error:
            outcome, words = _outcome_of(error)
            # A tick that was interrupted is still owed.
            then = tuple if outcome is Outcome.KILLED else at_end
            self._log_failure(log.fail(number, outcome, words), then)
            raise
        _write(self.ledger, [log.succeed(number, tally.rows, written), *at_end()])
        baselines.keep(baseline or tally, accepted=force)
        forget_old_runs(self.ledger)
        return find_runs(self.ledger, runs.c.id == number, limit=1)[0]

    def _check_owner(self, job: Job, reference: str, version: Version, force: bool) -> None:
        """A run by hand may do a schedule's work early, but must not undo it."""
        owner = schedule_into(self.ledger, job.destination)
        if owner is None:
            return
        fills = f"The schedule {owner.name!r} fills {job.into!r}"
        if owner.model != version.model:
            raise RefusedError(
                f"{fills} with the model {owner.model!r}. {job.elsewhere}, or remove the schedule."
            )
        if not force and (how := self._departure(owner, job, reference, version)):
            raise RefusedError(
                f"{fills} {how}, so this run would replace its scores. {job.elsewhere},"
                f" or {job.override} to replace them until the schedule's next run."
            )

    def _departure(self, owner: Schedule, job: Job, reference: str, version: Version) -> str | None:
        """What the schedule does that this run would not."""
        table = job.table
        if table.source != owner.source:
            return f"from {source_title(owner.source)}"
        if table.where != owner.where:
            return f"from the rows where {owner.where!r}" if owner.where else "from all rows"
        if table.given_key != owner.key:
            key, its_key = (
                [column.name for column in describe(self.session, table.source, (), given).key]
                for given in (table.given_key, owner.key)
            )
            if key != its_key:
                return f"by the key ({', '.join(its_key)})"
        if reference != owner.reference:
            its_version = self.store.version(owner.reference)
            if its_version.number != version.number:
                return f"with {its_version}"
        return None

    def _publish_patiently(
        self, baselines: Baselines, with_scores: Sequence[Sql], force: bool
    ) -> tuple[int, Tally, Tally | None]:
        for tried in range(1, TRIES):
            try:
                return self._publish(baselines, with_scores, force)
            except DatabaseError as error:
                if error.code not in self.session.dialect.passing_errors:
                    raise
            time.sleep(random.uniform(0, 0.1 * tried))
        return self._publish(baselines, with_scores, force)

    def _publish(
        self, baselines: Baselines, with_scores: Sequence[Sql], force: bool
    ) -> tuple[int, Tally, Tally | None]:
        """Gives the scores written, the run's tally, and the baseline that it was held to."""
        job, tree = baselines.job, baselines.tree
        with reading(self.session, job) as reader:
            destination = find_destination(self.session, job, reader.source, tree)
            publication = Publication(reader.source, tree, baselines.version.number, destination)
            baseline = None if force else baselines.current(reader)
            steps = committed_with(publication.steps(baseline, force=force), with_scores)
            try:
                return *publication.execute(reader, steps), baseline
            except RefusedError as error:
                examples = ""
                with suppress(DatabaseError, ValueError):  # the refusal matters more
                    examples = unseen_examples(reader, tree, str(error))
                words = str(error), examples, refusal_advice(job, destination.exists)
                raise RefusedError(" ".join(filter(None, words))) from None

    def _log_failure(self, failure: Sql, at_end: Callable[[], Sequence[Sql]]) -> None:
        """On a new connection, as the old ones may be broken. Else the next run marks it killed."""
        database = self.store.database
        with suppress(DatabaseError, Interrupted), database.session(interruptible=False) as ledger:
            _write(ledger, [failure])
            _write(ledger, at_end())


@contextmanager
def scoring_in(database: Database, store: Store) -> Iterator[Scorer]:
    with database.session() as session:
        revision = shares_transactions(database, store) and current_revision(session)
        if revision and revision != head():
            store.upgrade()
        with nullcontext(session) if revision else store.session() as ledger:
            yield Scorer(store, session, ledger)


def reading(session: Session, job: Job) -> Reader:
    """The job's source as it is now."""
    table = job.table
    return Reader(session, describe(session, table.source, table.filters, table.given_key), 1)


def committed_with(steps: Steps, statements: Sequence[Sql]) -> Steps:
    """The steps, with these statements in the transaction that they end on."""
    more = [Run(statement) for statement in statements]
    *before, last = steps
    return [*before, Atomic([*last.steps, *more])] if isinstance(last, Atomic) else [*steps, *more]


def refusal_advice(job: Job, has_scores: bool = True) -> str:
    kept = "The old scores stay." if has_scores else "Nothing was published."
    return f"{kept} If the rows are right as they are, {job.override}."


def _write(session: Session, statements: Sequence[Sql]) -> None:
    if statements:
        atomically(session, lambda: [session.run(statement) for statement in statements])


def _outcome_of(error: BaseException) -> tuple[Outcome, str]:
    if isinstance(error, KeyboardInterrupt):
        return Outcome.KILLED, "The run was interrupted."
    outcome = Outcome.REFUSED if isinstance(error, RefusedError) else Outcome.FAILED
    return outcome, str(error) if isinstance(error, Id3sqlError) else repr(error)
