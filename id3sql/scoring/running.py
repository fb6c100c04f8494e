"""One run from Python: the lock, the log and the baseline around a publication."""

import random
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass

from id3sql.engines.compose import NULL, Part, Sql
from id3sql.engines.database import Database
from id3sql.engines.session import Interrupted, Session, Statement
from id3sql.errors import DatabaseError, Id3sqlError, RefusedError
from id3sql.scoring.baselines import Baselines
from id3sql.scoring.checks import NO_CHECKS, unseen_examples
from id3sql.scoring.destination import check_fits, find_destination
from id3sql.scoring.jobs import Job, shares_transactions
from id3sql.scoring.ownership import Claim
from id3sql.scoring.publishing import Publication
from id3sql.scoring.steps import Call, Execution, Steps, committed_with
from id3sql.scoring.tally import Tally
from id3sql.store import Store
from id3sql.store.owners import saving_owner
from id3sql.store.retrying import atomically
from id3sql.store.revisions import current_revision, head
from id3sql.store.run_tables import runs
from id3sql.store.runs import Outcome, RunLog, ScoringRun, find_runs, forget_old_runs
from id3sql.store.tables import plain_text
from id3sql.table import Table
from id3sql.table.reader import Reader
from id3sql.table.source import Source, describe
from id3sql.tree import Tree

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

    def keyed(self, table: Table, model: str) -> Table:
        """A source with no key of its own takes that of training, if it has those columns."""
        if table.given_key or (source := describe(self.session, table.source, (), ())).key:
            return table
        origin = self.store.load(model).training.origin
        if origin is None or not set(origin.key) <= set(source.columns):
            return table
        return Table(table.database, table.source, where=table.where, key=origin.key)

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
        self.session.check_can_write()
        # Only now, as a run that has waited must not publish a version that is no longer live.
        version = self.store.version(model)
        log = RunLog(self.ledger.dialect, job.destination)
        start = log.start(job.into, job.schedule, runner, version.model, version.number)
        _write(self.ledger, start)
        number = self.ledger.value(log.current)
        try:
            claim = Claim(self.store, self.session, self.ledger, job, version)
            claim.check_schedule(model, force)
            _Attempts(claim, self.store.load(str(version)), log, number, at_end, force).publish()
        except BaseException as error:
            outcome, words = _outcome_of(error)
            # A tick that was interrupted is still owed.
            then = tuple if outcome is Outcome.KILLED else at_end
            self._log_failure(log.fail(number, outcome, words), then)
            raise
        forget_old_runs(self.ledger)
        return find_runs(self.ledger, runs.c.id == number, limit=1)[0]

    def _log_failure(self, failure: Sql, at_end: Callable[[], Sequence[Sql]]) -> None:
        """On a new connection, as the old ones may be broken. Else the next run marks it killed."""
        database = self.store.database
        with suppress(DatabaseError, Interrupted), database.session(interruptible=False) as ledger:
            _write(ledger, [failure])
            _write(ledger, at_end())


@dataclass(frozen=True, slots=True)
class _Attempts:
    """A run that has been logged as started."""

    claim: Claim
    tree: Tree
    log: RunLog
    number: int
    at_end: Callable[[], Sequence[Sql]]
    force: bool

    def publish(self) -> None:
        for tried in range(1, TRIES):
            try:
                return self._attempt()
            except DatabaseError as error:
                if error.code not in self.claim.session.dialect.passing_errors:
                    raise
            time.sleep(random.uniform(0, 0.1 * tried))
        return self._attempt()

    def _attempt(self) -> None:
        claim, tree, force = self.claim, self.tree, self.force
        job, session, ledger = claim.job, claim.session, claim.ledger
        baselines = Baselines(claim.store, ledger, job, claim.version, tree)
        with reading(session, job) as reader:
            destination = find_destination(session, job, reader.source, claim.version.model)
            owner = claim.check_table(destination, force)
            check_fits(job, destination, reader.source, tree)
            publication = Publication(reader, tree, claim.version.number, destination)
            baseline = None if force else baselines.current(reader)
            execution = Execution(session)
            tallies: list[Tally] = []

            def success() -> list[Statement]:
                lines = "\n".join(execution.warnings)
                warnings = ledger.dialect.text(plain_text(lines)) if lines else NULL
                done = self.log.succeed(self.number, tallies[0].rows, execution.written, warnings)
                return [done, *(saving_owner(owner) if owner else ()), *self.at_end()]

            confirm = Call(lambda: _confirm_columns(session, job, reader.source, tree))
            actions = NO_CHECKS if force else job.checks
            *before, last = publication.steps(baseline, actions, self._last_rows(), [confirm])
            steps: Steps = [*before, Call(lambda: tallies.append(publication.read_tally())), last]
            if ledger is session:
                steps = committed_with(steps, [Call(lambda: list(map(ledger.run, success())))])
            try:
                publication.execute(execution, steps)
            except RefusedError as error:
                examples = ""
                with suppress(DatabaseError, ValueError):  # the refusal matters more
                    examples = unseen_examples(reader, tree, str(error))
                words = str(error), examples, refusal_advice(job, destination.exists)
                raise RefusedError(" ".join(filter(None, words))) from None
        if ledger is not session:
            _write(ledger, success())
        baselines.keep(baseline or tallies[0], accepted=force)

    def _last_rows(self) -> Part:
        rows: int | None = self.claim.ledger.value(self.log.last_rows)
        return NULL if rows is None else rows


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


def _confirm_columns(session: Session, job: Job, source: Source, tree: Tree) -> None:
    """An ALTER may have come between describing the source and reading it."""
    now = describe(session, job.table.source, (), ()).columns
    for column in (*source.key, *source.columns_for(tree).values()):
        was = source.columns[column.name]
        if column.name not in now or (now[column.name].type, now[column.name].key_type) != (
            was.type,
            was.key_type,
        ):
            raise Id3sqlError(f"The column {column.name!r} changed during the run. Run it again.")


def refusal_advice(job: Job, has_scores: bool = True) -> str:
    kept = "The old scores stay." if has_scores else "Nothing was published."
    return f"{kept} If the rows are right as they are, {job.override}."


def _write(session: Session, statements: Sequence[Statement]) -> None:
    if statements:
        atomically(session, lambda: [session.run(statement) for statement in statements])


def _outcome_of(error: BaseException) -> tuple[Outcome, str]:
    if isinstance(error, KeyboardInterrupt):
        return Outcome.KILLED, "The run was interrupted."
    outcome = Outcome.REFUSED if isinstance(error, RefusedError) else Outcome.FAILED
    return outcome, str(error) if isinstance(error, Id3sqlError) else repr(error)
