"""The steps of a run: stage every row's answer, check the whole, then merge in one transaction."""

from id3sql.engines.backend import backend_of, catalog_of
from id3sql.engines.steps import If, Steps
from id3sql.scoring.checks import CheckActions, Checks
from id3sql.scoring.destination import Destination
from id3sql.scoring.staging import Stage
from id3sql.scoring.summary import RunSummary
from id3sql.sql.compose import Part, join, sql
from id3sql.table.reader import Reader
from id3sql.tree import Tree


class ScoringPlan:
    """One version of a model, applied to a source and written to a scores table."""

    def __init__(self, reader: Reader, tree: Tree, version: int, destination: Destination) -> None:
        backend = backend_of(reader.session)
        self._reader = reader
        self._destination = destination
        self.work = backend.work_tables(reader.session, destination.name)
        self.stage = Stage(reader, tree, destination, self.work)
        self._publisher = backend.publisher(self.work, self.stage.staged(version))

    def steps(
        self, baseline: RunSummary | None, actions: CheckActions, last_rows: Part, confirm: Steps
    ) -> Steps:
        """All of a run but its lock and its log. Only the last step writes scores.

        `last_rows` is the source's size at the last good run, or NULL. `confirm` ends the run
        unless the columns that it has just read are still those that these steps were made for.
        """
        source, stage, publisher = self._reader.source, self.stage, self._publisher
        checks = Checks(source.dialect, stage.summary, stage.summary_table, baseline, actions)
        steps = [
            *self.work.prepare(),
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
        if hidden and catalog_of(self._reader.session).hides_rows(source.select([1])):
            steps.append(If(publisher.loses_rows, hidden))
        return [*steps, *checks.mix(publisher.moves), *publisher.publish()]

    def read_summary(self) -> RunSummary:
        """For a step that comes after the checks."""
        sums = sql("SELECT {} FROM {}", join(self.stage.summary.sums), self.stage.summary_table)
        return self.stage.summary.read(self._reader.session.rows(sums)[0])
