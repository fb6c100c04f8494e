"""How much better a tree does on the rows that it learned from than on others."""

from typing import Any

from id3sql.errors import DatabaseError, Id3sqlError
from id3sql.evaluation.comparison import (
    Optimism,
    ranking_power,
)
from id3sql.evaluation.evaluate import evaluate_rows, training_evaluation
from id3sql.evaluation.metrics import Basis
from id3sql.evaluation.stored import fair_evaluations
from id3sql.sql.compose import Sql, unless
from id3sql.sql.hashing import held_out
from id3sql.sql.schema import Column
from id3sql.table import Table
from id3sql.table.holdout import (
    splitting_key,
)
from id3sql.table.reader import Reader
from id3sql.table.source import Source
from id3sql.tree import Tree
from id3sql.workflows.training import train

_ROWS_PER_LEAF_WITHOUT_OPTIMISM = 200
_TESTED_SHARE = 0.3
_COLUMNS_FOR_A_KEY = 8


def estimate_optimism(
    reader: Reader, table: Table, tree: Tree, learned: Sql, limits: dict[str, int]
) -> Optimism | None:
    """From the tree's own holdout or cross-validation; None where optimism cannot matter.

    With neither, a stand-in is grown with the same settings on most of the `learned` rows, and
    tested on the rest.
    """
    leaves = tree.leaves + (tree.boosting.leaves if tree.boosting else 0)
    is_coarse = leaves * _ROWS_PER_LEAF_WITHOUT_OPTIMISM <= min(tree.root.counts)
    if is_coarse or not tree.features:
        return None
    if fair := fair_evaluations(tree):
        return Optimism(training_evaluation(tree), max(fair, key=lambda each: each.rows))
    source = reader.source
    try:
        aside = held_out(source.dialect, _identity(source, tree), _TESTED_SHARE)
        stand_in = _stand_in(table.filter(learned).filter(unless(aside)), tree, limits)
        tested = evaluate_rows(reader, stand_in, Basis.HOLDOUT, learned, aside)
    except DatabaseError:
        raise
    except Id3sqlError:  # too few rows to part in two
        return None
    # With fewer rows, the stand-in may have learned more of them by heart than the tree did.
    trained = min(map(training_evaluation, (stand_in, tree)), key=ranking_power)
    return Optimism(trained, tested)


def _identity(source: Source, tree: Tree) -> list[Column]:
    """The columns that part the rows. With no key, numbers and dates tell most rows apart."""
    if source.key or tree.settings.holdout_by:
        return splitting_key(source, tree.settings)
    usable = [each for each in source.columns.values() if each.kind and each.name != tree.target]
    usable.sort(key=lambda each: not (each.kind and each.kind.is_ordered))
    return usable[:_COLUMNS_FOR_A_KEY]


def _stand_in(table: Table, tree: Tree, limits: dict[str, int]) -> Tree:
    """On the tree's own columns, because others may have come or gone since."""
    settings = tree.settings
    options: dict[str, Any] = {
        **settings.to_dict(),
        **limits,
        "features": list(tree.features),
        "categorical": [name for name in settings.categorical if name in tree.features],
        "bins": {name: edges for name, edges in settings.bins.items() if name in tree.features},
        **dict.fromkeys(("exclude", "holdout", "holdout_by", "holdout_last", "cv")),
    }
    return train(table, tree.target, **options)
