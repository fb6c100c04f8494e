"""The second half of a run: how the staged rows differ from the scores, and writing that."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from id3sql.engines.steps import Action, Atomic, Check, DynamicStatement, If, Statement, Steps
from id3sql.engines.work_tables import WorkTables
from id3sql.sql.compose import FALSE, Sql, all_of, any_of, case, join, sql
from id3sql.sql.layers import named
from id3sql.sql.schema import Column
from id3sql.tree import Kind

ABSENT = -1
"""The class of a row before it has a score, and after it is gone."""
_KEPT_ROWS = (
    "Scores that stay though their rows are gone, because they hold values of yours: ",
    ". To remove them, delete them or clear those values.",
)


@dataclass(frozen=True, kw_only=True)
class Staged:
    """The work tables that the first half of a run has filled."""

    table: Sql
    """Each source row's key and `answer_id`, an integer that stands for its score."""
    answers_table: Sql
    """What is the same for many rows' scores."""
    summary_table: Sql
    """One row, with the stage's `total` and the number of scores `published`."""
    key: Mapping[Sql, Column]
    """Work tables number the key's columns, so that no name can clash with their own."""
    key_types: Mapping[Sql, Sql]
    answer_types: Mapping[Sql, Sql]
    version: int
    answer_key: Sql
    """The `answer_id` in the answers table for a `staged` row."""
    row_types: Mapping[Sql, Sql]
    """Any columns of the score that the stage holds for each row."""
    scores: Mapping[Sql, Sql]
    """Each column of the score, from a `staged` row and its `answer`."""
    label_kind: Kind
    text_columns: Sequence[Sql]
    """Of the answers' columns. The others, but for the prediction, hold numbers."""
    old_class: Sql
    """The index of the class that an `old` score predicts."""
    answer_class: Sql
    """The index of the class that an `answer_id` stands for."""
    user_values_test: Sql
    """As `Catalog` gives it."""
    is_partial: bool = False
    """Whether it has only some rows. Those that are to lose their score then have no answer_id."""


