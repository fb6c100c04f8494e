"""Whether a store is whole."""

from collections.abc import Iterator

from sqlalchemy import func, select

from id3sql.engines.session import Session
from id3sql.store import run_tables  # noqa: F401  (its tables join the metadata)
from id3sql.store.revisions import current_revision, head
from id3sql.store.tables import metadata, nodes, versions


def problems(session: Session) -> list[str]:
    """What is wrong, each as a sentence with its mend."""
    revision = current_revision(session)
    if revision is None:
        return ["It has no tables yet. Run `id3sql db upgrade`, or train a model."]
    if revision != head():
        return [
            f"It is at revision {revision}, not {head()}. Run `id3sql db upgrade`,"
            f" or have a DBA run what `id3sql db upgrade --sql --from {revision}` prints."
        ]
    found = [*_missing_columns(session)] or [*_missing_nodes(session)]
    return [*found, "Restore it from a backup."] if found else []


def _missing_columns(session: Session) -> Iterator[str]:
    for name, table in metadata.tables.items():
        if (schema := session.dialect.describe_table(session, (name,))) is None:
            yield f"The table {name} is missing."
        elif missing := set(table.c.keys()) - {column.name for column in schema.columns}:
            yield f"The table {name} lacks {', '.join(sorted(missing))}."


def _missing_nodes(session: Session) -> Iterator[str]:
    its_nodes = (nodes.c.model == versions.c.model, nodes.c.version == versions.c.version)
    stored = select(func.count()).where(*its_nodes).scalar_subquery()
    damaged = select(versions.c.model, versions.c.version).where(versions.c.node_count != stored)
    for model, number in session.rows(damaged):
        yield f"{model}@{number} does not have the nodes that it was saved with."
