"""One run from Python: the lock, the log and the baseline around its steps."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import cache, partial

from id3sql.engines.backend import catalog_of
from id3sql.engines.database import Database
from id3sql.engines.session import Interrupted, Runnable, Session, retrying
from id3sql.engines.steps import (
    Action,
    Call,
    Check,
    CheckFailedError,
    Execution,
    committed_with,
)
from id3sql.errors import DatabaseError, ErrorKind, Id3sqlError, RefusedError, UsageError
from id3sql.evaluation.look_alikes import look_alike_examples, unseen_examples
from id3sql.scoring.baselines import Baselines
from id3sql.scoring.checks import LOOK_ALIKE, NO_CHECKS, UNANSWERED
from id3sql.scoring.destination import Destination, check_fits, find_destination
from id3sql.scoring.incremental import index_warning
from id3sql.scoring.job import ScoringJob, shares_transactions
from id3sql.scoring.ownership import Claim
from id3sql.scoring.plan import ScoringPlan
from id3sql.scoring.reasons import claim_reasons
from id3sql.sql.compose import NULL, Part, Sql, sql
from id3sql.sql.schema import TableName
from id3sql.store import Store
from id3sql.store.names import Reference
from id3sql.store.owners import saving_owner
from id3sql.store.revisions import current_revision, head
from id3sql.store.runs import Outcome, RunLog, ScoringRun, find_runs, forget_old_runs
from id3sql.store.tables import plain_text, runs
from id3sql.store.tree_rows import read_tree
from id3sql.store.versions import find_version
from id3sql.store.watermarks import StoredWatermark, Watermark
from id3sql.table import Table
from id3sql.table.queries import unmatched_error
from id3sql.table.reader import Reader
from id3sql.table.source import describe
from id3sql.tree import Tree

TRIES = 3
"""How often a run starts before a deadlock or a lock timeout fails it."""


@dataclass(frozen=True, slots=True)
class RunManager:
    """The connections that a run needs."""

    store: Store
    session: Session
    """On the database of the source and the scores."""
    store_session: Session
    """On the store. Where it can be, it is the same one, and the log commits with the scores."""

    @property
    def _locker(self) -> Session:
        return self.session if self.session.has_transactions else self.store_session

    def try_turn(self, job: ScoringJob) -> AbstractContextManager[bool]:
        """Take the scores table's lock if it is free."""
        return self._locker.lock(job.lock, 0, self._lock_schema(job))

    def turn(self, job: ScoringJob) -> AbstractContextManager[None]:
        """Wait for any other run on the scores table, and keep later ones waiting."""
        return self._locker.locked(job.lock, f"writing {job.into!r}", self._lock_schema(job))

    def _lock_schema(self, job: ScoringJob) -> TableName:
        return job.schema if self._locker is self.session else ()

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
        job: ScoringJob,
        model: str,
        *,
        runner: str = "command",
        force: bool = False,
        full_pass: bool = False,
        at_end: Callable[[], Sequence[Sql]] = tuple,
    ) -> ScoringRun:
        """For the holder of the lock. `at_end` gives more writes to log any outcome with."""
        self.session.check_can_write()
        # Only now, as a run that has waited must not publish a version that is no longer live.
        version = find_version(self.store_session, Reference.parse(model))
        log = RunLog(self.store_session.dialect, job.destination)
        start = log.start(job.into, job.schedule, runner, version.model, version.number)
        _write(self.store_session, start)
        number = self.store_session.value(log.current)
        try:
            claim = Claim(self.store, self.session, self.store_session, job, version)
            claim.check_schedule(model, force)
            with self.store_session.snapshot():
                tree = read_tree(self.store_session, version)
            attempt = _StartedRun(claim, tree, log, number, at_end, force, force or full_pass)
            retrying(attempt.publish, [ErrorKind.TRANSIENT], TRIES)
        except BaseException as error:
            outcome, words = _outcome_of(error)
            # A tick that was interrupted is still owed.
            then = tuple if outcome is Outcome.KILLED else at_end
            self._log_failure(log.fail(number, outcome, words), then)
            raise
        forget_old_runs(self.store_session)
        return find_runs(self.store_session, runs.c.id == number, limit=1)[0]

    def _log_failure(self, failure: Sql, at_end: Callable[[], Sequence[Sql]]) -> None:
        """On a new connection, as the old ones may be broken. Else the next run marks it killed."""
        database = self.store.database
        with (
            suppress(DatabaseError, Interrupted),
            database.session(interruptible=False) as store_session,
        ):
            _write(store_session, [failure])
            _write(store_session, at_end())


