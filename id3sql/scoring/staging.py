"""The first half of a run: one read of the source puts each row's key and outcome in a work table.

So the checks judge exactly what would be published.
"""

from collections.abc import Mapping

from id3sql.engines.compose import Part, Sql, all_of, any_of, case, join, sql
from id3sql.engines.schema import TypeName
from id3sql.engines.session import Session
from id3sql.scoring.destination import Destination
from id3sql.scoring.steps import Action, Attempt, Check, If, Run, Steps
from id3sql.scoring.tally import Tallying
from id3sql.scoring.work_tables import WorkTables
from id3sql.sql.export import answer_columns
from id3sql.table.source import Source
from id3sql.tree import Kind, Tree

STAGE_MEMORY = 256 * 2**20
"""The most bytes of the server's memory for the staged rows. More of them go to disk."""

_ANSWERS_MEMORY = 32 * 2**20
_ANSWERS_A_STATEMENT = 2000
_OUTCOME = Sql("outcome")


class Stage:
    def __init__(
        self,
        session: Session,
        source: Source,
        tree: Tree,
        destination: Destination,
        work: WorkTables,
    ) -> None:
        self._source = source
        self._dialect = dialect = source.dialect
        self._tree = tree
        self._work = work
        self._held = destination.columns
        # Only a comparison with published scores needs to look keys up.
        self._is_indexed = destination.exists or session.server.needs_primary_keys
        self.tallying = Tallying(source, tree)
        self.answers = answer_columns(dialect, tree)
        self.answers_table = work.name(Sql("id3sql_answers"))
        """The score for each outcome."""
        self.table = work.name(Sql("id3sql_stage"))
        """Each source row's key and outcome."""
        self.key = {sql("k{}", at): column for at, column in enumerate(source.key)}
        """Work tables number the key's columns, so that no name can clash with their own."""
        types = zip(self.key, dialect.key_types(source.key), strict=True)
        self.key_types = {name: sql("{} NOT NULL", each) for name, each in types}

    def steps(self, expected_rows: Part) -> Steps:
        """`expected_rows` may be NULL or wrong. It only saves trying memory in vain."""
        staging = self._stage_rows(expected_rows)
        bad_key = Check(sql("SELECT {}", self._dialect.text(self.bad_key_words())), Action.FAIL)
        return [
            *map(Run, self._dialect.lenient),
            *self._stage_answers(),
            Attempt(staging, self._dialect.bad_key_errors, [bad_key]),
            *map(Run, self._dialect.strict),
            *self._key_checks(),
        ]

    def answer_types(self, **room: int) -> dict[Sql, Sql]:
        label = self._dialect.label_type(self._tree.target_kind, self._tree.classes, **room)
        double = self._dialect.types[Kind.FLOAT]
        types = [
            sql("{} NOT NULL", label),
            sql("{} NOT NULL", double),
            double,
            Sql("INTEGER NOT NULL"),
        ]
        return dict(zip(self.answers, types, strict=True))

    def bad_key_words(self, detail: str = ".") -> str:
        key = ", ".join(column.name for column in self._source.key)
        # Cut to fit, two long keys can look like one.
        or_long = "".join(f", or over {most:,} characters long" for most, _ in self._limits[:1])
        return (
            f"The key ({key}) is repeated or NULL{or_long} in {self._source.title}{detail}"
            " Name columns that identify every row with --key."
        )

    def _stage_answers(self) -> Steps:
        dialect, table = self._dialect, self.answers_table
        rows = [
            [self.tallying.outcome(place), *(of(place) for of in self.answers.values())]
            for place in self._tree.places
        ]
        columns = {_OUTCOME: dialect.types[Kind.INTEGER], **self.answer_types(room=1)}
        create: Steps = self._work.create(table, columns, [_OUTCOME])
        limit = dialect.memory_limit(columns.values(), [columns[_OUTCOME]], _ANSWERS_MEMORY)
        if limit is not None and len(rows) <= limit.rows:
            in_memory = self._work.create(table, columns, [_OUTCOME], in_memory=True)
            attempt = Attempt(in_memory, dialect.no_work_table_errors, create)
            not_allowed = sql("NOT ({})", limit.is_allowed)
            create = [
                *map(Run, limit.allow),
                If(limit.is_allowed, [attempt]),
                If(not_allowed, create),
            ]
        batches = (
            dialect.constant_rows(rows[at : at + _ANSWERS_A_STATEMENT])
            for at in range(0, len(rows), _ANSWERS_A_STATEMENT)
        )
        return [*create, *(Run(sql("INSERT INTO {} {}", table, batch)) for batch in batches)]

    def _stage_rows(self, expected_rows: Part) -> Steps:
        """In memory while a LIMIT shows that they fit, as no event can catch a full table."""
        dialect, table = self._dialect, self.table
        values: dict[Sql, Sql] = dict(self.tallying.row_columns)
        if faults := self._key_faults():
            values[Sql("key_fault")] = case([(test, at) for at, test in enumerate(faults)])
        columns = self.key_types | dict.fromkeys(values, dialect.types[Kind.INTEGER])
        rows = self._source.select([*(each.raw for each in self.key.values()), *values.values()])
        insert = sql("INSERT INTO {} {}", table, rows)
        key = list(self.key) if self._is_indexed else []
        limit = dialect.memory_limit(columns.values(), [columns[k] for k in key], STAGE_MEMORY)
        if limit is None:
            return [*self._work.create(table, columns, key), Run(insert)]
        on_disk = self._work.create(table, columns, list(self.key))
        in_memory = [
            *self._work.create(table, columns, key, in_memory=True),
            Run(sql("{} LIMIT {}", insert, limit.rows)),
        ]
        may_fit = all_of([limit.is_allowed, sql("COALESCE({}, 0) < {}", expected_rows, limit.rows)])
        is_unfinished = sql("(SELECT COUNT(*) FROM {}) IN (0, {})", table, limit.rows)
        return [
            *on_disk,
            *map(Run, limit.allow),
            If(may_fit, [Attempt(in_memory, dialect.no_work_table_errors, on_disk)]),
            If(is_unfinished, [*on_disk, Run(insert)]),
        ]

    def _key_faults(self) -> Mapping[Sql, str]:
        """Conditions on a source row whose key a copy would alter unseen, each with its words."""
        source, faults = self._source, {}
        if self._dialect.lenient and not set(source.key) <= set(source.primary_key):
            faults[any_of(sql("{} IS NULL", c.raw) for c in source.key)] = self.bad_key_words()
        for most, name in self._limits:
            column = self.key[name]
            mend = "Key the rows by something shorter, such as its hash in a view."
            if most != TypeName.of(self.key_types[name]).length:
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
        for name, column in self.key.items():
            held = self._held.get(column.name, column)
            lengths = [TypeName.of(each).length for each in (self.key_types[name], held.key_type)]
            most = min(filter(None, lengths), default=None)
            if most is not None and most != TypeName.of(column.type).length:
                limits.append((most, name))
        return limits

    def _key_checks(self) -> Steps:
        text, queries = self._dialect.text, []
        if faults := self._key_faults():
            words = case(
                (sql("key_fault = {}", at), text(w)) for at, w in enumerate(faults.values())
            )
            queries.append(sql("SELECT {} FROM {} WHERE key_fault >= 0", words, self.table))
        if not self._dialect.enforces_keys:
            queries.append(
                sql(
                    "SELECT {} FROM {} GROUP BY {} HAVING COUNT(*) > 1 OR {}",
                    text(self.bad_key_words()),
                    self.table,
                    join(self.key),
                    any_of(sql("{} IS NULL", name) for name in self.key),
                )
            )
        return [Check(sql("{} LIMIT 1", query), Action.FAIL) for query in queries]
