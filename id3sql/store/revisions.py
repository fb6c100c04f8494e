"""Which revision a store is at, found without loading Alembic."""

from contextlib import suppress
from functools import cache
from importlib.resources import files

from sqlalchemy import column, select, table

from id3sql.engines.compose import Sql
from id3sql.engines.session import Session
from id3sql.errors import DatabaseError, Id3sqlError

VERSION_TABLE = "id3sql_alembic_version"
"""Apart from `alembic_version`, which belongs to the user's own application."""

FIRST_WITH_RUNS = "0002"

ANOTHER_STORE = "To keep models elsewhere, add --store sqlite:///models.db or another URL."

_SECONDS_TO_WAIT = 120


@cache
def known_revisions() -> tuple[str, ...]:
    """Oldest first. A revision's file is named after it."""
    names = [file.name for file in files("id3sql.migrations.versions").iterdir()]
    return tuple(sorted(name[:4] for name in names if name[:4].isdigit() and name.endswith(".py")))


def head() -> str:
    return known_revisions()[-1]


def current_revision(session: Session) -> str | None:
    """None where there is no store. One from a newer release is refused."""
    if session.dialect.describe_table(session, (VERSION_TABLE,)) is None:
        return None
    revision: str | None = session.value(select(table(VERSION_TABLE, column("version_num"))))
    if revision is not None and revision not in known_revisions():
        raise Id3sqlError(
            f"The store in {session.database.address} is from a newer id3sql: it is at revision"
            f" {revision!r}, and this release knows those up to {head()!r}. Upgrade id3sql."
        )
    return revision


def upgrade(session: Session) -> None:
    """Create the store or bring it up to date, one process at a time."""
    from id3sql.store.migrating import ALEMBIC_IN_USE, run_revisions

    with session.dialect.lock(session, "upgrade the store", _SECONDS_TO_WAIT) as held:
        if not held:
            raise Id3sqlError("Another process is still upgrading the store. Run it again later.")
        revision = current_revision(session)
        if revision == head():
            return
        try:
            with ALEMBIC_IN_USE, session.transaction():
                session.call(run_revisions)
        except DatabaseError as error:
            raise _refusal(session, revision, error) from None


class _ProbedError(Exception):
    """Rolls the probe back."""


def check_can_create(session: Session) -> None:
    """Make a table and take it back.

    Where that cannot be done, ask for one that cannot be made: the grant is checked first.
    """
    try:
        if session.dialect.undoes_ddl:
            with suppress(_ProbedError), session.transaction():
                session.run(Sql("CREATE TABLE id3sql_probe (once INTEGER)"))
                raise _ProbedError
        else:
            session.run(Sql("CREATE TABLE id3sql_probe (twice INTEGER PRIMARY KEY, twice INTEGER)"))
    except DatabaseError as error:
        if "twice" not in str(error):
            raise _refusal(session, None, error) from None


def _refusal(session: Session, revision: str | None, error: DatabaseError) -> DatabaseError:
    problem = f"Cannot create the store in {session.database.address}. {ANOTHER_STORE}"
    mend = "To keep them here, a DBA can run what `id3sql db upgrade --sql` prints."
    if revision:
        problem = f"Cannot upgrade the store in {session.database.address}."
        mend = (
            f"A DBA can run `id3sql db upgrade`, or what it prints with `--sql --from {revision}`."
        )
    return DatabaseError(f"{problem} {mend} The cause: {error}", error.code)
