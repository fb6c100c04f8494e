"""When a run must not publish, as SQL on its summary, so that every runner judges alike."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Self

from id3sql.engines.publisher import ABSENT
from id3sql.engines.steps import Action, Check, Execution, If, Steps
from id3sql.errors import UsageError, check_choice, check_known
from id3sql.evaluation.look_alikes import look_alike_words
from id3sql.evaluation.unseen import ODDS_SWING
from id3sql.scoring.summary import (
    RunSummary,
    SummaryQuery,
    look_alike_name,
    predicted_name,
    training_summary,
    unseen_name,
)
from id3sql.sql.compose import FALSE, Part, Sql, all_of, any_of, batched, case, join, sql, unless
from id3sql.sql.dialect import Dialect
from id3sql.table.reader import Reader
from id3sql.tree import Tree
from id3sql.tree.words import value_words

MIN_ROWS = 30
"""Below this, a table's shares say too little."""
UNSEEN_SHARE = 0.10
"""How far the share of rows with unseen values in one column may rise above its baseline."""
SHARE_SWING = 0.20
"""A class has also swung far when its share has changed by this much."""
STANDARD_ERRORS = 4
"""Any change must also be this far beyond what chance would do to so many rows."""
SHRUNK_TO = 0.8
"""A source with under this share of the rows that it had may be half loaded."""
UNANSWERED = "unanswered"
"""The code of the check that every row has an answer."""
LOOK_ALIKE = "look-alike"

_UNANSWERED = "A row has a value for which the tree has no branch. `id3sql score` names it."
_TOTAL = Sql("total")
_MIN_SWING_PER_CLASS = 0.001
_MIN_SWING = 0.02
_COLUMNS_PER_QUERY = 50
_HIDDEN_ROWS = (
    "Row-level security may hide rows of the source from this role, and some that have scores"
    " cannot be seen. Score as a role that sees them all, or give --check shrink=warn."
)


@dataclass(frozen=True, slots=True)
class CheckActions:
    shrink: Action = Action.REFUSE
    unseen: Action = Action.REFUSE
    mix: Action = Action.REFUSE

    def given(self, choices: Mapping[str, str] | None) -> Self:
        """With a user's choices, such as {"mix": "warn"}."""
        if not isinstance(choices, Mapping | None):
            raise UsageError("check takes a dict, such as {'mix': 'warn'}.")
        check_known("check", choices or (), [each.name for each in fields(self)])
        actions = [each.value for each in (Action.REFUSE, Action.WARN, Action.OFF)]
        for name, action in (choices or {}).items():
            check_choice(f"The check {name!r}", action, actions)
        return replace(self, **{name: Action(each) for name, each in (choices or {}).items()})


NO_CHECKS = CheckActions(*(Action.OFF for _ in fields(CheckActions)))


def least_swing(tree: Tree) -> float:
    """Among many classes, a tiny one that triples is no reason to stop the rest."""
    return min(_MIN_SWING_PER_CLASS * len(tree.groups), _MIN_SWING)


def passes(reader: Reader, tree: Tree, summary: RunSummary, baseline: RunSummary) -> bool:
    """Whether the checks would find nothing new in rows with this summary."""
    query = SummaryQuery(reader.source, tree)
    sums = {_TOTAL: summary.rows}
    sums |= dict(zip(map(predicted_name, query.watched), summary.predicted, strict=True))
    sums |= {unseen_name(at): summary.unseen[name] for at, name in enumerate(query.flagged)}
    row = sql("(SELECT {})", join(sql("{} AS {}", value, name) for name, value in sums.items()))
    checks = Checks(reader.source.dialect, query, row, baseline, CheckActions(unseen=Action.WARN))
    execution = Execution(reader.session)
    execution.run([*checks.unseen(), *checks.mix(None)])
    return summary.rows > 0 and not execution.warnings


@dataclass(frozen=True, slots=True)
class _Share:
    """A share, and the rows that it is of."""

    value: Sql
    rows: Sql


