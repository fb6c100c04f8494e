"""The second half of a run: how the staged rows differ from the scores, and writing that."""

from abc import ABC, abstractmethod
from functools import cached_property

from id3sql.engines.compose import FALSE, Sql, all_of, any_of, case, join, sql
from id3sql.engines.writing import Writing
from id3sql.scoring.checks import ABSENT
from id3sql.scoring.destination import SCORE_COLUMNS, Destination
from id3sql.scoring.staging import Stage
from id3sql.scoring.steps import Action, Atomic, Check, If, Run, RunDynamic, Steps
from id3sql.scoring.work_tables import WorkTables, definitions
from id3sql.tree import Kind

_KEPT_ROWS = (
    "Scores that stay though their rows are gone, because they hold values of yours: ",
    ". To remove them, delete them or clear those values.",
)


class Merge(ABC):
    """Makes a scores table match a stage."""

    def __init__(
        self,
        dialect: Writing,
        stage: Stage,
        version: int,
        destination: Destination,
        work: WorkTables,
        tally: Sql,
    ) -> None:
        self._dialect = dialect
        self._stage = stage
        self._version = version
        self._destination = destination
        self._work = work
        self._tally = tally
        self._scores = dialect.quote(*destination.name)
        self._key_names = [column.raw for column in stage.key.values()]
        self._integer = dialect.types[Kind.INTEGER]
        own_columns = [*(column.name for column in stage.key.values()), *SCORE_COLUMNS]
        self._has_user_values = dialect.user_values_test(destination.name, own_columns)
        self._kept = work.name(Sql("id3sql_kept"))
        self.moves = work.name(Sql("id3sql_moves"))
        """How many (`n`) of the scores that differ go from `old_class` to `new_class`."""
        self.loses_rows = sql("EXISTS (SELECT 1 FROM {} WHERE new_class = {})", self.moves, ABSENT)

    def create(self) -> Steps:
        dialect, stage = self._dialect, self._stage
        columns = dict(zip(self._key_names, stage.key_types.values(), strict=True))
        columns |= stage.answer_types()
        columns[Sql("model_version")] = Sql("INTEGER NOT NULL")
        columns[Sql("scored_at")] = sql("{} NOT NULL", dialect.types[Kind.DATETIME])
        statements = dialect.create_scores_table(
            self._destination.name,
            self._destination.comment,
            definitions(columns),
            self._key_names,
            self._scores_of(stage.table),
        )
        return [Atomic([Run(statement, writes_scores=True) for statement in statements])]

    def compare(self) -> Steps:
        """Fills `moves`."""
        classes = [Sql("old_class"), Sql("new_class")]
        count = sql(
            "INSERT INTO {} SELECT old_class, COALESCE({}, {}), COUNT(*) FROM ({}) AS differing"
            " GROUP BY 1, 2",
            self.moves,
            self._stage.tallying.outcome_class,
            ABSENT,
            self._differing(),
        )
        columns = dict.fromkeys([*classes, Sql("n")], self._integer)
        return [*self._find(), *self._work.create(self.moves, columns, classes), Run(count)]

    def publish(self) -> Steps:
        """After `compare`. A row that holds a value of the user's is never deleted."""
        count = sql("INSERT INTO {} SELECT COUNT(*) FROM {} AND (", self._kept, self._gone())
        start, end = map(self._dialect.text, _KEPT_ROWS)
        words = self._dialect.concat([start, Sql("n"), end])
        warn: Steps = [
            *self._work.create(self._kept, {Sql("n"): self._integer}, [Sql("n")]),
            RunDynamic(count, self._has_user_values, Sql(")")),
            Check(sql("SELECT {} FROM {} WHERE n > 0", words, self._kept), Action.WARN),
        ]
        return [If(self.loses_rows, warn), *self._write()]

    @abstractmethod
    def _find(self) -> Steps:
        """Whatever the three queries below need."""

    @abstractmethod
    def _differing(self) -> Sql:
        """The `old_class` and `outcome` of each score that is to be added, changed or removed."""

    @abstractmethod
    def _gone(self) -> Sql:
        """The FROM and WHERE that give the scores, named `old`, whose rows are gone."""

    @abstractmethod
    def _write(self) -> Steps: ...

    def _differs(self) -> Sql:
        """Whether the `old` score is not the `answer`."""
        differences = [
            self._dialect.differ(
                sql("old.{}", name),
                sql("answer.{}", name),
                self._stage.tallying.tree.target_kind if name == "prediction" else Kind.FLOAT,
            )
            for name in self._stage.answers
        ]
        return any_of([sql("old.model_version <> {}", self._version), *differences])

    def _old_class(self) -> Sql:
        """The class that the `old` score predicts; one past the last if it is not watched."""
        tallying, dialect = self._stage.tallying, self._dialect
        kind, classes = tallying.tree.target_kind, tallying.tree.classes
        labels = dialect.label_literals(kind, classes)
        arms = [
            (sql("NOT ({})", dialect.differ(Sql("old.prediction"), labels[at], kind)), at)
            for at in tallying.watched
        ]
        return case([(Sql("old.node_id IS NULL"), ABSENT), *arms], len(classes))

    def _scores_of(self, outcomes: Sql) -> Sql:
        """The rows of the scores table for a work table of keys and outcomes."""
        answers = (sql("answer.{0} AS {0}", name) for name in self._stage.answers)
        return sql(
            "SELECT {}, {} AS model_version, {} AS scored_at"
            " FROM {} AS staged {} {} AS answer ON answer.outcome = staged.outcome",
            join([*self._named_key(), *answers]),
            self._version,
            self._dialect.now,
            outcomes,
            self._dialect.ordered_join,
            self._stage.answers_table,
        )

    def _named_key(self) -> list[Sql]:
        return [sql("{} AS {}", name, column.raw) for name, column in self._stage.key.items()]

    def _same_key(self) -> Sql:
        return all_of(sql("staged.{} = old.{}", k, c.raw) for k, c in self._stage.key.items())