@dataclass(frozen=True, slots=True)
class _StartedRun:
    """One try at a run that has been logged as started."""

    claim: Claim
    tree: Tree
    log: RunLog
    number: int
    at_end: Callable[[], Sequence[Sql]]
    force: bool
    full_pass: bool

    def publish(self) -> None:
        claim, tree, force = self.claim, self.tree, self.force
        job, session, store_session = claim.job, claim.session, claim.store_session
        reader, execution = job.read(session), Execution(session)
        destination = find_destination(session, job, reader.source, claim.version.model)
        owner = claim.check_table(destination, force)
        check_fits(catalog_of(session), job, destination, reader.source, tree)
        baselines = Baselines(claim.store, store_session, job, claim.version, tree)
        baseline = None if force else baselines.current(reader)
        reasons = claim_reasons(session, store_session, job, destination, force)
        version = claim.version
        stored = job.watermark(store_session.dialect, version.model, version.number, reasons)
        updated = None
        if job.updated_column is not None:
            updated = job.updated_column, self._last_watermark(stored)
        plan = ScoringPlan(reader, tree, version.number, destination, reasons, updated)
        summary = cache(plan.read_summary)
        warning = cache(partial(self._warning, reader))
        unindexed = updated and index_warning(reader, job.table.source, updated[0])

        def all_warnings() -> str:
            return "\n".join(
                filter(None, [*(warning(*each) for each in execution.warnings), unindexed])
            )

        @cache
        def results() -> list[Part]:
            """The rows, and then any watermark."""
            wanted = [plan.rows, *(plan.incremental.watermark() if plan.incremental else ())]
            return [_number(session.value(sql("SELECT {}", each))) for each in wanted]

        def success() -> list[Runnable]:
            lines, (rows, *watermark) = all_warnings(), results()
            warnings = store_session.dialect.text(plain_text(lines)) if lines else NULL
            return [
                self.log.succeed(self.number, rows, execution.written, warnings),
                *(stored.saving(Watermark(*watermark), self.number) if watermark else ()),
                *(saving_owner(owner) if owner else ()),
                *self.at_end(),
            ]

        steps = plan.steps(
            baseline,
            NO_CHECKS if force else job.checks,
            _number(store_session.value(self.log.last_rows)),
            [Call(lambda: self._confirm(reader))],
            [Call(summary), Call(results), Call(all_warnings)],
        )
        if store_session is session:
            steps = committed_with(steps, [Call(lambda: list(map(session.run, success())))])
        with plan.work.in_use():
            try:
                execution.run(steps)
            except CheckFailedError as failure:
                raise self._explained(failure, reader, plan, execution, destination) from None
            except DatabaseError as error:
                if error.kind is ErrorKind.BAD_KEY and not destination.exists:
                    raise Id3sqlError(plan.stage.bad_key_words(f": {error}")) from None
                raise
        if store_session is not session:
            _write(store_session, success())
        baselines.keep(baseline or summary(), accepted=force)

    def _last_watermark(self, stored: StoredWatermark) -> Watermark:
        store_session = self.claim.store_session
        found = (None if self.full_pass else store_session.value(q) for q in stored.queries())
        return Watermark(*map(_number, found))

    def _confirm(self, reader: Reader) -> None:
        """An ALTER may have come between describing the source and reading it."""
        source, table = reader.source, self.claim.job.table
        now = {
            c.name: (c.type, c.key_type)
            for c in describe(reader.session, table.source, (), ()).columns.values()
        }
        for column in (*source.key, *map(source.model_column, self.tree.columns)):
            if now.get(column.name) != (column.type, column.key_type):
                raise Id3sqlError(
                    f"The column {column.name!r} changed during the run. Run it again."
                )

    def _warning(self, reader: Reader, words: str, check: Check) -> str:
        if check.code == LOOK_ALIKE and check.column is not None:
            with suppress(DatabaseError, ValueError):  # the scores matter more
                return f"{words} {look_alike_examples(reader, self.tree, check.column)}".strip()
        return words

    def _explained(
        self,
        failure: CheckFailedError,
        reader: Reader,
        plan: ScoringPlan,
        execution: Execution,
        destination: Destination,
    ) -> Id3sqlError:
        """With the values at fault, which an event cannot look up."""
        check, words = failure.check, [str(failure)]
        if execution.caught and execution.caught.kind is ErrorKind.BAD_KEY:
            return Id3sqlError(plan.stage.bad_key_words(f": {execution.caught}"))
        if check.action is Action.FAIL:
            return (check.code == UNANSWERED and unmatched_error(reader, self.tree)) or failure
        if check.column is not None:
            with suppress(DatabaseError, ValueError):  # the refusal matters more
                words.append(unseen_examples(reader, self.tree, check.column))
        return RefusedError(
            " ".join(filter(None, [*words, self.claim.job.advice(destination.exists)]))
        )


@contextmanager
def scoring_in(database: Database, store: Store) -> Iterator[RunManager]:
    if database.connector.holds_frame:
        raise UsageError(
            "A frame's table ends with this process, so it cannot hold scores or have a schedule."
            " Use tree.predict_frame(frame), or score a table in your database."
        )
    with database.session() as session:
        revision = shares_transactions(database, store) and current_revision(session)
        if revision and revision != head():
            store.upgrade()
        with nullcontext(session) if revision else store.session() as store_session:
            yield RunManager(store, session, store_session)


def _number(value: str | int | None) -> Part:
    return NULL if value is None else int(value)


def _write(session: Session, statements: Sequence[Runnable]) -> None:
    if statements:
        session.atomically(lambda: [session.run(statement) for statement in statements])


def _outcome_of(error: BaseException) -> tuple[Outcome, str]:
    if isinstance(error, KeyboardInterrupt):
        return Outcome.KILLED, "The run was interrupted."
    outcome = Outcome.REFUSED if isinstance(error, RefusedError) else Outcome.FAILED
    return outcome, str(error) if isinstance(error, Id3sqlError) else repr(error)
