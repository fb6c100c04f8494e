"""When a run must not publish, as SQL on its tally, so that every runner judges alike."""

from collections.abc import Iterator

from id3sql.engines.base import Dialect
from id3sql.engines.compose import Sql, all_of, any_of, case, join, sql
from id3sql.scoring.tally import (
    Tally,
    Tallying,
    predicted_name,
    training_tally,
    unseen_conditions,
    unseen_name,
)
from id3sql.sql.conditions import matches
from id3sql.table.margins import commonest_values
from id3sql.table.reader import Reader
from id3sql.tree import Tree, Value
from id3sql.tree.words import value_words

FEWEST_ROWS = 30
"""Below this, a table's shares say too little."""
UNSEEN_SHARE = 0.10
"""How far the share of rows with unseen values in one column may rise above its baseline."""
ODDS_SWING = 2.5
SHARE_SWING = 0.20
"""A class swings far when its odds change by that factor, or its share by this much."""
STANDARD_ERRORS = 4
"""Any change must also be this far beyond what chance would do to so many rows."""
SHRUNK_TO = 0.05
"""A source with under this share of the published rows is as good as empty."""

_TOTAL = Sql("total")
_LEAST_SWING_A_CLASS = 0.001
_LEAST_SWING = 0.02
_ROWS_FOR_A_SHRINK = 1000
_EXAMPLES = 3
_LONGEST_EXAMPLE = 60


def refusals(dialect: Dialect, tallying: Tallying, baseline: Tally | None) -> list[Sql]:
    """Each gives a reason to refuse, or NULL. They read the tally's `sums` and `published`.

    With no baseline, unseen values are judged against training, and the mix is not judged.
    """
    checks = _Checks(dialect, tallying)
    reasons = [*checks.empty(), *checks.unseen(baseline or training_tally(tallying.tree))]
    if baseline is not None and baseline.rows:
        reasons += checks.mix(baseline)
    size = dialect.max_case_branches // 2 if dialect.max_case_branches else len(reasons)
    return [case(reasons[at : at + size]) for at in range(0, len(reasons), size)]


def passes(reader: Reader, tree: Tree, tally: Tally, baseline: Tally) -> bool:
    """Whether a run with this tally would be let through."""
    tallying = Tallying(reader.source, tree)
    sums = {_TOTAL: tally.rows, Sql("published"): baseline.rows}
    sums |= dict(zip(map(predicted_name, tallying.watched), tally.predicted, strict=True))
    sums |= {unseen_name(at): tally.unseen[name] for at, name in enumerate(tallying.flagged)}
    row = join(sql("{} AS {}", value, name) for name, value in sums.items())
    return all(
        reader.session.value(sql("SELECT {} FROM (SELECT {}) AS tally", reason, row)) is None
        for reason in refusals(reader.source.dialect, tallying, baseline)
    )


def unseen_examples(reader: Reader, tree: Tree, reason: str) -> str:
    """A sentence with the commonest of the values that a refusal is about, or nothing."""
    source = reader.source
    for name, feature in tree.features.items():
        if _unseen_words(name) not in reason:
            continue
        column = source.column_for(feature)
        tests = unseen_conditions(tree, feature)
        is_unseen = any_of(matches(source.dialect, column, feature, each) for each in tests)
        examples = [
            f"{_shortened(value)} ({rows:,} rows)"
            for value, rows in commonest_values(reader, feature, is_unseen, _EXAMPLES)
        ]
        return f"The commonest: {', '.join(examples)}." if examples else ""
    return ""


def _shortened(value: Value | None) -> str:
    is_long = isinstance(value, str) and len(value) > _LONGEST_EXAMPLE
    return value_words(f"{str(value)[:_LONGEST_EXAMPLE]}..." if is_long else value)


def _unseen_words(column: str) -> str:
    return f" rows have a value in {column!r} that it never had in training."


class _Checks:
    """Each gives conditions, with the reason in words."""

    def __init__(self, dialect: Dialect, tallying: Tallying) -> None:
        self._dialect = dialect
        self._tallying = tallying
        self._number = dialect.double

    def empty(self) -> Iterator[tuple[Sql, Sql]]:
        yield (
            Sql("total = 0 AND published > 0"),
            self._words("The source is empty, though ", Sql("published"), " rows have scores."),
        )
        few = self._number(SHRUNK_TO)
        yield (
            sql("published >= {} AND total < published * {}", _ROWS_FOR_A_SHRINK, few),
            self._words(
                "The source is all but empty: it has ",
                _TOTAL,
                " rows, though ",
                Sql("published"),
                " have scores.",
            ),
        )

    def unseen(self, baseline: Tally) -> Iterator[tuple[Sql, Sql]]:
        for at, name in enumerate(self._tallying.flagged):
            rows = unseen_name(at)
            usual = baseline.unseen.get(name, 0) / max(baseline.rows, 1)
            limit = self._number(usual + UNSEEN_SHARE)
            is_many = sql("{} > {}", self._share(rows), limit)
            yield (
                all_of([is_many, self._is_beyond_chance(rows, usual, baseline.rows)]),
                self._words(rows, " of ", _TOTAL, _unseen_words(name)),
            )

    def mix(self, baseline: Tally) -> Iterator[tuple[Sql, Sql]]:
        classes = self._tallying.tree.classes
        # Among many classes, a tiny one that triples is no reason to stop the rest.
        least = min(_LEAST_SWING_A_CLASS * len(classes), _LEAST_SWING)
        for at, before in zip(self._tallying.watched, baseline.predicted, strict=True):
            rows, usual = predicted_name(at), before / baseline.rows
            low = min(max(_at_odds(usual, 1 / ODDS_SWING), usual - SHARE_SWING), usual - least)
            high = max(min(_at_odds(usual, ODDS_SWING), usual + SHARE_SWING), usual + least)
            share = self._share(rows)
            is_far = any_of(
                [
                    sql("{} < {}", share, self._number(low)),
                    sql("{} > {}", share, self._number(high)),
                ]
            )
            yield (
                all_of([is_far, self._is_beyond_chance(rows, usual, baseline.rows)]),
                self._words(
                    "The mix of predictions has swung: ",
                    rows,
                    " of ",
                    _TOTAL,
                    f" rows would be {value_words(classes[at])},",
                    f" against {usual:.1%} at the baseline.",
                ),
            )

    def _share(self, rows: Sql) -> Sql:
        return sql("({} * {} / NULLIF(total, 0))", rows, self._number(1.0))

    def _is_beyond_chance(self, rows: Sql, usual: float, baseline_rows: int) -> Sql:
        """A two-sample test of proportions, squared because not every engine has roots."""
        one, before = self._number(1.0), self._number(float(max(baseline_rows, 1)))
        pooled = sql("(({} + {} * {}) / (total + {}))", rows, self._number(usual), before, before)
        return sql(
            "total >= {fewest} AND ({share} - {usual}) * ({share} - {usual})"
            " > {errors} * {pooled} * (1 - {pooled}) * ({one} / NULLIF(total, 0) + 1 / {before})",
            fewest=FEWEST_ROWS,
            share=self._share(rows),
            usual=self._number(usual),
            errors=STANDARD_ERRORS**2,
            pooled=pooled,
            one=one,
            before=before,
        )

    def _words(self, *parts: str) -> Sql:
        text = self._dialect.text
        return self._dialect.concat([p if isinstance(p, Sql) else text(p) for p in parts])


def _at_odds(share: float, factor: float) -> float:
    """The share whose odds are this share's times the factor."""
    return share * factor / (share * factor + 1 - share)
