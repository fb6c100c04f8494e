"""Running the revisions with Alembic, which is slow to import."""

import io
import threading
from typing import Any

from alembic.operations import Operations
from alembic.runtime.migration import MigrationContext, MigrationStep
from alembic.script import ScriptDirectory
from sqlalchemy import Connection

from id3sql import migrations
from id3sql.engines.session import Session
from id3sql.errors import DatabaseError
from id3sql.store.revisions import VERSION_TABLE, current_revision, head, setup_error

_ALEMBIC_IN_USE = threading.Lock()
"""Alembic's `op` is one object for the whole process."""


def upgrade(session: Session) -> None:
    """Create the store or bring it up to date, one process at a time."""
    with session.locked("upgrade the store", "upgrading the store"):
        revision = current_revision(session)
        if revision == head():
            return
        try:
            with _ALEMBIC_IN_USE, session.transaction():
                session.call(_run_revisions)
        except DatabaseError as error:
            raise setup_error(session, revision, error) from None


def _run_revisions(connection: Connection) -> None:
    """Run those that the store lacks. The caller holds _ALEMBIC_IN_USE."""
    _run(MigrationContext.configure(connection, opts=_options()))


def revisions_as_sql(dialect_name: str, since: str | None) -> str:
    """The statements of the revisions after `since`, as a script."""
    script = io.StringIO()
    offline = {"as_sql": True, "output_buffer": script, "starting_rev": since}
    with _ALEMBIC_IN_USE:
        _run(MigrationContext.configure(dialect_name=dialect_name, opts=_options() | offline))
    return script.getvalue().strip() + "\n"


def _options() -> dict[str, Any]:
    return {"version_table": VERSION_TABLE, "fn": _steps}


def _run(context: MigrationContext) -> None:
    with Operations.context(context), context.begin_transaction():
        context.run_migrations()


def _steps(current: tuple[str, ...], context: MigrationContext) -> list[MigrationStep]:
    scripts = ScriptDirectory(migrations.__path__[0])
    pending = list(scripts.iterate_revisions("head", current or "base"))
    return [MigrationStep.upgrade_from_script(scripts.revision_map, each) for each in pending[::-1]]
