"""How far a table has gone toward a refusal, as a number that is 1 where one could come."""

from collections.abc import Callable

from id3sql.engines.publisher import ABSENT
from id3sql.engines.steps import Action
from id3sql.evaluation.unseen import ODDS_SWING
from id3sql.scoring.checks import SHARE_SWING, SHRUNK_TO, UNSEEN_SHARE, CheckActions, least_swing
from id3sql.scoring.summary import RunSummary, SummaryQuery, predicted_name, unseen_name
from id3sql.sql.compose import Part, Sql, case, sql
from id3sql.sql.dialect import Dialect


class Headroom:
    """Both expressions are aggregates over a summary's one row."""

    def __init__(
        self, dialect: Dialect, query: SummaryQuery, baseline: RunSummary, actions: CheckActions
    ) -> None:
        self._dialect = dialect
        self._query = query
        self._baseline = baseline
        self._actions = actions

    def used_by_table(self) -> Sql:
        """For the summary of all rows."""

        def beyond_usual(at: int, usual: Sql) -> Sql:
            return sql("MAX({} - total * {})", predicted_name(at), usual)

        return self._used(Sql("MAX(total)"), beyond_usual, 0)

    def used_by_changes(self, table_rows: Part) -> Sql:
        """For the summary of the changed rows, joined with their moves."""
        is_moved = sql("old_class NOT IN ({0}, new_class) AND new_class <> {0}", ABSENT)

        def net_move(at: int, _: Sql) -> Sql:
            ways = (("new_class", "n"), ("old_class", "-n"))
            arms = ((sql("{} AND {} = {}", is_moved, Sql(c), at), Sql(n)) for c, n in ways)
            return sql("SUM({})", case(arms, 0))

        gone = sql("SUM({})", case([(sql("new_class = {}", ABSENT), Sql("n"))], 0))
        return self._used(table_rows, net_move, gone)

    def _used(self, table_rows: Part, swing: Callable[[int, Sql], Sql], gone: Part) -> Sql:
        baseline, actions, number = self._baseline, self._actions, self._dialect.double
        rows, terms = max(baseline.rows, 1), [number(0.0)]
        if actions.shrink is not Action.OFF:
            terms.append(sql("{} / {}", gone, number(1 - SHRUNK_TO)))
        for at, name in enumerate(self._query.flagged if actions.unseen is not Action.OFF else ()):
            usual = number(baseline.unseen.get(name, 0) / rows)
            excess = sql("MAX({} - total * {})", unseen_name(at), usual)
            terms.append(sql("{} / {}", excess, number(UNSEEN_SHARE)))
        classes = zip(self._query.watched, baseline.predicted, strict=False)
        for at, before in classes if actions.mix is not Action.OFF else ():
            less = min(before, rows - before)
            by_odds = less / rows - less / (less + ODDS_SWING * (rows - less))
            room = max(min(by_odds, SHARE_SWING), least_swing(self._query.tree))
            terms.append(sql("ABS({}) / {}", swing(at, number(before / rows)), number(room)))
        return sql("{} / NULLIF({}, 0)", self._dialect.greatest(terms), table_rows)