class Publisher(ABC):
    """Makes a scores table match a stage, in one transaction.

    The differences go into work tables first, so that the transaction is short.
    """

    def __init__(self, work: WorkTables, stage: Staged) -> None:
        self.dialect = work.dialect
        self._work = work
        self._stage = stage
        self._scores = work.dialect.quote(*work.scores)
        self._key_names = [column.raw for column in stage.key.values()]
        self._integer = work.dialect.types[Kind.INTEGER]
        self._changed = work.name(Sql("id3sql_changed"))  # new answer_ids, NULL for rows gone
        self._added = work.name(Sql("id3sql_added"))
        self._kept = work.name(Sql("id3sql_kept"))
        self.moves = work.name(Sql("id3sql_moves"))
        """How many (`n`) of the scores that differ go from `old_class` to `new_class`."""
        self._held = join(sql("staged.{}", name) for name in (Sql("answer_id"), *stage.row_types))
        self._answer = sql(
            "{} AS answer ON answer.answer_id = {}", stage.answers_table, stage.answer_key
        )
        self.loses_rows = sql("EXISTS (SELECT 1 FROM {} WHERE new_class = {})", self.moves, ABSENT)

    def create(self, comment: str) -> Steps:
        """The table has its comment and its rows from birth."""
        stage = self._stage
        columns = dict(zip(self._key_names, stage.key_types.values(), strict=True))
        columns |= stage.answer_types
        columns[Sql("model_version")] = Sql("INTEGER NOT NULL")
        columns[Sql("scored_at")] = sql("{} NOT NULL", self.dialect.types[Kind.DATETIME])
        statements = self._create(comment, columns, self._scores_of(stage.table))
        return [Atomic([Statement(each, writes_scores=True) for each in statements])]

    def compare(self) -> Steps:
        """Fills `moves`."""
        classes = [Sql("old_class"), Sql("new_class")]
        count = sql(
            "INSERT INTO {} SELECT old_class, COALESCE({}, {}), COUNT(*) FROM ({}) AS differing"
            " GROUP BY 1, 2",
            self.moves,
            self._stage.answer_class,
            ABSENT,
            self._differing(),
        )
        columns = dict.fromkeys([*classes, Sql("n")], self._integer)
        return [*self._find(), *self._work.create(self.moves, columns, classes), Statement(count)]

    def publish(self) -> Steps:
        """After `compare`. A row that holds a value of the user's is never deleted."""
        count = sql("INSERT INTO {} SELECT COUNT(*) FROM {} AND (", self._kept, self._gone())
        start, end = map(self.dialect.text, _KEPT_ROWS)
        words = self.dialect.concat([start, Sql("n"), end])
        warn: Steps = [
            *self._work.create(self._kept, {Sql("n"): self._integer}, [Sql("n")]),
            DynamicStatement(count, self._stage.user_values_test, Sql(")")),
            Check(sql("SELECT {} FROM {} WHERE n > 0", words, self._kept), Action.WARN),
        ]
        return [If(self.loses_rows, warn), *self._write()]

    @abstractmethod
    def _create(self, comment: str, columns: Mapping[Sql, Sql], rows: Sql) -> list[Sql]: ...

    def _find(self) -> Steps:
        stage, respelled = self._stage, self._respelled()
        key = (
            sql("COALESCE(staged.{}, old.{})" if c.kind is Kind.TEXT else "old.{1}", k, c.raw)
            for k, c in stage.key.items()
        )
        both = sql("{} AS old LEFT JOIN {} AS staged", self._scores, stage.table)
        if stage.is_partial:
            both = sql(
                "{} AS staged {} {} AS old", stage.table, self.dialect.ordered_join, self._scores
            )
        changed = sql(
            "INSERT INTO {changed} SELECT {key}, {held}, {old_class}, {is_respelled}"
            " FROM {both} ON {same_key}"
            " LEFT JOIN {answer} WHERE {differs}",
            changed=self._changed,
            key=join(key),
            old_class=self._old_class(),
            is_respelled=case([(respelled, 1)], 0),
            both=both,
            same_key=self._same_key(),
            held=self._held,
            answer=self._answer,
            differs=any_of([self._differs(), respelled]),
        )
        table = self._answer_ids_table(self._changed, Sql("old_class"), Sql("respelled"))
        return [*table, Statement(changed), *self._find_added()]

    def _respelled(self) -> Sql:
        """Whether a key has changed in a way that its collation ignores, as in case."""
        return any_of(
            self.dialect.differ(sql("old.{}", column.raw), sql("staged.{}", name), Kind.TEXT)
            for name, column in self._stage.key.items()
            if column.kind is Kind.TEXT
        )

    def _find_added(self) -> Steps:
        """New keys are mostly the highest. The rest are sought only if the counts say there are."""
        unpublished = sql(
            "INSERT INTO {} SELECT {}, {} FROM {} AS staged"
            " LEFT JOIN {} AS old ON {} WHERE old.node_id IS NULL",
            self._added,
            join(sql("staged.{}", name) for name in self._stage.key),
            self._held,
            self._stage.table,
            self._scores,
            self._same_key(),
        )
        if self._stage.is_partial:
            scored = sql("{} AND staged.answer_id IS NOT NULL", unpublished)
            return [*self._answer_ids_table(self._added), Statement(scored)]
        some_are_missing = sql(
            "(SELECT total - published FROM {}) + (SELECT COUNT(*) FROM {} WHERE answer_id IS NULL)"
            " > (SELECT COUNT(*) FROM {})",
            self._stage.summary_table,
            self._changed,
            self._added,
        )
        searches = [[*self._answer_ids_table(self._added), Statement(unpublished)]]
        if self._stage.key[Sql("k0")].kind is Kind.INTEGER:
            highest = sql("(SELECT MAX({}) FROM {})", self._key_names[0], self._scores)
            searches.insert(0, [Statement(sql("{} AND staged.k0 > {}", unpublished, highest))])
        return [
            *self._answer_ids_table(self._added),
            *(If(some_are_missing, each) for each in searches),
        ]

    def _differing(self) -> Sql:
        """The `old_class` and `answer_id` of each score that is to be added, changed or removed."""
        return sql(
            "SELECT old_class, answer_id FROM {} UNION ALL SELECT {}, answer_id FROM {}",
            self._changed,
            ABSENT,
            self._added,
        )

    def _gone(self) -> Sql:
        """The FROM and WHERE that give the scores, named `old`, whose rows are gone."""
        return sql(
            "{} AS staged {} {} AS old ON {} WHERE staged.answer_id IS NULL",
            self._changed,
            self.dialect.ordered_join,
            self._scores,
            self._same_key(),
        )

    def _write(self) -> Steps:
        names = [*self._stage.answer_types, Sql("model_version"), Sql("scored_at")]
        columns, added = join([*self._key_names, *names]), self._scores_of(self._added)
        # The update comes first, so that its lock on the table's definition covers the delete.
        writes: Steps = [
            Statement(self._update(names, self._scores_of(self._changed)), writes_scores=True),
            *self._write_keys(),
            Statement(
                sql("INSERT INTO {} ({}) {}", self._scores, columns, added), writes_scores=True
            ),
        ]
        return [Atomic(writes)]

    def _write_keys(self) -> Steps:
        """Respell keys, and delete those that are gone."""
        gone = sql(
            "SELECT {} FROM {} WHERE answer_id IS NULL", join(self._stage.key), self._changed
        )
        start, test = sql("{} AND NOT (", self._delete(gone)), self._stage.user_values_test
        delete = If(self.loses_rows, [DynamicStatement(start, test, Sql(")"), writes_scores=True)])
        if self._respelled() == FALSE:
            return [delete]
        respelled = sql("{} WHERE respelled = 1", self._scores_of(self._changed))
        return [Statement(self._update(self._key_names, respelled)), delete]

    def _update(self, columns: Sequence[Sql], rows: Sql) -> Sql:
        """Set these columns from the rows with the same key."""
        settings = join(sql("{0} = fresh.{0}", name) for name in columns)
        same_key = all_of(sql("old.{0} = fresh.{0}", name) for name in self._key_names)
        return sql(
            "UPDATE {} AS old SET {} FROM ({}) AS fresh WHERE {}",
            self._scores,
            settings,
            rows,
            same_key,
        )

    def _delete(self, keys: Sql) -> Sql:
        """Delete the scores, named `old`, that have these keys. An AND may follow."""
        return sql(
            "DELETE FROM {} AS old WHERE ({}) IN ({})", self._scores, join(self._key_names), keys
        )

    def _old_class(self) -> Sql:
        return case([(Sql("old.node_id IS NULL"), ABSENT)], self._stage.old_class)

    def _differs(self) -> Sql:
        """Whether the `old` score is not the `answer`."""
        kinds = dict.fromkeys(self._stage.text_columns, Kind.TEXT)
        kinds[Sql("prediction")] = self._stage.label_kind
        differences = [
            self.dialect.differ(sql("old.{}", name), score, kinds.get(name, Kind.FLOAT))
            for name, score in self._stage.scores.items()
        ]
        return any_of([sql("old.model_version <> {}", self._stage.version), *differences])

    def _scores_of(self, answer_ids: Sql) -> Sql:
        """The rows of the scores table for a work table of keys and answer ids."""
        key = (sql("{} AS {}", name, column.raw) for name, column in self._stage.key.items())
        return sql(
            "SELECT {}, {} AS model_version, {} AS scored_at FROM {} AS staged {} {}",
            join([*key, *named(self._stage.scores)]),
            self._stage.version,
            self.dialect.now,
            answer_ids,
            self.dialect.ordered_join,
            self._answer,
        )

    def _same_key(self) -> Sql:
        return all_of(sql("staged.{} = old.{}", k, c.raw) for k, c in self._stage.key.items())

    def _answer_ids_table(self, name: Sql, *more: Sql) -> Steps:
        columns = {
            **self._stage.key_types,
            Sql("answer_id"): self._integer,
            **self._stage.row_types,
            **dict.fromkeys(more, self._integer),
        }
        return self._work.create(name, columns, list(self._stage.key))
