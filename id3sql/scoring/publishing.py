"""The steps of a run: stage every row's answer, check the whole, then merge in one transaction.

The source is read by one statement, so the checks judge exactly what would be published.
"""

from collections.abc import Iterable, Mapping

from id3sql.engines.compose import Part, Sql, all_of, any_of, case, join, sql
from id3sql.errors import DatabaseError, Id3sqlError
from id3sql.scoring.checks import refusals
from id3sql.scoring.destination import Destination
from id3sql.scoring.steps import Atomic, Attempt, Check, CheckFailedError, If, Run, Steps, execute
from id3sql.scoring.tally import TALLY_TABLE, Tally, Tallying
from id3sql.scoring.work_tables import work_tables
from id3sql.sql.export import answer_columns
from id3sql.table.paths import DEFAULT_SERVER_MEMORY
from id3sql.table.reader import Reader
from id3sql.table.source import Source
from id3sql.table.stops import unmatched_error
from id3sql.tree import Kind, Tree

_ANSWERS_A_STATEMENT = 2000
_UNANSWERED = "A row has a value for which the tree has no branch. `id3sql score` names it."


class Publication:
    """One version of a model, applied to a source and written to a scores table."""

    def __init__(self, source: Source, tree: Tree, version: int, destination: Destination) -> None:
        self._source = source
        self._dialect = source.dialect
        self._tree = tree
        self._version = version
        self._destination = destination
        self._scores = source.dialect.quote(*destination.name)
        self._tallying = Tallying(source, tree)
        self._answers = answer_columns(source.dialect, tree)
        self._work = work = work_tables(source.dialect, destination.name)
        self._answered = work.name(Sql("id3sql_answers"))  # the score for each outcome
        self._staged = work.name(Sql("id3sql_stage"))  # each source row's key and outcome
        self._tallied = work.name(TALLY_TABLE)
        self._changed = work.name(Sql("id3sql_changed"))  # new outcomes, NULL for rows gone
        self._added = work.name(Sql("id3sql_added"))
        # Work tables number the key's columns, so that no name can clash with their own.
        self._key = {sql("k{}", at): column for at, column in enumerate(source.key)}

    def steps(self, baseline: Tally | None, *, force: bool = False) -> Steps:
        """All of a run but its lock and its log. `force` leaves out the checks that refuse."""
        checks = [] if self._dialect.enforces_keys else [self._key_check()]
        if self._tree.settings.on_unseen == "error":
            unanswered = case([(Sql("unanswered > 0"), self._dialect.text(_UNANSWERED))])
            checks.append(Check(sql("SELECT {} FROM {}", unanswered, self._tallied), refuses=False))
        if not force:
            for reason in refusals(self._dialect, self._tallying, baseline):
                checks.append(Check(sql("SELECT {} FROM {}", reason, self._tallied)))
        staging = Attempt(
            self._stage(fast=True), self._dialect.no_work_table_errors, self._stage(fast=False)
        )
        merge = self._merge if self._dialect.has_transactions else self._merge_at_once
        publish = merge if self._destination.exists else self._create
        return [staging, *self._tally(), *checks, *publish()]

    def execute(self, reader: Reader, steps: Steps) -> tuple[int, Tally]:
        """Run these steps from Python. Gives the number of scores written, and the run's tally."""
        session = reader.session
        try:
            self._work.clear_leftovers(session)
            written = execute(session, steps)
            sums = sql("SELECT {} FROM {}", join(self._tallying.sums), self._tallied)
            return written, self._tallying.read(session.rows(sums)[0])
        except CheckFailedError as error:
            if str(error) != _UNANSWERED:
                raise
            raise unmatched_error(reader, self._tree) or error from None
        except DatabaseError as error:
            if self._work.were_taken(error):
                raise Id3sqlError(
                    "A later run into the same scores table took over. Let that one finish."
                ) from None
            if error.code in self._dialect.bad_key_errors:
                raise Id3sqlError(self._bad_key(f": {error}")) from None
            raise
        finally:
            self._work.drop(session)

    def _bad_key(self, detail: str = ".") -> str:
        key = ", ".join(column.name for column in self._source.key)
        return (
            f"The key ({key}) is repeated or NULL in {self._source.title}{detail}"
            " Name columns that identify every row with --key."
        )

    def _key_check(self) -> Check:
        query = sql(
            "SELECT {} FROM {} GROUP BY {} HAVING COUNT(*) > 1 OR {} LIMIT 1",
            self._dialect.text(self._bad_key()),
            self._staged,
            join(self._key),
            any_of(sql("{} IS NULL", name) for name in self._key),
        )
        return Check(query, refuses=False)

    def _stage(self, *, fast: bool) -> Steps:
        dialect, tallying = self._dialect, self._tallying
        integer = dialect.types[Kind.INTEGER]
        answers = [
            [tallying.outcome(place), *(of(place) for of in self._answers.values())]
            for place in self._tree.places
        ]
        batches = (
            dialect.constant_rows(answers[at : at + _ANSWERS_A_STATEMENT])
            for at in range(0, len(answers), _ANSWERS_A_STATEMENT)
        )
        answer_columns = {Sql("outcome"): integer, **self._answer_types(room=1)}
        stage_columns = self._key_types() | dict.fromkeys(tallying.row_columns, integer)
        rows = [*(column.raw for column in self._key.values()), *tallying.row_columns.values()]
        # Only a comparison with published scores needs to look keys up.
        indexed = list(self._key) if self._destination.exists else []
        return [
            *map(Run, dialect.limit_work_tables(DEFAULT_SERVER_MEMORY * 2**20 // 2)),
            *self._work_table(self._answered, answer_columns, [Sql("outcome")], fast=fast),
            *(Run(sql("INSERT INTO {} {}", self._answered, batch)) for batch in batches),
            *self._work_table(self._staged, stage_columns, indexed, fast=fast),
            Run(sql("INSERT INTO {} {}", self._staged, self._source.select(rows))),
        ]

    def _tally(self) -> Steps:
        names = [*self._tallying.sums, Sql("published")]
        published = sql("(SELECT COUNT(*) FROM {})", self._scores)
        query = self._tallying.query(
            self._staged, published if self._destination.exists else Sql("0")
        )
        columns = dict.fromkeys(names, self._dialect.types[Kind.INTEGER])
        return [
            *self._work_table(self._tallied, columns, [Sql("total")]),
            Run(sql("INSERT INTO {} {}", self._tallied, query)),
        ]

    def _create(self) -> Steps:
        dialect = self._dialect
        columns = {column.raw: self._key_types()[name] for name, column in self._key.items()}
        columns |= self._answer_types()
        columns[Sql("model_version")] = Sql("INTEGER NOT NULL")
        columns[Sql("scored_at")] = sql("{} NOT NULL", dialect.types[Kind.DATETIME])
        statements = dialect.create_scores_table(
            self._destination.name,
            _definitions(columns),
            self._key_names,
            self._scores_of(self._staged),
        )
        return [Atomic([Run(statement, writes_scores=True) for statement in statements])]

    def _merge(self) -> Steps:
        dialect, key = self._dialect, self._key_names
        names = [*self._answers, Sql("model_version"), Sql("scored_at")]
        gone = sql(
            "SELECT {} FROM {} WHERE outcome IS NULL", join(self._named_key()), self._changed
        )
        values = {name: sql("fresh.{}", name) for name in names}
        statements = [
            dialect.delete_among(self._scores, gone, key),
            dialect.update_from(self._scores, values, self._scores_of(self._changed), key),
            sql(
                "INSERT INTO {} ({}) {}",
                self._scores,
                join([*key, *names]),
                self._scores_of(self._added),
            ),
        ]
        merge = Atomic([Run(statement, writes_scores=True) for statement in statements])
        return [*self._find_changed(), *self._find_added(), merge]

    def _merge_at_once(self) -> Steps:
        """One statement, which is atomic by itself."""
        scores = {name: sql("fresh.{}", name) for name in self._answers}
        scores |= {
            Sql("model_version"): sql("{}", self._version),
            Sql("scored_at"): self._dialect.now,
        }
        key = [sql("COALESCE(staged.{0}, old.{1}) AS {0}", k, c.raw) for k, c in self._key.items()]
        merge = sql(
            "MERGE INTO {scores} AS kept USING (SELECT {key}, answer.* FROM {stage} AS staged"
            " JOIN {answers} AS answer ON answer.outcome = staged.outcome"
            " FULL JOIN {scores} AS old ON {same_key} WHERE {differs}) AS fresh ON {is_kept}"
            " WHEN MATCHED AND fresh.outcome IS NULL THEN DELETE"
            " WHEN MATCHED THEN UPDATE SET {settings}"
            " WHEN NOT MATCHED AND fresh.outcome IS NOT NULL"
            " THEN INSERT ({names}) VALUES ({values})",
            scores=self._scores,
            key=join(key),
            stage=self._staged,
            answers=self._answered,
            same_key=self._same_key(),
            differs=self._differs(),
            is_kept=all_of(sql("fresh.{} = kept.{}", k, c.raw) for k, c in self._key.items()),
            settings=join(sql("{} = {}", *each) for each in scores.items()),
            names=join([*self._key_names, *scores]),
            values=join([*(sql("fresh.{}", name) for name in self._key), *scores.values()]),
        )
        return [Run(merge, writes_scores=True)]

    def _differs(self) -> Sql:
        """Whether the `old` score is not the `answer`."""
        differences = [
            self._dialect.differ(
                sql("old.{}", name),
                sql("answer.{}", name),
                self._tree.target_kind if name == "prediction" else Kind.FLOAT,
            )
            for name in self._answers
        ]
        return any_of([sql("old.model_version <> {}", self._version), *differences])

    def _find_changed(self) -> Steps:
        changed = sql(
            "INSERT INTO {changed} SELECT {key}, staged.outcome FROM {scores} AS old"
            " LEFT JOIN {stage} AS staged ON {same_key}"
            " LEFT JOIN {answers} AS answer ON answer.outcome = staged.outcome WHERE {differs}",
            changed=self._changed,
            key=join(sql("old.{}", name) for name in self._key_names),
            scores=self._scores,
            stage=self._staged,
            same_key=self._same_key(),
            answers=self._answered,
            differs=self._differs(),
        )
        return [*self._outcomes_table(self._changed), Run(changed)]

    def _find_added(self) -> Steps:
        """New keys are mostly the highest. The rest are sought only if the counts say there are."""
        unpublished = sql(
            "INSERT INTO {} SELECT {}, staged.outcome FROM {} AS staged"
            " LEFT JOIN {} AS old ON {} WHERE old.node_id IS NULL",
            self._added,
            join(sql("staged.{}", name) for name in self._key),
            self._staged,
            self._scores,
            self._same_key(),
        )
        some_are_missing = sql(
            "(SELECT total - published FROM {}) + (SELECT COUNT(*) FROM {} WHERE outcome IS NULL)"
            " > (SELECT COUNT(*) FROM {})",
            self._tallied,
            self._changed,
            self._added,
        )
        searches = [[*self._outcomes_table(self._added), Run(unpublished)]]
        if self._source.key[0].kind is Kind.INTEGER:
            highest = sql("(SELECT MAX({}) FROM {})", self._key_names[0], self._scores)
            searches.insert(0, [Run(sql("{} AND staged.k0 > {}", unpublished, highest))])
        return [
            *self._outcomes_table(self._added),
            *(If(some_are_missing, each) for each in searches),
        ]

    def _scores_of(self, outcomes: Sql) -> Sql:
        """The rows of the scores table for a work table of keys and outcomes."""
        outputs = [*self._named_key(), *(sql("answer.{0} AS {0}", name) for name in self._answers)]
        return sql(
            "SELECT {}, {} AS model_version, {} AS scored_at"
            " FROM {} AS staged {} {} AS answer ON answer.outcome = staged.outcome",
            join(outputs),
            self._version,
            self._dialect.now,
            outcomes,
            self._dialect.ordered_join,
            self._answered,
        )

    def _outcomes_table(self, name: Sql) -> list[Run]:
        columns = self._key_types() | {Sql("outcome"): self._dialect.types[Kind.INTEGER]}
        return self._work_table(name, columns, list(self._key))

    def _work_table(
        self, name: Sql, columns: Mapping[Sql, Sql], key: list[Sql], *, fast: bool = False
    ) -> list[Run]:
        # A server that forbids fast work tables may also insist that tables have a key.
        key = key if key or fast else list(self._key)
        create = self._dialect.create_work_table(name, _definitions(columns), key, fast=fast)
        return [Run(self._dialect.drop_work_table(name)), Run(create)]

    @property
    def _key_names(self) -> list[Sql]:
        return [column.raw for column in self._key.values()]

    def _named_key(self) -> Iterable[Sql]:
        return (sql("{} AS {}", name, column.raw) for name, column in self._key.items())

    def _same_key(self) -> Sql:
        return all_of(sql("staged.{} = old.{}", name, c.raw) for name, c in self._key.items())

    def _key_types(self) -> dict[Sql, Sql]:
        return {name: sql("{} NOT NULL", column.key_type) for name, column in self._key.items()}

    def _answer_types(self, **room: int) -> dict[Sql, Sql]:
        label = self._dialect.label_type(self._tree.target_kind, self._tree.classes, **room)
        double = self._dialect.types[Kind.FLOAT]
        types = [
            sql("{} NOT NULL", label),
            sql("{} NOT NULL", double),
            double,
            Sql("INTEGER NOT NULL"),
        ]
        return dict(zip(self._answers, types, strict=True))


def _definitions(columns: Mapping[Sql, Part]) -> list[Sql]:
    return [sql("{} {}", *column) for column in columns.items()]
