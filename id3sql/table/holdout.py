"""Which rows of a source a tree has learned from."""

import re
from collections.abc import Sequence
from dataclasses import replace

from id3sql.engines.session import Session
from id3sql.errors import Id3sqlError, UsageError
from id3sql.sql.compose import Sql, all_of, sql, unless
from id3sql.sql.hashing import held_out
from id3sql.sql.schema import Column
from id3sql.table.queries import count_by_leaf, node_ids
from id3sql.table.reader import Reader
from id3sql.table.source import Source, is_query, is_view
from id3sql.tree import Settings, Tree
from id3sql.tree.values import coerce

_VOLATILE = re.compile(
    r"\b(current_(date|time|timestamp)|localtime(stamp)?|utc_(date|time|timestamp))\b"
    r"|\b(now|sysdate|curdate|curtime|rand|random|uuid|(clock|statement|transaction)_timestamp)\s*\("
    r"|'(now|today|yesterday|tomorrow)'|\b(unix_timestamp|unixepoch|julianday|date|datetime)\s*\(\s*\)",
    re.IGNORECASE,
)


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


def in_holdout(
    source: Source, settings: Settings, key: Sequence[str], start: str | float | None
) -> Sql:
    """`start` is as `Training.held_out_from`."""
    assert settings.holdout is not None
    if settings.holdout_last is None:
        return held_out(source.dialect, splitting_key(source, settings, key), settings.holdout)
    column, kind = source.usable_column(source.model_column(settings.holdout_last).name)
    try:
        lowest = coerce(start, kind) if kind.is_ordered else None
    except ValueError:
        lowest = None
    if lowest is None:
        raise Id3sqlError(
            f"The held-out rows are those where {column.name!r} is {start} or more, but it is"
            f" {kind} in {source.title}. Cast it {source.where_to_cast}, or train again."
        )
    return sql("{} >= {}", column.exact, source.dialect.literal(lowest, kind))


def held_out_by(source: Source, tree: Tree) -> Sql:
    origin = tree.training.origin
    return in_holdout(
        source, tree.settings, origin.key if origin else (), tree.training.held_out_from
    )


def is_training_source(tree: Tree, source: str) -> bool:
    """By name, whatever its case and whether or not its schema is written out."""
    if (origin := tree.training.origin) is None:
        return False
    if is_query(source) or is_query(origin.source):
        return source == origin.source
    ends = (reversed(name.casefold().split(".")) for name in (source, origin.source))
    return all(ours == theirs for ours, theirs in zip(*ends, strict=False))


def may_hide_training_rows(session: Session, tree: Tree, source: str) -> bool:
    """Whether it cannot be told: the tree has no table, or either side is a view or a SELECT."""
    if (origin := tree.training.origin) is None:
        return True
    names = (source, origin.source)
    return not is_training_source(tree, source) and any(
        is_query(name) or is_view(session, tuple(name.split("."))) for name in names
    )


def trained_on(source: Source, tree: Tree, *, by_filter: bool) -> Sql:
    """True for the rows of its own training table that a tree may have learned from.

    Going `by_filter` rules more of them out, but is right only while `filter_holds`.
    """
    origin = tree.training.origin
    assert origin is not None
    conditions = []
    if origin.where is not None and by_filter:
        conditions.append(source.dialect.user_sql(origin.where))
    if tree.settings.holdout is not None:
        conditions.append(unless(held_out_by(source, tree)))
    if origin.highest_key is not None:
        conditions.append(sql("{} <= {}", source.column(origin.key[0]).raw, origin.highest_key))
    return all_of(conditions)


def filter_holds(reader: Reader, tree: Tree) -> bool:
    """Whether the training filter still takes all the rows that it took. It may cost a scan.

    Rows leave a filter as they age or change. The leaves then lack some of their stored counts,
    unless new rows have made up for them, as they will under a filter that reads the clock.
    """
    origin = tree.training.origin
    if origin is None or origin.where is None:
        return True
    if _VOLATILE.search(origin.where):
        return False
    whole = replace(reader.source, filters=())
    with Reader(reader.session, whole, reader.connections) as everything:
        learned = trained_on(whole, tree, by_filter=True)
        if tree.regression:
            labelled = sql("{} IS NOT NULL", whole.column_for(tree.target_feature).fetched)
            found = everything.count_groups([node_ids(whole, tree)], learned, labelled)
            return all(found[each.id,] >= each.rows for each in tree.places if not each.children)
        [now] = count_by_leaf(everything, [tree], learned)
    return all(
        now[place.id][label] >= rows
        for place in tree.places
        if not place.children
        for label, rows in zip(tree.classes, place.node.counts, strict=True)
        if rows
    )
