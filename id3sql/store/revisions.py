"""Which revision a store is at, and whether it is whole, found without loading Alembic."""

from collections.abc import Iterator
from functools import cache
from importlib.resources import files

from sqlalchemy import column, func, select, table

from id3sql.engines.backend import catalog_of
from id3sql.engines.session import Session
from id3sql.errors import DatabaseError, Id3sqlError
from id3sql.store.tables import metadata, nodes, versions

VERSION_TABLE = "id3sql_alembic_version"
"""Apart from `alembic_version`, which belongs to the user's own application."""

FIRST_WITH_RUNS = "0002"

ANOTHER_STORE = "To keep models elsewhere, add --store sqlite:///models.db or another URL."


@cache
def known_revisions() -> tuple[str, ...]:
    """Oldest first. A revision's file is named after it."""
    names = [file.name for file in files("id3sql.migrations.versions").iterdir()]
    return tuple(sorted(name[:4] for name in names if name[:4].isdigit() and name.endswith(".py")))


def head() -> str:
    return known_revisions()[-1]


def current_revision(session: Session) -> str | None:
    """None where there is no store. One from a newer release is refused."""
    if catalog_of(session).describe_table((VERSION_TABLE,)) is None:
        return None
    revision: str | None = session.value(select(table(VERSION_TABLE, column("version_num"))))
    if revision is not None and revision not in known_revisions():
        raise Id3sqlError(
            f"The store in {session.connector.address} is from a newer id3sql: it is at revision"
            f" {revision!r}, and this release knows those up to {head()!r}. Upgrade id3sql."
        )
    return revision


def check_can_create(session: Session) -> None:
    try:
        catalog_of(session).check_can_create()
    except DatabaseError as error:
        raise setup_error(session, None, error) from None


def setup_error(session: Session, revision: str | None, error: DatabaseError) -> DatabaseError:
    problem = f"Cannot create the store in {session.connector.address}. {ANOTHER_STORE}"
    mend = "To keep them here, a DBA can run what `id3sql db upgrade --sql` prints."
    if revision:
        problem = f"Cannot upgrade the store in {session.connector.address}."
        mend = (
            f"A DBA can run `id3sql db upgrade`, or what it prints with `--sql --from {revision}`."
        )
    return error.reworded(f"{problem} {mend} The cause: {error}")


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
    for name, expected in metadata.tables.items():
        if (schema := catalog_of(session).describe_table((name,))) is None:
            yield f"The table {name} is missing."
        elif missing := set(expected.c.keys()) - {column.name for column in schema.columns}:
            yield f"The table {name} lacks {', '.join(sorted(missing))}."


def _missing_nodes(session: Session) -> Iterator[str]:
    its_nodes = (nodes.c.model == versions.c.model, nodes.c.version == versions.c.version)
    stored = select(func.count()).where(*its_nodes).scalar_subquery()
    damaged = select(versions.c.model, versions.c.version).where(versions.c.node_count != stored)
    for model, number in session.rows(damaged):
        yield f"{model}@{number} does not have the nodes that it was saved with."
