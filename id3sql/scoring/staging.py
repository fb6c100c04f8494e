"""The first half of a run: one read of the source puts each row's key and answer in a work table.

So the checks judge exactly what would be published.
"""

from collections.abc import Mapping
from dataclasses import replace

from id3sql.engines.backend import catalog_of
from id3sql.engines.publisher import Staged
from id3sql.engines.steps import Check, Statement, Steps
from id3sql.engines.work_tables import StageTable, WorkTables
from id3sql.scoring.destination import SCORE_COLUMNS, Destination
from id3sql.scoring.reasons import ReasonColumns, reason_type
from id3sql.scoring.summary import SUMMARY_TABLE, SummaryQuery
from id3sql.sql.compose import NULL, TRUE, Part, Sql, all_of, any_of, case, sql
from id3sql.sql.model import PREDICTION, band_of, node_answers, prediction_form
from id3sql.sql.schema import TypeName
from id3sql.table.reader import Reader
from id3sql.tree import Kind, Tree

_KEY_FAULT = Sql("key_fault")


class Stage:
    def __init__(
        self,
        reader: Reader,
        tree: Tree,
        destination: Destination,
        reasons: ReasonColumns,
        work: WorkTables,
    ) -> None:
        self._source = source = reader.source
        self._dialect = source.dialect
        self._catalog = catalog_of(reader.session)
        self._tree = tree
        self._destination = destination
        self._work = work
        self._table = work.name(Sql("id3sql_stage"))
        self._answers_table = work.name(Sql("id3sql_answers"))
        self._reasons = reasons.outputs(source.dialect, tree)
        self._answers = {**node_answers(source.dialect, tree), **self._reasons}
        self._key = {sql("k{}", at): column for at, column in enumerate(source.key)}
        types = zip(self._key, self._catalog.key_types(source.key), strict=True)
        self._key_types = {name: sql("{} NOT NULL", each) for name, each in types}
        self.summary_table = work.name(SUMMARY_TABLE)
        self.summary = SummaryQuery(source, tree)
        self._numbers = self.summary.sum.numbers if self.summary.sum else {}

    def staged(self, version: int) -> Staged:
        """What a Publisher needs to know of it."""
        tree, key = self._tree, [column.name for column in self._source.key]
        answer_id = Sql("staged.answer_id")
        if tree.boosting:
            answer_id = self._dialect.quotient(answer_id, len(tree.groups) + 1)
        return Staged(
            table=self._table,
            answers_table=self._answers_table,
            summary_table=self.summary_table,
            key=self._key,
            key_types=self._key_types,
            answer_types=self._answer_types(),
            version=version,
            answer_key=answer_id,
            row_types=dict.fromkeys(self._numbers, self._dialect.types[Kind.FLOAT]),
            scores=self._scores(),
            label_kind=prediction_form(tree)[0],
            text_columns=[*self._reasons],
            old_class=self._class_of(Sql("old.prediction")),
            answer_class=self.summary.answer_class,
            user_values_test=self._catalog.user_values_test(
                self._destination.name, [*key, *SCORE_COLUMNS, *self._reasons]
            ),
        )

    def fill(self, expected_rows: Part, only: Sql | None = None) -> Steps:
        """With `only` some rows, any of those that have left the filter come with no answer."""
        text, integer = self._dialect.text, self._dialect.types[Kind.INTEGER]
        answers = [
            [
                each.id if self._tree.boosting else self.summary.answer_id(each),
                *(of(each) for of in self._answers.values()),
            ]
            for each in self._tree.places
        ]
        answer_types = {Sql("answer_id"): integer, **self._answer_types(room=1)}
        values, checks = dict(self.summary.row_columns), []
        source, layers = self._source, self.summary.layers
        # Outside the filter, only a primary key is sure to be a key.
        if only and source.filters and set(source.key) == set(source.primary_key):
            is_kept = sql("{} = 1", layers.carry(case([(all_of(source.filters), 1)])))
            values = {name: case([(is_kept, each)]) for name, each in values.items()}
            source = replace(source, filters=())
        if faults := self._key_faults():
            values[_KEY_FAULT] = layers.carry(case((test, at) for at, test in enumerate(faults)))
            words = case(
                (sql("key_fault = {}", at), text(w)) for at, w in enumerate(faults.values())
            )
            checks.append(
                Check(sql("SELECT {} FROM {} WHERE key_fault >= 0 LIMIT 1", words, self._table))
            )
        stage = StageTable(
            name=self._table,
            columns=self._key_types
            | dict.fromkeys(values, integer)
            | dict.fromkeys(self._numbers, self._dialect.types[Kind.FLOAT]),
            key=list(self._key),
            is_searched=self._destination.exists,
            rows=layers.select(
                source.filtered(only or TRUE).select,
                [
                    *(layers.carry(each.raw) for each in source.key),
                    *values.values(),
                    *self._numbers.values(),
                ],
            ),
            expected_rows=expected_rows,
        )
        return [
            *self._work.of_constants(self._answers_table, answer_types, answers),
            *self._work.of_query(stage, text(self.bad_key_words())),
            *checks,
        ]

    def summarize(self, *, is_partial: bool = False) -> Steps:
        published = Sql("0")
        if self._destination.exists and not is_partial:
            published = sql(
                "(SELECT COUNT(*) FROM {})", self._dialect.quote(*self._destination.name)
            )
        columns = dict.fromkeys(
            [*self.summary.sums, Sql("published")], self._dialect.types[Kind.INTEGER]
        )
        insert = sql(
            "INSERT INTO {} {}", self.summary_table, self.summary.query(self._table, published)
        )
        return [*self._work.create(self.summary_table, columns, [Sql("total")]), Statement(insert)]

    def bad_key_words(self, detail: str = ".") -> str:
        key = ", ".join(column.name for column in self._source.key)
        # Cut to fit, two long keys can look like one.
        or_long = "".join(f", or over {most:,} characters long" for most, _ in self._limits[:1])
        return (
            f"The key ({key}) is repeated or NULL{or_long} in {self._source.title}{detail}"
            " Name columns that identify every row with --key."
        )

    def _scores(self) -> dict[Sql, Sql]:
        """A sum of trees gets only its node's id and reasons from the table of answers."""
        scores = {name: sql("answer.{}", name) for name in self._answers}
        if (model := self.summary.sum) is None:
            return scores
        if self._tree.classes:
            own, label = (
                scores[PREDICTION],
                model.label(sql("staged.{}", self.summary.answer_class)),
            )
            scores[PREDICTION] = sql("COALESCE({}, {})", label, own)  # for the column's type
            is_overruled = self._dialect.differ(own, label, self._tree.target_kind)
            for name in self._reasons if self._tree.has_reasons_by_label else ():
                scores[name] = case([(is_overruled, NULL)], scores[name])
        return scores | {name: sql("staged.{}", name) for name in self._numbers}

    def _class_of(self, prediction: Sql) -> Sql:
        """The index of its class or band. Classes that no check watches are taken as one."""
        tree, dialect = self._tree, self._dialect
        if tree.regression:
            return band_of(dialect, tree.regression, prediction)
        labels = dialect.label_literals(tree.target_kind, tree.classes)
        arms = [
            (sql("NOT ({})", dialect.differ(prediction, labels[at], tree.target_kind)), at)
            for at in self.summary.watched
        ]
        return case(arms, len(labels))

    def _answer_types(self, **room: int) -> dict[Sql, Sql]:
        kind, labels = prediction_form(self._tree)
        label = self._dialect.label_type(kind, labels, **room)
        double = self._dialect.types[Kind.FLOAT]
        types = [
            sql("{} NOT NULL", label),
            double if self._tree.regression else sql("{} NOT NULL", double),
            double,
            Sql("INTEGER NOT NULL"),
            *(reason_type(self._dialect) for _ in self._reasons),
        ]
        return dict(zip(self._answers, types, strict=True))

    def _key_faults(self) -> Mapping[Sql, str]:
        """Conditions on a source row whose key a copy would alter unseen, each with its words."""
        source, faults = self._source, {}
        if not set(source.key) <= set(source.primary_key):
            faults[any_of(sql("{} IS NULL", c.raw) for c in source.key)] = self.bad_key_words()
        for most, name in self._limits:
            column = self._key[name]
            mend = "Key the rows by something shorter, such as its hash in a view."
            if most != TypeName.of(self._key_types[name]).length:
                mend = "Widen that column of the scores table."
            faults[sql("CHAR_LENGTH({}) > {}", column.raw, most)] = (
                f"The key {column.name!r} has a value of over {most:,} characters, which the"
                f" scores table cannot hold. {mend}"
            )
        return faults

    @property
    def _limits(self) -> list[tuple[int, Sql]]:
        """The most characters for each of the key's columns that could have more in the source."""
        limits = []
        for name, column in self._key.items():
            held = self._destination.columns.get(column.name, column)
            lengths = [TypeName.of(each).length for each in (self._key_types[name], held.key_type)]
            most = min(filter(None, lengths), default=None)
            if most is not None and most != TypeName.of(column.type).length:
                limits.append((most, name))
        return limits