class TransactionMerge(Merge):
    """The differences go into work tables first, so that the transaction is short."""

    @cached_property
    def _changed(self) -> Sql:
        """New outcomes of published keys, NULL for rows that are gone."""
        return self._work.name(Sql("id3sql_changed"))

    @cached_property
    def _added(self) -> Sql:
        return self._work.name(Sql("id3sql_added"))

    def _find(self) -> Steps:
        stage, respelled = self._stage, self._respelled()
        key = (
            sql("COALESCE(staged.{}, old.{})" if c.kind is Kind.TEXT else "old.{1}", k, c.raw)
            for k, c in stage.key.items()
        )
        changed = sql(
            "INSERT INTO {changed} SELECT {key}, staged.outcome, {old_class}, {is_respelled}"
            " FROM {scores} AS old LEFT JOIN {stage} AS staged ON {same_key}"
            " LEFT JOIN {answers} AS answer ON answer.outcome = staged.outcome WHERE {differs}",
            changed=self._changed,
            key=join(key),
            old_class=self._old_class(),
            is_respelled=case([(respelled, 1)], 0),
            scores=self._scores,
            stage=stage.table,
            same_key=self._same_key(),
            answers=stage.answers_table,
            differs=any_of([self._differs(), respelled]),
        )
        table = self._outcomes_table(self._changed, Sql("old_class"), Sql("respelled"))
        return [*table, Run(changed), *self._find_added()]

    def _respelled(self) -> Sql:
        """Whether a key has changed in a way that its collation ignores, as in case."""
        return any_of(
            self._dialect.differ(sql("old.{}", column.raw), sql("staged.{}", name), Kind.TEXT)
            for name, column in self._stage.key.items()
            if column.kind is Kind.TEXT
        )

    def _find_added(self) -> Steps:
        """New keys are mostly the highest. The rest are sought only if the counts say there are."""
        unpublished = sql(
            "INSERT INTO {} SELECT {}, staged.outcome FROM {} AS staged"
            " LEFT JOIN {} AS old ON {} WHERE old.node_id IS NULL",
            self._added,
            join(sql("staged.{}", name) for name in self._stage.key),
            self._stage.table,
            self._scores,
            self._same_key(),
        )
        some_are_missing = sql(
            "(SELECT total - published FROM {}) + (SELECT COUNT(*) FROM {} WHERE outcome IS NULL)"
            " > (SELECT COUNT(*) FROM {})",
            self._tally,
            self._changed,
            self._added,
        )
        searches = [[*self._outcomes_table(self._added), Run(unpublished)]]
        if self._stage.key[Sql("k0")].kind is Kind.INTEGER:
            highest = sql("(SELECT MAX({}) FROM {})", self._key_names[0], self._scores)
            searches.insert(0, [Run(sql("{} AND staged.k0 > {}", unpublished, highest))])
        return [
            *self._outcomes_table(self._added),
            *(If(some_are_missing, each) for each in searches),
        ]

    def _differing(self) -> Sql:
        return sql(
            "SELECT old_class, outcome FROM {} UNION ALL SELECT {}, outcome FROM {}",
            self._changed,
            ABSENT,
            self._added,
        )

    def _gone(self) -> Sql:
        return sql(
            "{} AS staged {} {} AS old ON {} WHERE staged.outcome IS NULL",
            self._changed,
            self._dialect.ordered_join,
            self._scores,
            self._same_key(),
        )

    def _write(self) -> Steps:
        dialect, key, scores = self._dialect, self._key_names, self._scores
        names = [*self._stage.answers, Sql("model_version"), Sql("scored_at")]

        def update(columns: list[Sql], rows: Sql) -> Sql:
            return dialect.update_from(scores, {c: sql("fresh.{}", c) for c in columns}, rows, key)

        gone = sql("SELECT {} FROM {} WHERE outcome IS NULL", join(self._stage.key), self._changed)
        delete = dialect.delete_among(scores, gone, dict(zip(self._stage.key, key, strict=True)))
        respelled = sql("{} WHERE respelled = 1", self._scores_of(self._changed))
        insert = sql(
            "INSERT INTO {} ({}) {}", scores, join([*key, *names]), self._scores_of(self._added)
        )
        # The update comes first, so that its lock on the table's definition covers the delete.
        writes: Steps = [
            Run(update(names, self._scores_of(self._changed)), writes_scores=True),
            *map(Run, dialect.without_cascades),
            *([] if self._respelled() == FALSE else [Run(update(key, respelled))]),
            If(
                self.loses_rows,
                [RunDynamic(sql("{} AND NOT (", delete), self._has_user_values, Sql(")"), True)],
            ),
            *map(Run, dialect.with_cascades),
            Run(insert, writes_scores=True),
        ]
        return [Atomic(writes)]

    def _outcomes_table(self, name: Sql, *more: Sql) -> list[Run]:
        columns = self._stage.key_types | dict.fromkeys([Sql("outcome"), *more], self._integer)
        return self._work.create(name, columns, list(self._stage.key))


