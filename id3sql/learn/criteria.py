"""How mixed a group of rows is."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from id3sql.learn.counter import Integers
from id3sql.learn.runs import Floats, Numbers

_TINY = 1e-300


def n_log_n(amounts: Numbers) -> Floats:
    logs: Floats = np.maximum(amounts, _TINY)
    np.log2(logs, out=logs)
    logs *= amounts
    return logs


@dataclass(frozen=True, slots=True, eq=False)
class Criterion:
    """A group's impurity, summed over its rows, as a function of its size and a term a class.

    Entropy in bits is n·log2 n - Σ c·log2 c, and Gini is n - Σ c² / n.
    """

    is_gini: bool = False
    weights: Floats | None = None

    @classmethod
    def of(cls, name: str, weights: tuple[float, ...] | None) -> Self:
        if weights is None or len(set(weights)) == 1:
            return cls(name == "gini")
        return cls(name == "gini", np.maximum(np.array(weights) / max(weights), 1e-12))

    @property
    def is_information(self) -> bool:
        """Whether gains are plain bits, which say how surely a split is no accident."""
        return not self.is_gini and self.weights is None

    def weigh(self, rows: Integers, classes: Integers | int | slice = slice(None)) -> Numbers:
        return rows if self.weights is None else rows * self.weights[classes]

    def term(self, amounts: Numbers) -> Floats:
        return np.square(amounts, dtype=np.float64) if self.is_gini else n_log_n(amounts)

    def impurity(self, sizes: Numbers, terms: Floats) -> Floats:
        impurity: Floats
        if self.is_gini:
            impurity = sizes - terms / np.maximum(sizes, 1e-12)
        else:
            impurity = n_log_n(sizes)
            impurity -= terms
        return impurity

    def of_counts(self, counts: Integers) -> tuple[Numbers, Floats]:
        """The size and impurity of each row of class counts."""
        amounts = self.weigh(counts)
        sizes = amounts.sum(axis=1)
        return sizes, self.impurity(sizes, self.term(amounts).sum(axis=1))


INFORMATION = Criterion()
