"""The steps of a run: stage every row's answer, check the whole, then merge in one transaction."""

from dataclasses import replace

from id3sql.engines.backend import backend_of, catalog_of
from id3sql.engines.steps import If, Steps
from id3sql.scoring.checks import CheckActions, Checks
from id3sql.scoring.destination import Destination
from id3sql.scoring.headroom import Headroom
from id3sql.scoring.incremental import Incremental
from id3sql.scoring.reasons import ReasonColumns
from id3sql.scoring.staging import Stage
from id3sql.scoring.summary import RunSummary
from id3sql.sql.compose import Part, Sql, join, sql
from id3sql.store.watermarks import Watermark
from id3sql.table.reader import Reader
from id3sql.tree import Tree


class ScoringPlan:
    """One version of a model, applied to a source and written to a scores table."""

    def __init__(
        self,
        reader: Reader,
        tree: Tree,
        version: int,
        destination: Destination,
        reasons: ReasonColumns,
        updated: tuple[str, Watermark] | None = None,
    ) -> None:
        """`updated` is any column that says when a row changed, and where the last run left off."""
        self._backend = backend_of(reader.session)
        self._reader = reader
        self._destination = destination
        self.reasons = reasons
        self.work = self._backend.work_tables(reader.session, destination.name)
        self.stage = Stage(reader, tree, destination, reasons, self.work)
        self._staged = self.stage.staged(version)
        self.incremental = updated and Incremental(reader, updated[0], self.work, updated[1])

    @property
    def rows(self) -> Sql:
        """How many have a score after the run, for a step that comes after the checks."""
        total = sql("(SELECT total FROM {})", self.stage.summary_table)
        return self.incremental.rows(total) if self.incremental else total

    def steps(
        self,
        baseline: RunSummary | None,
        actions: CheckActions,
        last_rows: Part,
        confirm: Steps,
        before_writing: Steps = (),
    ) -> Steps:
        """All of a run but its lock and its log. Only the last step writes scores.

        `last_rows` is the source's size at the last good run, or NULL. `confirm` ends the run
        unless the columns that it has just read are still those that these steps were made for.
        """
        stage, incremental = self.stage, self.incremental
        dialect = self._reader.source.dialect
        checks = Checks(dialect, stage.summary, stage.summary_table, baseline, actions)
        start = [*self.work.prepare(), *(incremental.prepare() if incremental else ())]
        *full, write = self._full_pass(checks, last_rows, confirm)
        if incremental is None or baseline is None:
            return [*start, *full, *before_writing, write]
        headroom = Headroom(dialect, stage.summary, baseline, actions)
        full += [*incremental.note_full_pass(stage.summary_table, headroom), *before_writing, write]
        if not self._destination.exists:
            return [*start, *full]

        publisher = self._backend.publisher(self.work, replace(self._staged, is_partial=True))
        attempt = [
            *stage.fill(0, incremental.has_changed),
            *confirm,
            *stage.summarize(is_partial=True),
            *checks.answered(),
            *publisher.compare(),
            *incremental.judge(stage.summary_table, publisher.moves, headroom, last_rows),
        ]
        *partial, write = [*checks.look_alikes(), *publisher.publish()]
        return [
            *start,
            If(incremental.may_try(dialect.quote(*self._destination.name)), attempt),
            If(incremental.is_enough, [*partial, *before_writing, write], full),
        ]

    def read_summary(self) -> RunSummary:
        """For a step that comes after the checks."""
        sums = sql("SELECT {} FROM {}", join(self.stage.summary.sums), self.stage.summary_table)
        return self.stage.summary.read(self._reader.session.rows(sums)[0])

    def _full_pass(self, checks: Checks, last_rows: Part, confirm: Steps) -> Steps:
        stage, publisher = self.stage, self._backend.publisher(self.work, self._staged)
        steps = [
            *stage.fill(last_rows),
            *confirm,
            *stage.summarize(),
            *checks.answered(),
            *checks.shrink(last_rows),
            *checks.unseen(),
            *checks.look_alikes(),
        ]
        if not self._destination.exists:
            return [*steps, *checks.mix(None), *publisher.create(self._destination.comment)]
        steps += publisher.compare()
        hidden = checks.hidden_rows()
        if hidden and catalog_of(self._reader.session).hides_rows(self._reader.source.select([1])):
            steps.append(If(publisher.loses_rows, hidden))
        return [*steps, *checks.mix(publisher.moves), *publisher.publish()]
