"""How far a regression model's answers are from the true amounts. Figures equal scikit-learn's."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from id3sql.display import Displayed
from id3sql.evaluation.metrics import Basis, Measured, Share, no_rows_error
from id3sql.sql.compose import sql
from id3sql.sql.layers import Layers
from id3sql.sql.model import band_of, model_sql
from id3sql.table.reader import Reader
from id3sql.table.sums import Sums, sum_distances
from id3sql.tree import Tree


@dataclass(frozen=True, kw_only=True, repr=False)
class RegressionEvaluation(Displayed):
    """Predicted amounts compared with true ones."""

    basis: Basis
    rows: int
    rmse: float
    mae: float | None
    """None where it comes from a tree's stored sums, which do not tell."""
    bias: float
    """The mean of the prediction less the true amount."""
    mean: float
    spread: float
    """With `mean`, of the true amounts: their standard deviation."""
    guess: float
    """The mean in training, which a model has to beat."""
    baseline_mae: float | None
    rows_without_target: int = 0
    notes: tuple[str, ...] = ()

    def __repr__(self) -> str:
        figures = f"R² {self.r2:.3f}, RMSE {self.rmse:.4g}"
        return f"<Evaluation on {self.basis.words}: {self.rows:,} rows, {figures}>"

    @property
    def r2(self) -> float:
        return self._r2_of(self.rmse)

    @property
    def baseline_rmse(self) -> float:
        return math.hypot(self.spread, self.mean - self.guess)

    @property
    def baseline_r2(self) -> float:
        return self._r2_of(self.baseline_rmse)

    def to_dict(self) -> dict[str, Any]:
        baseline = {"r2": self.baseline_r2, "rmse": self.baseline_rmse, "mae": self.baseline_mae}
        return {
            "basis": self.basis.value,
            "measured_on": self.basis.words,
            "rows": self.rows,
            "rows_without_target": self.rows_without_target,
            "r2": self.r2,
            "rmse": self.rmse,
            "mae": self.mae,
            "bias": self.bias,
            "mean": self.mean,
            "spread": self.spread,
            "baseline": {"guess": self.guess, **baseline},
            "notes": list(self.notes),
        }

    def _r2_of(self, rmse: float) -> float:
        return 1 - min(rmse / self.spread, 1e75) ** 2 if self.spread else float(not rmse)


def measure_amounts(
    reader: Reader, tree: Tree, basis: Basis, shares: Sequence[Share]
) -> Measured[RegressionEvaluation]:
    """In a scan for each share."""
    assert tree.regression is not None
    source, regression, bands = reader.source, tree.regression, len(tree.groups)
    scale, dialect, unlabelled = regression.scale, source.dialect, 0
    by_node: dict[int, Sums] = defaultdict(Sums)
    predicted: Counter[int] = Counter()
    errors = guesses = Sums()
    for answering, conditions in shares:
        layers = Layers(dialect)
        model = model_sql(layers, source.columns_for(answering), answering)
        amount = model.amount
        actual = layers.carry(dialect.as_double(source.column_for(tree.target_feature).exact))
        points = dialect.double(scale.centre), amount, dialect.double(tree.majority)
        group = sql("{} * {} + {}", model.node, bands, band_of(dialect, regression, amount))
        distances = [sql("({} - {})", actual, each) for each in points]
        found, without = sum_distances(
            reader, tree.target, scale, layers, group, distances, *conditions
        )
        unlabelled += without
        for key, (amounts, error, guess) in found.items():
            by_node[key // bands] += amounts
            predicted[key % bands] += amounts.whole.rows
            errors, guesses = errors + error, guesses + guess
    if not by_node:
        raise no_rows_error()
    whole = sum(by_node.values(), Sums()).whole
    evaluation = RegressionEvaluation(
        basis=basis,
        rows=whole.rows,
        rmse=scale.root_of(Fraction(errors.whole.squares, whole.rows)),
        mae=float(errors.absolute * scale.unit / whole.rows),
        bias=float(-errors.whole.mean * scale.unit),
        mean=scale.amount(whole.mean),
        spread=scale.root_of(whole.variance),
        guess=tree.majority,
        baseline_mae=float(guesses.absolute * scale.unit / whole.rows),
        rows_without_target=unlabelled,
    )
    moments = ((at, by_node[at].whole) for at in sorted(by_node))
    nodes = {at: (m.rows, scale.amount(m.mean), scale.root_of(m.variance)) for at, m in moments}
    return Measured(
        evaluation, {"held_out_amounts": nodes}, tuple(predicted[at] for at in range(bands))
    )


def stored_amounts(tree: Tree) -> RegressionEvaluation:
    """The readable tree on its own training rows, from the sums in its leaves."""
    assert tree.root.amounts is not None
    leaves = [
        (p.rows / tree.rows, p.node.amounts)
        for p in tree.places
        if not p.children and p.node.amounts
    ]
    parts = (
        math.sqrt(share) * math.hypot(each.spread, each.value - each.mean) for share, each in leaves
    )
    return RegressionEvaluation(
        basis=Basis.TRAINING,
        rows=tree.rows,
        rmse=math.hypot(*parts),
        mae=None,
        bias=math.fsum(share * (each.value - each.mean) for share, each in leaves),
        mean=tree.root.amounts.mean,
        spread=tree.root.amounts.spread,
        guess=tree.majority,
        baseline_mae=None,
        rows_without_target=tree.training.rows_without_target,
    )
