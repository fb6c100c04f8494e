"""Events on MySQL and MariaDB."""

import itertools
import re
from collections.abc import Collection
from datetime import datetime

from id3sql.engines.base import SCORES_MARK, ErrorCode, TableName
from id3sql.engines.compose import Part, Sql, join, sql
from id3sql.engines.events import Block, Events
from id3sql.engines.mysql import DIALECT, SESSION_SETTINGS
from id3sql.engines.session import Session
from id3sql.errors import DatabaseError

_ACCESS_DENIED = 1044
_INCOMPLETE_ROLLBACK = 1196
_SYSTEM_DISABLED = 1577
_CLOCK_STEP = 900
"""Clocks change by multiples of this many seconds, so waking so often meets any local time."""
_LONGEST_COMMENT = 64


class MySQLEvents(Events):
    error = Sql("@id3sql_error")
    rows_written = Sql("GREATEST(ROW_COUNT(), 0)")

    def __init__(self) -> None:
        self._numbers = itertools.count()

    def variable(self, name: Sql) -> Sql:
        """A declared variable would hide any column of its name, even a quoted one."""
        return sql("@id3sql_{}", name)

    def assign(self, variable: Sql, value: Part) -> Sql:
        return sql("SET {} = ({})", variable, value)

    def branch(self, condition: Sql, then: Block, otherwise: Block = ()) -> Sql:
        rest = sql("ELSE\n{}", _lines(otherwise)) if otherwise else Sql("")
        return sql("IF {} THEN\n{}{}END IF", condition, _lines(then), rest)

    def atomic(self, block: Block) -> Block:
        return [Sql("START TRANSACTION"), *block, Sql("COMMIT")]

    def attempt(self, block: Block, errors: Collection[ErrorCode], fallback: Block) -> Block:
        failed = self.variable(sql("failed{}", next(self._numbers)))
        return [
            self.assign(failed, 0),
            _handling(_codes(errors), [self.assign(failed, 1)], block),
            self.branch(sql("{} = 1", failed), fallback),
        ]

    def retrying(self, block: Block, errors: Collection[ErrorCode], tries: int) -> Block:
        number = next(self._numbers)
        label, tried = sql("again{}", number), self.variable(sql("tried{}", number))
        recover = [
            self.branch(sql("{} >= {}", tried, tries), [Sql("RESIGNAL")]),
            Sql("ROLLBACK"),
        ]
        once = [
            self.assign(tried, sql("{} + 1", tried)),
            _handling(_codes(errors), recover, [*block, sql("LEAVE {}", label)]),
        ]
        return [self.assign(tried, 0), sql("{}: LOOP\n{}END LOOP", label, _lines(once))]

    def guarded(self, block: Block, on_error: Block) -> Sql:
        # Warnings may come before the error itself, and on MariaDB one may come after it.
        read = sql(
            "GET DIAGNOSTICS CONDITION @id3sql_at @id3sql_code = MYSQL_ERRNO, {} = MESSAGE_TEXT",
            self.error,
        )
        step_back = [Sql("SET @id3sql_at = @id3sql_at - 1"), read]
        read_error = [
            Sql("GET DIAGNOSTICS @id3sql_at = NUMBER"),
            read,
            self.branch(sql("@id3sql_code = {}", _INCOMPLETE_ROLLBACK), step_back),
            Sql("ROLLBACK"),
        ]
        return sql("guarded: {}", _handling(Sql("SQLEXCEPTION"), [*read_error, *on_error], block))

    def locked(self, schema: TableName, name: str, block: Block) -> Sql:
        lock = DIALECT.lock_name(schema, name)
        release = sql("DO RELEASE_LOCK({})", lock)
        return self.branch(sql("GET_LOCK({}, 0) = 1", lock), [*block, release])

    @property
    def stop(self) -> Sql:
        return Sql("LEAVE guarded")

    def moment_at(self, seconds: Sql) -> Sql:
        return sql("(TIMESTAMP '1970-01-01 00:00:00' + INTERVAL ({}) SECOND)", seconds)

    def is_scores_table(self, table: TableName) -> Sql:
        return sql(
            "EXISTS (SELECT 1 FROM information_schema.tables"
            " WHERE table_schema = {} AND table_name = {} AND INSTR(table_comment, {}) > 0)",
            DIALECT.text(table[0]) if len(table) > 1 else Sql("DATABASE()"),
            DIALECT.text(table[-1]),
            DIALECT.text(SCORES_MARK),
        )

    def obstacle(self, session: Session) -> str | None:
        if problem := _scheduler_problem(session):
            return problem
        return "this account lacks the EVENT grant" if _statuses(session) is None else None

    def install(
        self, session: Session, name: str, about: str, tick: datetime, every: int, body: Block
    ) -> None:
        beat = every if every % _CLOCK_STEP else _CLOCK_STEP
        # An event keeps the zone that it was made in. Its timing needs one with no daylight
        # saving, and the user's filter needs the one that it has in any other session.
        own_zone = sql("SET time_zone = {}", DIALECT.text(session.value(Sql("SELECT @@time_zone"))))
        settings = [Sql("SET autocommit = 1"), own_zone, *SESSION_SETTINGS]
        statement = sql(
            "{verb} EVENT {name} ON SCHEDULE EVERY {beat} SECOND STARTS {start}"
            " ON COMPLETION PRESERVE ENABLE COMMENT '{about}' DO BEGIN\n{body}END",
            verb=Sql("ALTER" if name in (_statuses(session) or ()) else "CREATE"),
            name=DIALECT.quote(name),
            beat=beat,
            start=self.moment_at(sql("{}", int(tick.timestamp()))),
            about=Sql(re.sub(r"[^\w .:@-]", "?", about, flags=re.ASCII)[:_LONGEST_COMMENT]),
            body=_lines([*settings, *body]),
        )
        session.run(Sql("SET time_zone = '+00:00'"))
        try:
            session.run(statement)
        finally:
            session.tidy(own_zone)

    def disable(self, session: Session, name: str) -> None:
        if name in (_statuses(session) or ()):
            session.run(sql("ALTER EVENT {} DISABLE", DIALECT.quote(name)))

    def drop(self, session: Session, name: str) -> None:
        session.run(sql("DROP EVENT IF EXISTS {}", DIALECT.quote(name)))

    def problem(self, session: Session, name: str) -> str | None:
        if problem := _scheduler_problem(session):
            return problem
        if (statuses := _statuses(session)) is None or statuses.get(name) == "ENABLED":
            return None
        return f"its event is {statuses.get(name, 'gone').lower()}"


def _scheduler_problem(session: Session) -> str | None:
    is_on = session.value(Sql("SELECT @@event_scheduler")) == "ON"
    return None if is_on else "the server's event scheduler is off"


def _statuses(session: Session) -> dict[str, str] | None:
    """The status of each event in the database; None without the grant to see them."""
    try:
        return {row.Name: row.Status for row in session.rows(Sql("SHOW EVENTS"))}
    except DatabaseError as error:
        if error.code in (_ACCESS_DENIED, _SYSTEM_DISABLED):
            return None
        raise


def _handling(conditions: Sql, handler: Block, block: Block) -> Sql:
    return sql(
        "BEGIN\nDECLARE EXIT HANDLER FOR {} BEGIN\n{}END;\n{}END",
        conditions,
        _lines(handler),
        _lines(block),
    )


def _codes(errors: Collection[ErrorCode]) -> Sql:
    return join(sorted(code for code in errors if isinstance(code, int)))


def _lines(block: Block) -> Sql:
    return join((sql("{};\n", statement) for statement in block), "")
