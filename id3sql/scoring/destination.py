"""The scores table that a run writes, checked before any work is done."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from id3sql.engines.backend import catalog_of
from id3sql.engines.catalog import Catalog
from id3sql.engines.session import Session
from id3sql.errors import RefusedError, UsageError
from id3sql.scoring.job import ScoringJob
from id3sql.sql.compose import sql
from id3sql.sql.dialect import Dialect
from id3sql.sql.model import prediction_form
from id3sql.sql.schema import Column, TableName, TypeName
from id3sql.table.marks import scores_comment, scores_mark
from id3sql.table.source import Source, find_table
from id3sql.tree import Kind, Tree

SCORE_COLUMNS = ("prediction", "confidence", "p_positive", "node_id", "model_version", "scored_at")
_NUMBERS = {
    "confidence": Kind.FLOAT,
    "p_positive": Kind.FLOAT,
    "node_id": Kind.INTEGER,
    "model_version": Kind.INTEGER,
}


@dataclass(frozen=True, slots=True)
class Destination:
    name: TableName
    mark: str
    """The one that the table has, or will be given."""
    key: Sequence[str] = ()
    columns: Mapping[str, Column] = field(default_factory=dict)
    """None if it is yet to be created."""

    @property
    def exists(self) -> bool:
        return bool(self.columns)

    @property
    def comment(self) -> str:
        return scores_comment(self.mark)


def find_destination(session: Session, job: ScoringJob, source: Source, model: str) -> Destination:
    """Refuses any table that id3sql did not create."""
    catalog = catalog_of(session)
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
    if inexact := [each for each in source.key if not catalog.holds_key(each, each)]:
        raise UsageError(
            f"A scores table cannot hold the key {inexact[0].name!r}, of type {inexact[0].type},"
            " exactly. Cast it to text in a view or a SELECT."
        )
    name, schema = find_table(session, into)
    if name[-1].lower().startswith("id3sql_"):
        raise UsageError("Names that start with id3sql_ are kept for the store. Choose another.")
    catalog.check_can_publish(name)
    if schema is None:
        return Destination(name, job.mark(session, model), key)
    if (mark := scores_mark(session, name)) is None:
        mend = job.elsewhere
        if set(SCORE_COLUMNS) <= {column.name for column in schema.columns}:
            comment = scores_comment(job.mark(session, model))
            mend += f". If it is these scores with another comment, put {comment!r} in that"
        raise RefusedError(
            f"{into!r} exists, and id3sql did not create it, so it is left alone. {mend}."
        )
    if job.source_name(session, job.table.source) == job.source_name(session, into):
        raise UsageError(f"A table cannot be scored into itself. {job.elsewhere}.")
    columns = {column.name: column for column in schema.columns}
    held_key = schema.primary_key or list(columns)[: len(key)]
    return Destination(name, mark, held_key, columns)


def check_fits(
    catalog: Catalog, job: ScoringJob, destination: Destination, source: Source, tree: Tree
) -> None:
    """Refuses a table that cannot hold these scores exactly."""
    dialect, columns = source.dialect, destination.columns
    key, mend = [column.name for column in source.key], job.elsewhere
    if not destination.exists:
        return
    if missing := [name for name in SCORE_COLUMNS if name not in columns]:
        problem = f"has lost its column {missing[0]!r}"
    elif set(destination.key) != set(key):
        problem = f"is keyed by {', '.join(destination.key)}, not by {', '.join(key)}"
    elif changed := [
        each for each in source.key if not catalog.holds_key(columns[each.name], each)
    ]:
        name, wanted = changed[0].name, catalog.key_types(source.key)[source.key.index(changed[0])]
        problem = f"would alter the key {name!r}, which it holds as {columns[name].key_type}"
        mend = f"Change that column to {wanted}"
    elif rounding := [
        name for name, kind in _NUMBERS.items() if not _is_plain(columns[name], kind)
    ]:
        problem = f"would round {rounding[0]!r}, which it holds as {columns[rounding[0]].type}"
        mend = f"Change that column to {dialect.types[_NUMBERS[rounding[0]]]}"
    elif not _holds_labels(dialect, kind := columns["prediction"].kind or Kind.TEXT, tree):
        problem = f"holds {kind} predictions, but this model's are {prediction_form(tree)[0]}"
    elif tree.regression and _holds_classes(catalog.session, destination):
        problem = "holds the scores of classes, but this model predicts an amount"
    else:
        return
    raise RefusedError(f"{job.into!r} {problem}. {mend}, or drop the table first.")


def _holds_classes(session: Session, destination: Destination) -> bool:
    first = sql("SELECT confidence FROM {} LIMIT 1", session.dialect.quote(*destination.name))
    return session.value(first) is not None


def _is_plain(column: Column, kind: Kind) -> bool:
    """Of this kind, and with no limit on its decimals."""
    return column.kind is kind and len(TypeName.of(column.type).sizes) < 2


def _holds_labels(dialect: Dialect, kind: Kind, tree: Tree) -> bool:
    wanted = dialect.label_kind(*prediction_form(tree))
    if (kind, wanted) == (Kind.INTEGER, Kind.BOOLEAN):
        return not dialect.has_strict_types
    return dialect.types[kind] == dialect.types[wanted]
