"""What to tell someone who typed a row, in which any word may be misspelt."""

import shlex
from collections.abc import Mapping

from id3sql.errors import UsageError, did_you_mean, nearest
from id3sql.tree import Feature, Kind, Tree
from id3sql.tree.words import printable


def check_columns(tree: Tree, row: Mapping[str, str | None]) -> None:
    """Refuse a name that looks like a slip for one that the tree uses, and a row that lacks one."""
    # These are real columns, however like a used one they are.
    real = {tree.target, *tree.columns, *tree.training.left_out, *(tree.root.gains or ())}
    for name in row:
        if name not in real and nearest(name, real) in tree.columns:
            raise UsageError(f"The model has no column {name!r}. {did_you_mean(name, real)}")
    if missing := [name for name in tree.columns if name not in row]:
        raise UsageError(
            f"The row lacks {', '.join(map(repr, missing))}, which the tree uses."
            f" Where a value is unknown, write {printable(shlex.quote(f'{missing[0]}=NULL'))}."
        )


def row_notes(tree: Tree, row: Mapping[str, str | None]) -> list[str]:
    notes = []
    if unused := [name for name in row if name not in tree.columns]:
        notes.append(f"The tree does not use {', '.join(map(repr, unused))}.")
    for name, feature in tree.features.items():
        if (meant := _likely_meant(feature, row[feature.column])) is not None:
            notes.append(f"The tree knows no {row[name]!r} in {name!r}. Did you mean {meant!r}?")
    return notes


def _likely_meant(feature: Feature, value: str | None) -> str | None:
    known = feature.values or ()
    if feature.kind is not Kind.TEXT or value is None or value in known:
        return None
    return nearest(value, known)
