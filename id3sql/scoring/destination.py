"""The scores table that a run writes, checked before any work is done."""

from dataclasses import dataclass

from id3sql.engines.base import Dialect, TableName
from id3sql.engines.schema import Column, Schema
from id3sql.engines.session import Session
from id3sql.errors import RefusedError, UsageError
from id3sql.scoring.jobs import Job
from id3sql.table.source import Source, find_table
from id3sql.tree import Kind, Tree

SCORE_COLUMNS = ("prediction", "confidence", "p_positive", "node_id", "model_version", "scored_at")


@dataclass(frozen=True, slots=True)
class Destination:
    name: TableName
    exists: bool


def find_destination(session: Session, job: Job, source: Source, tree: Tree) -> Destination:
    """Refuses any table that id3sql did not create, or that cannot hold these scores."""
    into, key = job.into, [column.name for column in source.key]
    if not key:
        raise UsageError(
            f"Scores are stored by key, and {source.title} has no primary key."
            " Name the columns that identify a row with --key."
        )
    if clashes := [name for name in key if name.lower() in SCORE_COLUMNS]:
        raise UsageError(
            f"The key column {clashes[0]!r} is named like a column of the scores."
            " Rename it in a view or a SELECT."
        )
    name, schema = find_table(session, into)
    if name[-1].lower().startswith("id3sql_"):
        raise UsageError("Names that start with id3sql_ are kept for the store. Choose another.")
    session.dialect.check_can_publish(session, name)
    if schema is not None:
        if not session.dialect.is_scores_table(session, name):
            raise RefusedError(
                f"{into!r} exists, and id3sql did not create it, so it is left alone."
                f" {job.elsewhere}."
            )
        if session.dialect.quote(*name).casefold() == source.relation.casefold():
            raise UsageError(f"A table cannot be scored into itself. {job.elsewhere}.")
        _check_fits(session, job, schema, source, tree)
    return Destination(name, schema is not None)


def _check_fits(session: Session, job: Job, schema: Schema, source: Source, tree: Tree) -> None:
    key = [column.name for column in source.key]
    columns = {column.name: column for column in schema.columns}
    held_key = schema.primary_key or list(columns)[: len(key)]
    if missing := [name for name in SCORE_COLUMNS if name not in columns]:
        problem = f"has lost its column {missing[0]!r}"
    elif set(held_key) != set(key):
        problem = f"is keyed by {', '.join(held_key)}, not by {', '.join(key)}"
    elif changed := [each for each in source.key if not _holds_key(columns[each.name], each)]:
        problem = f"would alter the key {changed[0].name!r}, whose type is now {changed[0].kind}"
    elif not _holds_labels(session.dialect, kind := columns["prediction"].kind or Kind.TEXT, tree):
        problem = f"holds {kind} predictions, but this model's are {tree.target_kind}"
    else:
        return
    raise RefusedError(f"{job.into!r} {problem}. {job.elsewhere}, or drop the table first.")


def _holds_key(held: Column, key: Column) -> bool:
    """Whether its values can be copied with no conversion, such as '007' to 7."""
    if held.kind is None or key.kind is None or held.is_blank or key.is_blank:
        return True
    is_whole = {held.kind, key.kind} <= {Kind.INTEGER, Kind.BOOLEAN}
    is_wider = (held.kind, key.kind) in ((Kind.DECIMAL, Kind.INTEGER), (Kind.FLOAT, Kind.FLOAT32))
    return held.kind is key.kind or is_whole or is_wider


def _holds_labels(dialect: Dialect, kind: Kind, tree: Tree) -> bool:
    wanted = dialect.label_kind(tree.target_kind, tree.classes)
    if (kind, wanted) == (Kind.INTEGER, Kind.BOOLEAN):
        return not dialect.has_strict_types
    return dialect.types[kind] == dialect.types[wanted]
