"""`db`."""

from typing import Annotated

from typer import Option

import id3sql
from id3sql.cli.common import Common, command, group
from id3sql.errors import UsageError

app = group("Create, upgrade and check the tables that hold models.")


@command(app)
def upgrade(
    common: Common,
    as_sql: Annotated[
        bool, Option("--sql", help="Print the statements for a DBA, without connecting.")
    ] = False,
    since: Annotated[
        str | None,
        Option("--from", metavar="REVISION", help="With --sql: what `db check` says it is at."),
    ] = None,
) -> None:
    """Create the store or bring it up to date, and its events too.

    Example: id3sql db upgrade --sql > store.sql
    """
    from id3sql.store.revisions import head

    store = common.store()
    if as_sql:
        script = store.upgrade_sql(since)
        common.print(lambda: {"from": since, "revision": head(), "sql": script}, script.rstrip)
        return
    if since is not None:
        raise UsageError("--from goes only with --sql.")
    before = store.upgrade()
    done = {None: "was created", head(): "is up to date"}.get(before, "was upgraded")
    events = [each.name for each in id3sql.schedules.upgrade_events(store)]
    lines = [
        f"The store in {store.database.address} {done}, at revision {head()}.",
        *(f"The event of {name} was made afresh." for name in events),
    ]
    common.print(
        lambda: {"from": before, "revision": head(), "events": events}, lambda: "\n".join(lines)
    )


@command(app)
def check(common: Common) -> None:
    """Exit with code 1 unless the store is there, whole and up to date. It changes nothing.

    Example: id3sql db check
    """
    store = common.store()
    revision = store.check()
    common.print(
        lambda: {"revision": revision},
        lambda: f"The store in {store.database.address} is up to date, at revision {revision}.",
    )
