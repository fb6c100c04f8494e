"""The steps of a run: stage every row's answer, check the whole, then merge in one transaction."""

from id3sql.engines.compose import Part, Sql, case, join, sql
from id3sql.errors import DatabaseError, Id3sqlError
from id3sql.scoring.checks import CheckActions, Checks
from id3sql.scoring.destination import Destination
from id3sql.scoring.merging import StatementMerge, TransactionMerge
from id3sql.scoring.staging import Stage
from id3sql.scoring.steps import Action, Check, CheckFailedError, Execution, If, Run, Steps
from id3sql.scoring.tally import TALLY_TABLE, Tally
from id3sql.scoring.work_tables import work_tables
from id3sql.table.reader import Reader
from id3sql.table.stops import unmatched_error
from id3sql.tree import Kind, Tree

_UNANSWERED = "A row has a value for which the tree has no branch. `id3sql score` names it."


class Publication:
    """One version of a model, applied to a source and written to a scores table."""

    def __init__(self, reader: Reader, tree: Tree, version: int, destination: Destination) -> None:
        self._reader = reader
        self._dialect = dialect = reader.source.dialect
        self._tree = tree
        self._destination = destination
        self._work = work = work_tables(dialect, destination.name)
        self._stage = Stage(reader.session, reader.source, tree, destination, work)
        self._tallied = work.name(TALLY_TABLE)
        merge = TransactionMerge if dialect.has_transactions else StatementMerge
        self._merge = merge(dialect, self._stage, version, destination, work, self._tallied)

    def steps(
        self, baseline: Tally | None, actions: CheckActions, last_rows: Part, confirm: Steps
    ) -> Steps:
        """All of a run but its lock and its log.

        `last_rows` is the source's size at the last good run, or NULL. `confirm` ends the run
        unless the columns that it has just read are still those that these steps were made for.
        """
        dialect, session, merge = self._dialect, self._reader.session, self._merge
        checks = Checks(dialect, self._stage.tallying, self._tallied, baseline, actions)
        steps: Steps = [
            *self._check_server(),
            *map(Run, dialect.before_work_tables(session)),
            *self._stage.steps(last_rows),
            *confirm,
            *self._tally(),
            *self._check_answered(),
            *checks.shrink(last_rows),
            *checks.unseen(),
        ]
        if not self._destination.exists:
            return [*steps, *checks.mix(None), *merge.create()]
        steps = [*steps, *merge.compare()]
        hidden = checks.hidden_rows()
        if hidden and dialect.hides_rows(session, self._reader.source.select([1])):
            steps = [*steps, If(merge.loses_rows, hidden)]
        return [*steps, *checks.mix(merge.moves), *merge.publish()]

    def execute(self, execution: Execution, steps: Steps) -> None:
        """Run these steps from Python."""
        session = self._reader.session
        try:
            self._work.clear_leftovers(session)
            execution.run(steps)
        except CheckFailedError as error:
            if execution.caught and execution.caught.code in self._dialect.bad_key_errors:
                raise Id3sqlError(self._stage.bad_key_words(f": {execution.caught}")) from None
            if str(error) != _UNANSWERED:
                raise
            raise unmatched_error(self._reader, self._tree) or error from None
        except DatabaseError as error:
            if self._work.were_taken(error):
                raise Id3sqlError(
                    "A later run into the same scores table took over. Let that one finish."
                ) from None
            if error.code in self._dialect.bad_key_errors and not self._destination.exists:
                raise Id3sqlError(self._stage.bad_key_words(f": {error}")) from None
            raise
        finally:
            self._work.drop(session)

    def read_tally(self) -> Tally:
        """For a step that comes after the checks."""
        sums = sql("SELECT {} FROM {}", join(self._stage.tallying.sums), self._tallied)
        return self._stage.tallying.read(self._reader.session.rows(sums)[0])

    def _check_server(self) -> Steps:
        obstacle = self._dialect.work_table_obstacle
        return [Check(sql("SELECT {}", obstacle), Action.FAIL)] if obstacle else []

    def _tally(self) -> Steps:
        tallying, published = self._stage.tallying, Sql("0")
        if self._destination.exists:
            scores = self._dialect.quote(*self._destination.name)
            published = sql("(SELECT COUNT(*) FROM {})", scores)
        names = [*tallying.sums, Sql("published")]
        columns = dict.fromkeys(names, self._dialect.types[Kind.INTEGER])
        query = tallying.query(self._stage.table, published)
        return [
            *self._work.create(self._tallied, columns, [Sql("total")]),
            Run(sql("INSERT INTO {} {}", self._tallied, query)),
        ]

    def _check_answered(self) -> Steps:
        if self._tree.settings.on_unseen != "error":
            return []
        unanswered = case([(Sql("unanswered > 0"), self._dialect.text(_UNANSWERED))])
        return [Check(sql("SELECT {} FROM {}", unanswered, self._tallied), Action.FAIL)]
