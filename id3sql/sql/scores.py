"""The scores of a sum of trees in SQL: packed into few integers, and turned into odds."""

from collections.abc import Sequence

from id3sql.sql.compose import Sql, sql
from id3sql.sql.dialect import Dialect
from id3sql.sql.layers import Layers
from id3sql.tree.boosting import DOUBLING, MAX_GAP, ODDS_TERMS

_WORD_BITS = 62


class ScoreWords:
    """Several numbers as bit fields of a few words, so that one CASE adds to many of them."""

    def __init__(self, bounds: Sequence[tuple[int, int]]) -> None:
        """Each number's lowest and highest value, at any point of the sum."""
        self._fields: list[tuple[int, int, int, int]] = []
        word, used = 0, 0
        for low, high in bounds:
            bits = max((high - low).bit_length(), 1)
            if used + bits > _WORD_BITS:
                word, used = word + 1, 0
            self._fields.append((word, used, bits, low))
            used += bits
        self.count = word + 1

    def start(self, numbers: Sequence[int], word: int) -> int:
        return self.step(
            [n - low for n, (*_, low) in zip(numbers, self._fields, strict=True)], word
        )

    def step(self, numbers: Sequence[int], word: int) -> int:
        """What adds these to the first so many numbers."""
        fields = zip(numbers, self._fields, strict=False)
        return sum(
            number << shift for number, (its_word, shift, _, _) in fields if its_word == word
        )

    def read(self, dialect: Dialect, words: Sequence[Sql]) -> list[Sql]:
        numbers = []
        for word, shift, bits, low in self._fields:
            field = dialect.quotient(words[word], 1 << shift) if shift else words[word]
            numbers.append(sql("({} % {} + {})", field, 1 << bits, low))
        return numbers


def class_odds(layers: Layers, scores: Sequence[Sql]) -> list[Sql]:
    """As `odds_at` gives them, for each class. The scores may read level 0."""
    dialect, cap = layers.dialect, sql("{}", MAX_GAP)

    def odds(gap: Sql) -> Sql:
        whole, linear, square = ODDS_TERMS
        rest = sql("({} % {})", gap, DOUBLING)
        steps = sql("({0} - {1} * ({2} - {3} * {1}))", whole, rest, linear, square)
        return dialect.halved(steps, dialect.quotient(gap, DOUBLING))

    if len(scores) == 1:
        # The likelier of two classes has no gap, so one value serves both.
        [lead] = scores
        lesser = layers.let(1, odds(dialect.least([sql("ABS({})", lead), cap])))
        tests = sql("{} > 0", lead), sql("{} < 0", lead)
        return [
            sql("CASE WHEN {} THEN {} ELSE {} END", each, lesser, ODDS_TERMS[0]) for each in tests
        ]
    top = layers.let(1, dialect.greatest(scores))
    gaps = (layers.let(2, dialect.least([sql("{} - {}", top, each), cap])) for each in scores)
    return [layers.let(3, odds(each)) for each in gaps]
