"""Installing and watching events on MySQL and MariaDB."""

import itertools
import re
from collections.abc import Collection, Sequence
from typing import Any

from id3sql.engines.events import Definition, Event, Events
from id3sql.engines.mysql.catalog import MySQLCatalog
from id3sql.engines.mysql.dialect import DIALECT
from id3sql.engines.mysql.event_body import (
    CLOCK,
    LAST_ROWS,
    RUN_ID,
    VERSION,
    WARNINGS,
    WATERMARK,
    WRITTEN,
    EventBody,
    lines,
)
from id3sql.engines.mysql.session import NEEDS_PRIVILEGE
from id3sql.errors import DatabaseError
from id3sql.sql.compose import Sql, join, sql
from id3sql.sql.schema import TableName

_ACCESS_DENIED = 1044
_SYSTEM_DISABLED = 1577
_CLOCK_STEP = 900
"""Clocks change by multiples of this many seconds, so waking so often meets any local time."""
_LONGEST_COMMENT = 64
_DEFINITION = Sql("CONVERT(CONCAT_WS(' ', column_type, collation_name) USING utf8mb4)")


class MySQLEvents(Events):
    version, run_id, last_rows = VERSION, RUN_ID, LAST_ROWS
    clock, written, warnings = CLOCK, WRITTEN, WARNINGS
    watermark = WATERMARK

    def is_scores_table(self, table: TableName, comment: str) -> Sql:
        # No further mark may follow, as that of format 1 is empty.
        is_marked = sql("table_comment REGEXP {}", DIALECT.text(f"{comment}(?! [0-9a-f]{{32}})"))
        return sql(
            "({}) AND NOT ({})",
            DIALECT.about_table(is_marked, table),
            DIALECT.lacks_transactions(table),
        )

    def definitions(self, schemas: Collection[str], tables: Collection[str]) -> list[Definition]:
        query = sql(
            "SELECT table_schema, table_name, column_name, {} FROM information_schema.columns"
            " WHERE table_schema IN ({}) AND table_name IN ({})",
            _DEFINITION,
            join([Sql("DATABASE()"), *map(DIALECT.text, schemas)]),
            join(map(DIALECT.text, tables)),
        )
        return [
            Definition(*row) for row in sorted(map(tuple, MySQLCatalog(self.session).rows(query)))
        ]

    def changes(self, definitions: Sequence[Definition], mend: str) -> list[Sql]:
        text, exact, queries = DIALECT.text, DIALECT.as_text, []
        for (schema, table), columns in itertools.groupby(
            definitions, lambda d: (d.schema, d.table)
        ):
            built = (
                sql(
                    "SELECT {} AS name, {} AS definition, {} AS words",
                    exact(text(each.column)),
                    exact(text(each.text)),
                    text(
                        f"The column {each.column!r} of {table!r} was {each.text[:200]} and is now "
                    ),
                )
                for each in columns
            )
            queries.append(
                sql(
                    "SELECT CONCAT(words, COALESCE(LEFT(now.definition, 200), 'gone'), {mend})"
                    " FROM ({built}) AS built LEFT JOIN (SELECT {name} AS name, {definition} AS"
                    " definition FROM information_schema.columns WHERE table_schema = {schema}"
                    " AND table_name = {table}) AS now ON now.name = built.name"
                    " WHERE NOT ({is_now} <=> built.definition) LIMIT 1",
                    mend=text(f". {mend}"),
                    built=join(built, " UNION ALL "),
                    name=exact(Sql("column_name")),
                    definition=_DEFINITION,
                    schema=text(schema),
                    table=text(table),
                    is_now=exact(Sql("now.definition")),
                )
            )
        return queries

    def obstacle(self) -> str | None:
        if problem := self._scheduler_problem():
            return problem
        return "this account lacks the EVENT grant" if self._events() is None else None

    def install(self, event: Event, *, keep_account: bool = False) -> None:
        # An event keeps the zone that it was made in. Its timing needs one with no daylight
        # saving, and the user's filter needs the one that it has in any other session.
        own_zone = sql(
            "SET time_zone = {}", DIALECT.text(self.session.value(Sql("SELECT @@time_zone")))
        )
        body = EventBody(event, own_zone, self._is_at_home()).statements()
        rest = sql(
            "EVENT {name} ON SCHEDULE EVERY {beat} SECOND STARTS {start}"
            " ON COMPLETION PRESERVE ENABLE COMMENT '{about}' DO BEGIN\n{body}END",
            name=DIALECT.quote(event.name),
            beat=event.every if event.every % _CLOCK_STEP else _CLOCK_STEP,
            start=DIALECT.moment_at(sql("{}", int(event.tick.timestamp()))),
            about=Sql(re.sub(r"[^\w .:@-]", "?", event.about, flags=re.ASCII)[:_LONGEST_COMMENT]),
            body=lines(body),
        )
        existing = (self._events() or {}).get(event.name)
        verb = Sql("CREATE" if existing is None else "ALTER")
        self.session.run(Sql("SET time_zone = '+00:00'"))
        try:
            if not (existing and keep_account and self._alter_as_definer(existing, rest)):
                self._change(sql("{} {}", verb, rest))
        finally:
            self.session.tidy(own_zone)

    def check_can_change(self, name: str) -> None:
        existing = {row.Name: row for row in self.session.rows(Sql("SHOW EVENTS"))}.get(name)
        no_change = sql("EVENT {} ON COMPLETION PRESERVE", DIALECT.quote(name))
        if existing and not self._alter_as_definer(existing, no_change):
            self._change(sql("ALTER {}", no_change))

    def disable(self, name: str) -> None:
        if name in (self._events() or ()):
            self._change(sql("ALTER EVENT {} DISABLE", DIALECT.quote(name)))

    def drop(self, name: str) -> None:
        self._change(sql("DROP EVENT IF EXISTS {}", DIALECT.quote(name)))

    def problem(self, name: str) -> str | None:
        if problem := self._scheduler_problem():
            return problem
        if (events := self._events()) is None:
            return None
        status = events[name].Status if name in events else "gone"
        return None if status == "ENABLED" else f"its event is {status.lower()}"

    def _is_at_home(self) -> Sql:
        """Whether the event is in this session's database, and not a copy in another."""
        name = Sql("LOWER(DATABASE())" if self.session.ignores_case else "DATABASE()")
        return sql(
            "HEX({}) = {}", name, DIALECT.text(self.session.value(sql("SELECT HEX({})", name)))
        )

    def _change(self, statement: Sql) -> None:
        try:
            self.session.run(statement)
        except DatabaseError as error:
            if error.code != NEEDS_PRIVILEGE:
                raise
            raise DatabaseError(
                "The schedule's event belongs to an account with SYSTEM_USER, such as root, and"
                " only such an account may change it. Run this as one; or, to hand the schedule"
                " over, remove it as one and add it again from this account.",
                error.code,
            ) from None

    def _alter_as_definer(self, event: Any, rest: Sql) -> bool:
        """A plain ALTER makes this account the definer. False without the right to name another."""
        user, _, host = event.Definer.rpartition("@")
        definer = (
            sql("{}@{}", DIALECT.quote(user), DIALECT.quote(host)) if host else DIALECT.quote(user)
        )
        try:
            self.session.run(sql("ALTER DEFINER = {} {}", definer, rest))
        except DatabaseError as error:
            if error.code != NEEDS_PRIVILEGE:
                raise
            return False
        return True

    def _scheduler_problem(self) -> str | None:
        is_on = self.session.value(Sql("SELECT @@event_scheduler")) == "ON"
        return None if is_on else "the server's event scheduler is off"

    def _events(self) -> dict[str, Any] | None:
        """The row of each event in the database; None without the grant to see them."""
        try:
            return {row.Name: row for row in self.session.rows(Sql("SHOW EVENTS"))}
        except DatabaseError as error:
            if error.code in (_ACCESS_DENIED, _SYSTEM_DISABLED):
                return None
            raise