class Checks:
    """`summary` is a table of one row: `SummaryQuery.sums`, and the scores `published`.

    With no baseline, unseen values are judged against training, and the mix is not judged.
    """

    def __init__(
        self,
        dialect: Dialect,
        query: SummaryQuery,
        summary: Sql,
        baseline: RunSummary | None,
        actions: CheckActions,
    ) -> None:
        self._dialect = dialect
        self._query = query
        self._summary = sql("{} AS summary", summary)
        self._baseline = baseline
        self._actions = actions
        self._number = dialect.double

    def shrink(self, last_rows: Part) -> list[Check]:
        # Scores that are kept for the user's values in them were not in the source last time.
        had = case([(sql("{} < published", last_rows), last_rows)], Sql("published"))
        is_empty = sql("total = 0 AND {} > 0", had)
        has_shrunk = sql("{0} >= {1} AND total < {0} * {2}", had, MIN_ROWS, Sql(SHRUNK_TO))
        shrunk = (
            "The source has shrunk by over a fifth: it has ",
            _TOTAL,
            " rows, and had ",
            had,
            ".",
        )
        reasons = [
            (is_empty, self._words("The source is empty, though it had ", had, " rows.")),
            (has_shrunk, self._words(*shrunk)),
        ]
        return self._first_of(reasons, self._actions.shrink)

    def hidden_rows(self) -> list[Check]:
        """For a run that would remove scores, by an account that may not see every row."""
        return self._first_of([(Sql("1 = 1"), self._words(_HIDDEN_ROWS))], self._actions.shrink)

    def unseen(self) -> Steps:
        baseline, checks = self._baseline or training_summary(self._query.tree), {}
        for at, name in enumerate(self._query.flagged):
            rows, before = unseen_name(at), max(baseline.rows, 1)
            usual = _Share(self._number(baseline.unseen.get(name, 0) / before), sql("{}", before))
            now = self._share(rows, _TOTAL)
            is_many = sql("{} > {} + {}", now.value, usual.value, self._number(UNSEEN_SHARE))
            words = f" rows have a value in {name!r} that it never had in training."
            said = self._words(rows, " of ", _TOTAL, words)
            reason = all_of([is_many, self._is_beyond_chance(now, usual)]), said
            checks[rows] = self._first_of([reason], self._actions.unseen, name)
        return self._where_over(sql("total * {}", self._number(UNSEEN_SHARE)), checks)

    def look_alikes(self) -> Steps:
        """However few they are, such rows get wrong scores. It never refuses by itself."""
        checks: dict[Sql, list[Check]] = {}
        for at in self._query.spelled if self._actions.unseen is not Action.OFF else ():
            rows, name = look_alike_name(at), self._query.flagged[at]
            start, end = look_alike_words(name)
            reason = sql("{} > 0", rows), self._words(start, rows, end)
            checks[rows] = self._first_of([reason], Action.WARN, name, LOOK_ALIKE)
        return self._where_over(Sql("0"), checks)

    def answered(self) -> list[Check]:
        """For a tree that allows no unseen values. It cannot be turned off."""
        if self._query.tree.settings.on_unseen != "error":
            return []
        reason = case([(Sql("unanswered > 0"), self._dialect.text(_UNANSWERED))])
        return [Check(sql("SELECT {} FROM {}", reason, self._summary), code=UNANSWERED)]

    def mix(self, moves: Sql | None) -> list[Check]:
        """It refuses only where rows that had scores have moved. New rows may well be unusual.

        Those rows must now be far from the baseline, and either were not or have jumped.
        """
        action, baseline = self._actions.mix, self._baseline
        if action is Action.OFF or baseline is None or not (baseline.rows and baseline.predicted):
            return []
        usual = _Share(Sql("usual"), sql("{}", baseline.rows))
        whole = _Share(Sql("whole_share"), _TOTAL)
        new, old = (_Share(Sql(each), Sql("rescored")) for each in ("new_share", "old_share"))
        has_left = any_of([unless(self._has_swung(old, usual)), self._has_swung(new, old)])
        start, end = "The mix of predictions has swung: ", (" rows are ", Sql("words"))
        moved = (
            all_of([self._has_swung(new, usual), has_left]) if moves else FALSE,
            self._words(start, Sql("new_rows"), " of ", Sql("rescored"), " scored", *end),
        )
        unusual = (
            self._has_swung(whole, usual),
            self._words(start, Sql("whole_rows"), " of ", _TOTAL, *end),
        )
        by_class = self._by_class(baseline, moves)

        def check(reasons: list[tuple[Sql, Sql]], action: Action) -> Check:
            found = sql("SELECT place, {} AS reason FROM ({}) AS shares", case(reasons), by_class)
            first = (
                "SELECT reason FROM ({}) AS found WHERE reason IS NOT NULL ORDER BY place LIMIT 1"
            )
            return Check(sql(first, found), action)

        refusals = [check([moved], action)] if moves and action is Action.REFUSE else []
        return [*refusals, check([unusual, moved], Action.WARN)]

    def _where_over(self, least: Sql, checks: Mapping[Sql, list[Check]]) -> Steps:
        """Each column's checks. Mostly none has so many rows, which one query for a batch shows."""
        return [
            If(sql("(SELECT {} > {} FROM {})", join(batch, " + "), least, self._summary), some)
            for batch in batched([*checks], _COLUMNS_PER_QUERY)
            if (some := [check for rows in batch for check in checks[rows]])
        ]

    def _by_class(self, baseline: RunSummary, moves: Sql | None) -> Sql:
        """A row for each class: its rows and share among all rows, and among those with scores."""
        query, classes = self._query, []
        for at, before in zip(query.watched, baseline.predicted, strict=True):
            usual, label = before / baseline.rows, value_words(query.tree.groups[at])
            label = f"predicted {label}" if query.tree.regression else label
            words = self._dialect.text(f"now {label}, against {usual:.1%} at the baseline.")
            classes.append(
                sql("SELECT {} AS place, {} AS usual, {} AS words", at, self._number(usual), words)
            )
        sums = {
            Sql("added"): sql("old_class = {}", ABSENT),
            Sql("added_here"): sql("old_class = {} AND new_class = place", ABSENT),
            Sql("arrived"): Sql("new_class = place"),
            Sql("departed"): sql("old_class = place AND new_class <> {}", ABSENT),
        }
        counts = sql(
            "SELECT place, usual, words, total, {predicted} AS whole_rows, added, added_here,"
            " arrived, departed FROM {summary}, (SELECT place, usual, words, {sums} FROM"
            " ({classes}) AS classes LEFT JOIN {moves} AS moves ON 1 = 1 GROUP BY 1, 2, 3)"
            " AS flows",
            predicted=case((sql("place = {}", at), predicted_name(at)) for at in query.watched),
            summary=self._summary,
            sums=join(
                sql("SUM({}) AS {}", case([(test, Sql("n"))], 0), name)
                for name, test in sums.items()
            ),
            classes=join(classes, " UNION ALL "),
            moves=moves or Sql("(SELECT 0 AS old_class, 0 AS new_class, 0 AS n)"),
        )
        rescored, new_rows = Sql("(total - added)"), Sql("(whole_rows - added_here)")
        return sql(
            "SELECT place, usual, words, total, whole_rows, {} AS rescored, {} AS new_rows,"
            " {} AS whole_share, {} AS new_share, {} AS old_share FROM ({}) AS counts",
            rescored,
            new_rows,
            self._share(Sql("whole_rows"), _TOTAL).value,
            self._share(new_rows, rescored).value,
            self._share(Sql("(whole_rows - arrived + departed)"), rescored).value,
            counts,
        )

    def _has_swung(self, now: _Share, usual: _Share) -> Sql:
        is_far = sql(
            "ABS({p} - {q}) > {least} AND (ABS({p} - {q}) > {swing}"
            " OR {p} * (1 - {q}) > {odds} * {q} * (1 - {p})"
            " OR {q} * (1 - {p}) > {odds} * {p} * (1 - {q}))",
            p=now.value,
            q=usual.value,
            least=self._number(least_swing(self._query.tree)),
            swing=self._number(SHARE_SWING),
            odds=self._number(ODDS_SWING),
        )
        return sql("({} AND {})", is_far, self._is_beyond_chance(now, usual))

    def _is_beyond_chance(self, now: _Share, usual: _Share) -> Sql:
        """A two-sample test of proportions, squared because not every engine has roots."""
        parts = {"p": now.value, "n": now.rows, "q": usual.value, "m": usual.rows}
        return sql(
            "{n} >= {fewest} AND ({p} - {q}) * ({p} - {q}) * {n} * {m}"
            " > {errors} * {pooled} * (1 - {pooled}) * ({n} + {m})",
            fewest=MIN_ROWS,
            errors=STANDARD_ERRORS**2,
            pooled=sql("(({p} * {n} + {q} * {m}) / NULLIF({n} + {m}, 0))", **parts),
            **parts,
        )

    def _share(self, some: Sql, rows: Sql) -> _Share:
        return _Share(sql("({} * {} / NULLIF({}, 0))", some, self._number(1.0), rows), rows)

    def _first_of(
        self,
        reasons: list[tuple[Sql, Sql]],
        action: Action,
        column: str | None = None,
        code: str = "",
    ) -> list[Check]:
        """A check that gives the words of the first condition that holds."""
        reason = sql("SELECT {} FROM {}", case(reasons), self._summary)
        return [] if action is Action.OFF else [Check(reason, action, code, column)]

    def _words(self, *parts: str) -> Sql:
        text = self._dialect.text
        return self._dialect.concat([p if isinstance(p, Sql) else text(p) for p in parts])