class StatementMerge(Merge):
    """One MERGE, which is atomic by itself, for an engine with no transactions."""

    def _find(self) -> Steps:
        return []

    def _differing(self) -> Sql:
        outputs = sql("{} AS old_class, staged.outcome", self._old_class())
        return sql("SELECT {} FROM {}", outputs, self._compared())

    def _gone(self) -> Sql:
        return sql("{} AND staged.outcome IS NULL", self._compared())

    def _compared(self) -> Sql:
        return sql(
            "{} AS staged JOIN {} AS answer ON answer.outcome = staged.outcome"
            " FULL JOIN {} AS old ON {} WHERE {}",
            self._stage.table,
            self._stage.answers_table,
            self._scores,
            self._same_key(),
            self._differs(),
        )

    def _write(self) -> Steps:
        key = self._stage.key
        scores = {name: sql("fresh.{}", name) for name in self._stage.answers}
        scores[Sql("model_version")] = sql("{}", self._version)
        scores[Sql("scored_at")] = self._dialect.now
        start = sql(
            "MERGE INTO {} AS kept USING (SELECT {}, answer.* FROM {}"
            " AND (staged.outcome IS NOT NULL OR NOT (",
            self._scores,
            join(sql("COALESCE(staged.{0}, old.{1}) AS {0}", k, c.raw) for k, c in key.items()),
            self._compared(),
        )
        end = sql(
            "))) AS fresh ON {is_kept} WHEN MATCHED AND fresh.outcome IS NULL THEN DELETE"
            " WHEN MATCHED THEN UPDATE SET {settings}"
            " WHEN NOT MATCHED AND fresh.outcome IS NOT NULL"
            " THEN INSERT ({names}) VALUES ({values})",
            is_kept=all_of(sql("fresh.{} = kept.{}", k, c.raw) for k, c in key.items()),
            settings=join(sql("{} = {}", *each) for each in scores.items()),
            names=join([*self._key_names, *scores]),
            values=join([*(sql("fresh.{}", name) for name in key), *scores.values()]),
        )
        return [RunDynamic(start, self._has_user_values, end, writes_scores=True)]
