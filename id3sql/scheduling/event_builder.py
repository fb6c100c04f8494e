"""A schedule as the SQL of an event, with its checks of what that SQL was made for."""

from collections.abc import Mapping

from id3sql.engines.backend import catalog_of
from id3sql.engines.events import Definition, Event, Events
from id3sql.engines.steps import Action, Check, Steps
from id3sql.errors import Id3sqlError
from id3sql.scheduling.copies import schema_names
from id3sql.scoring.baselines import Baselines
from id3sql.scoring.destination import SCORE_COLUMNS, Destination, check_fits, find_destination
from id3sql.scoring.job import ScoringJob
from id3sql.scoring.ownership import Claim
from id3sql.scoring.plan import ScoringPlan
from id3sql.scoring.reasons import held_reasons
from id3sql.scoring.runner import TRIES
from id3sql.scoring.summary import training_summary
from id3sql.sql.compose import Sql, case, sql, unless
from id3sql.store import Store
from id3sql.store.runs import Outcome, RunLog
from id3sql.store.schedules import Runner, Schedule, is_due_sql, set_due_sql
from id3sql.store.tables import store_time
from id3sql.store.versions import live_version_sql
from id3sql.store.watermarks import Watermark
from id3sql.table.source import is_query

EVENT_FORMAT = 3
"""Raised whenever `db upgrade` should make existing events afresh."""


def event_name(schedule: Schedule) -> str:
    return f"id3sql_{schedule.destination[:16]}"


class EventBuilder:
    def __init__(self, store: Store, events: Events, schedule: Schedule, job: ScoringJob) -> None:
        self._store = store
        self._events = events
        self._session = events.session
        self._schedule = schedule
        self._job = job
        self._plan: ScoringPlan | None = None  # of any version: their work tables are named alike
        self._mend = f"Run `{schedule.resume_command}`."

    def event(self, steps: Mapping[int, Steps]) -> Event:
        """One that runs the steps of whichever of these versions is live, or pinned."""
        events, schedule, dialect = self._events, self._schedule, self._session.dialect
        log, advice = RunLog(dialect, schedule.destination), dialect.text(f" {self._job.advice()}")

        def log_failure(action: Action, reason: Sql) -> Sql:
            if action is Action.FAIL:
                return log.fail(events.run_id, Outcome.FAILED, reason)
            return log.fail(events.run_id, Outcome.REFUSED, dialect.concat([reason, advice]))

        assert schedule.timetable.every is not None
        next_tick = schedule.timetable.next_as_sql(events.clock, store_time(self._session))
        plan = self._plan
        assert plan is not None, "the steps come first"
        stored = self._job.watermark(dialect, schedule.model, events.version, plan.reasons)
        success = [log.succeed(events.run_id, plan.rows, events.written, events.warnings)]
        if plan.incremental:
            success += stored.saving(plan.incremental.watermark(), events.run_id)
        return Event(
            name=event_name(schedule),
            about=f"id3sql schedule {schedule.name}",
            tick=schedule.due_at,
            every=schedule.timetable.every,
            lock=self._job.lock,
            lock_schema=self._job.schema,
            is_due=is_due_sql(dialect, schedule),
            set_due=set_due_sql(dialect, schedule, dialect.moment_at(next_tick)),
            version=schedule.pinned_version or live_version_sql(dialect, schedule.model),
            steps=steps,
            tries=TRIES,
            log_start=log.start(
                schedule.into, schedule.name, Runner.EVENT, schedule.model, events.version
            ),
            run_id=log.current,
            last_rows=log.last_rows,
            watermark=stored.queries() if plan.incremental else (),
            log_success=success,
            log_failure=log_failure,
            mend=self._mend,
        )

    def steps(self, reference: str) -> dict[int, Steps]:
        """By the version's number."""
        store, session, job = self._store, self._session, self._job
        version, tree = store.load_version(reference)
        # Read first: after an ALTER in between, the event then fails and does not misread.
        words, definitions = self._definitions()
        reader = job.read(session)
        destination = find_destination(session, job, reader.source, version.model)
        if not destination.exists:
            raise Id3sqlError(f"The scores table {job.into!r} was dropped. {self._mend}")
        Claim(store, session, session, job, version).check_table(destination, force=False)
        check_fits(catalog_of(session), job, destination, reader.source, tree)
        key = (job.updated_column or "", *(column.name for column in reader.source.key))
        reasons = held_reasons(session, job, destination)
        names = (*words, *key, *tree.columns, *SCORE_COLUMNS, *reasons.names)
        read = {name.casefold() for name in names}
        confirm = self._confirm(
            destination, [d for d in definitions if d.column.casefold() in read]
        )
        # An event cannot set its own baseline, and must not go on for ever without one.
        baseline = Baselines(store, session, job, version, tree).current(reader)
        updated = None
        if job.updated_column is not None:
            updated = job.updated_column, Watermark(*self._events.watermark)
        self._plan = plan = ScoringPlan(reader, tree, version.number, destination, reasons, updated)
        steps = plan.steps(
            baseline or training_summary(tree), job.checks, self._events.last_rows, confirm
        )
        # First too, so that a changed column is named, and not met as some error of SQL.
        return {version.number: [*confirm, *steps]}

    def _definitions(self) -> tuple[set[str], list[Definition]]:
        """The words of the user's SQL, and the columns of every table that the run may use.

        A SELECT has no definitions of its own, so those of all that it may name stand for them.
        """
        table, names = self._job.table, self._session.dialect.tokenizer.names
        words, tables = names(table.where or ""), {self._job.scores_name[-1]}
        if is_query(table.source):
            words |= names(table.source)
        else:
            tables |= {table.source, table.source.rpartition(".")[2]}
        schemas = schema_names(self._session, self._schedule)
        return words, self._events.definitions(schemas, tables | words)

    def _confirm(self, destination: Destination, definitions: list[Definition]) -> Steps:
        is_gone = (
            f"The scores table {self._job.into!r} was dropped or replaced, or lost its comment."
        )
        is_there = self._events.is_scores_table(destination.name, destination.comment)
        reason = case([(unless(is_there), self._session.dialect.text(f"{is_gone} {self._mend}"))])
        queries = [sql("SELECT {}", reason), *self._events.changes(definitions, self._mend)]
        return [Check(query) for query in queries]
