"""How mixed a group of rows is."""

from abc import ABC, abstractmethod

import numpy as np

from id3sql.learn.ragged import Floats, Integers, Numbers

_TINY = 1e-300


def n_log_n(amounts: Numbers) -> Floats:
    logs: Floats = np.maximum(amounts, _TINY)
    np.log2(logs, out=logs)
    logs *= amounts
    return logs


class Criterion(ABC):
    """A group's impurity, summed over its rows, from its size n and a term for each class count c.

    A row that crosses a cut changes only its own class's term, which makes the search quick.
    """

    def __init__(self, weights: tuple[float, ...] | None = None) -> None:
        self.weights: Floats | None = None
        """Shape (classes,), or None where they are all alike."""
        if weights and len(set(weights)) > 1:
            self.weights = np.maximum(np.array(weights) / max(weights), 1e-12)

    @abstractmethod
    def term(self, amounts: Numbers) -> Floats:
        """Elementwise, and rising with the amount."""

    @abstractmethod
    def impurity(self, sizes: Numbers, terms: Floats) -> Floats:
        """Elementwise, from each group's size and the sum of its terms."""

    @property
    def is_information(self) -> bool:
        """Whether gains are plain bits, which say how surely a split is no accident."""
        return isinstance(self, Entropy) and self.weights is None

    def weigh(self, rows: Integers, classes: Integers | int | slice = slice(None)) -> Numbers:
        return rows if self.weights is None else rows * self.weights[classes]

    def of_counts(self, counts: Integers) -> tuple[Numbers, Floats]:
        """The sizes and impurities, shape (groups,), of counts of shape (groups, classes)."""
        amounts = self.weigh(counts)
        sizes = amounts.sum(axis=1)
        return sizes, self.impurity(sizes, self.term(amounts).sum(axis=1))


class Entropy(Criterion):
    """n·log2 n - Σ c·log2 c, in bits."""

    def term(self, amounts: Numbers) -> Floats:
        return n_log_n(amounts)

    def impurity(self, sizes: Numbers, terms: Floats) -> Floats:
        impurity = n_log_n(sizes)
        impurity -= terms
        return impurity


class Gini(Criterion):
    """n - Σ c² / n."""

    def term(self, amounts: Numbers) -> Floats:
        return np.square(amounts, dtype=np.float64)

    def impurity(self, sizes: Numbers, terms: Floats) -> Floats:
        impurity: Floats = sizes - terms / np.maximum(sizes, 1e-12)
        return impurity


CRITERIA: dict[str, type[Criterion]] = {"gain": Entropy, "gain-ratio": Entropy, "gini": Gini}
INFORMATION = Entropy()
