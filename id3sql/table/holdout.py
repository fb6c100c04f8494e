"""Which rows of a source a tree has learned from."""

from collections.abc import Sequence

from id3sql.engines.session import Session
from id3sql.errors import UsageError
from id3sql.sql.compose import Sql, all_of, sql, unless
from id3sql.sql.hashing import held_out
from id3sql.sql.schema import Column
from id3sql.table.source import Source, is_query, is_view
from id3sql.tree import Settings, Tree


def splitting_key(source: Source, settings: Settings, key: Sequence[str] = ()) -> list[Column]:
    """The columns whose hash puts a row in the holdout or in a fold."""
    if settings.holdout_by is not None:
        return [source.column(settings.holdout_by)]
    if columns := [source.column(name) for name in key] or list(source.key):
        return columns
    raise UsageError(
        f"Rows are held out by their key, and {source.title} has none."
        " Name a column that identifies a row or a customer with --holdout-by."
    )


def in_holdout(source: Source, settings: Settings, key: Sequence[str] = ()) -> Sql:
    assert settings.holdout is not None
    return held_out(source.dialect, splitting_key(source, settings, key), settings.holdout)


def is_training_source(tree: Tree, source: str) -> bool:
    """By name, whatever its case and whether or not its schema is written out."""
    if (origin := tree.training.origin) is None:
        return False
    if is_query(source) or is_query(origin.source):
        return source == origin.source
    ends = (reversed(name.casefold().split(".")) for name in (source, origin.source))
    return all(ours == theirs for ours, theirs in zip(*ends, strict=False))


def may_hide_training_rows(session: Session, tree: Tree, source: str) -> bool:
    """Whether it cannot be told: the tree was imported, or either side is a view or a SELECT."""
    if (origin := tree.training.origin) is None:
        return True
    names = (source, origin.source)
    return not is_training_source(tree, source) and any(
        is_query(name) or is_view(session, tuple(name.split("."))) for name in names
    )


def trained_on(source: Source, tree: Tree) -> Sql:
    """True for the rows of its own training table that a tree may have learned from."""
    origin = tree.training.origin
    assert origin is not None
    conditions = []
    if origin.where is not None:
        conditions.append(source.dialect.user_sql(origin.where))
    if tree.settings.holdout is not None:
        conditions.append(unless(in_holdout(source, tree.settings, origin.key)))
    if origin.highest_key is not None:
        conditions.append(sql("{} <= {}", source.column(origin.key[0]).raw, origin.highest_key))
    return all_of(conditions)
