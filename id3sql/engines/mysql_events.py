"""Events on MySQL and MariaDB."""

import itertools
import re
from collections.abc import Collection, Sequence
from typing import Any

from id3sql.engines import mysql_sessions
from id3sql.engines.base import ErrorCode
from id3sql.engines.compose import Part, Sql, join, sql
from id3sql.engines.events import Block, Definition, Event, Events
from id3sql.engines.mysql import DIALECT
from id3sql.engines.session import Session
from id3sql.engines.writing import TableName
from id3sql.errors import DatabaseError

_ACCESS_DENIED = 1044
_NEEDS_PRIVILEGE = 1227
_INCOMPLETE_ROLLBACK = (1196, 1751, 1752)
_SYSTEM_DISABLED = 1577
_CLOCK_STEP = 900
"""Clocks change by multiples of this many seconds, so waking so often meets any local time."""
_LONGEST_COMMENT = 64
_DEFINITION = Sql("CONVERT(CONCAT_WS(' ', column_type, collation_name) USING utf8mb4)")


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

    def add_line(self, variable: Sql, line: Sql) -> Sql:
        return self.assign(
            variable, sql("CONCAT_WS({}, {}, {})", DIALECT.text("\n"), variable, line)
        )

    def dynamic(self, parts: Sequence[Sql], then: Block) -> Block:
        return [
            self.assign(Sql("@id3sql_statement"), DIALECT.concat(parts)),
            Sql("PREPARE id3sql_statement FROM @id3sql_statement"),
            Sql("EXECUTE id3sql_statement"),
            *then,
            Sql("DEALLOCATE PREPARE id3sql_statement"),
        ]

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
        # Warnings may come before the error itself, and those of its rollback come after it.
        read = sql(
            "GET DIAGNOSTICS CONDITION @id3sql_at @id3sql_code = MYSQL_ERRNO, {} = MESSAGE_TEXT",
            self.error,
        )
        step_back = [Sql("SET @id3sql_at = @id3sql_at - 1"), read]
        read_error = [
            Sql("GET DIAGNOSTICS @id3sql_at = NUMBER"),
            read,
            sql(
                "WHILE @id3sql_at > 1 AND @id3sql_code IN ({}) DO\n{}END WHILE",
                join(_INCOMPLETE_ROLLBACK),
                _lines(step_back),
            ),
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

    def is_in(self, session: Session) -> Sql:
        name = Sql("LOWER(DATABASE())" if session.server.ignores_case else "DATABASE()")
        return sql("HEX({}) = {}", name, DIALECT.text(session.value(sql("SELECT HEX({})", name))))

    def is_scores_table(self, table: TableName, comment: str) -> Sql:
        # No further mark may follow, as that of format 1 is empty.
        is_marked = sql("table_comment REGEXP {}", DIALECT.text(f"{comment}(?! [0-9a-f]{{32}})"))
        return sql(
            "({}) AND NOT ({})",
            DIALECT.about_table(is_marked, table),
            DIALECT.lacks_transactions(table),
        )

    def definitions(
        self, session: Session, schemas: Collection[str], tables: Collection[str]
    ) -> list[Definition]:
        query = sql(
            "SELECT table_schema, table_name, column_name, {} FROM information_schema.columns"
            " WHERE table_schema IN ({}) AND table_name IN ({})",
            _DEFINITION,
            join([Sql("DATABASE()"), *map(DIALECT.text, schemas)]),
            join(map(DIALECT.text, tables)),
        )
        return [
            Definition(*row)
            for row in sorted(map(tuple, mysql_sessions.catalog_rows(session, query)))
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

    def obstacle(self, session: Session) -> str | None:
        if problem := _scheduler_problem(session):
            return problem
        return "this account lacks the EVENT grant" if _events(session) is None else None

    def install(self, session: Session, event: Event, *, keep_account: bool = False) -> None:
        # An event keeps the zone that it was made in. Its timing needs one with no daylight
        # saving, and the user's filter needs the one that it has in any other session.
        own_zone = sql("SET time_zone = {}", DIALECT.text(session.value(Sql("SELECT @@time_zone"))))
        body = [
            Sql("SET autocommit = 1"),
            own_zone,
            mysql_sessions.SETTINGS,
            self.branch(
                sql("NOT {}", mysql_sessions.LOGS_STATEMENTS), [mysql_sessions.READ_COMMITTED]
            ),
            # An administrator's event would go on writing to a primary that became a replica.
            self.branch(sql("NOT {}", mysql_sessions.IS_READ_ONLY), event.body),
        ]
        rest = sql(
            "EVENT {name} ON SCHEDULE EVERY {beat} SECOND STARTS {start}"
            " ON COMPLETION PRESERVE ENABLE COMMENT '{about}' DO BEGIN\n{body}END",
            name=DIALECT.quote(event.name),
            beat=event.every if event.every % _CLOCK_STEP else _CLOCK_STEP,
            start=self.moment_at(sql("{}", int(event.tick.timestamp()))),
            about=Sql(re.sub(r"[^\w .:@-]", "?", event.about, flags=re.ASCII)[:_LONGEST_COMMENT]),
            body=_lines(body),
        )
        existing = (_events(session) or {}).get(event.name)
        verb = Sql("CREATE" if existing is None else "ALTER")
        session.run(Sql("SET time_zone = '+00:00'"))
        try:
            if not (existing and keep_account and _alter_as_definer(session, existing, rest)):
                _change(session, sql("{} {}", verb, rest))
        finally:
            session.tidy(own_zone)

    def check_can_change(self, session: Session, name: str) -> None:
        existing = {row.Name: row for row in session.rows(Sql("SHOW EVENTS"))}.get(name)
        no_change = sql("EVENT {} ON COMPLETION PRESERVE", DIALECT.quote(name))
        if existing and not _alter_as_definer(session, existing, no_change):
            _change(session, sql("ALTER {}", no_change))

    def disable(self, session: Session, name: str) -> None:
        if name in (_events(session) or ()):
            _change(session, sql("ALTER EVENT {} DISABLE", DIALECT.quote(name)))

    def drop(self, session: Session, name: str) -> None:
        _change(session, sql("DROP EVENT IF EXISTS {}", DIALECT.quote(name)))

    def problem(self, session: Session, name: str) -> str | None:
        if problem := _scheduler_problem(session):
            return problem
        if (events := _events(session)) is None:
            return None
        status = events[name].Status if name in events else "gone"
        return None if status == "ENABLED" else f"its event is {status.lower()}"


def _change(session: Session, statement: Sql) -> None:
    try:
        session.run(statement)
    except DatabaseError as error:
        if error.code != _NEEDS_PRIVILEGE:
            raise
        raise DatabaseError(
            "The schedule's event belongs to an account with SYSTEM_USER, such as root, and only"
            " such an account may change it. Run this as one; or, to hand the schedule over,"
            " remove it as one and add it again from this account.",
            error.code,
        ) from None


def _alter_as_definer(session: Session, event: Any, rest: Sql) -> bool:
    """A plain ALTER makes this account the definer. False without the right to name another."""
    user, _, host = event.Definer.rpartition("@")
    definer = (
        sql("{}@{}", DIALECT.quote(user), DIALECT.quote(host)) if host else DIALECT.quote(user)
    )
    try:
        session.run(sql("ALTER DEFINER = {} {}", definer, rest))
    except DatabaseError as error:
        if error.code != _NEEDS_PRIVILEGE:
            raise
        return False
    return True


def _scheduler_problem(session: Session) -> str | None:
    is_on = session.value(Sql("SELECT @@event_scheduler")) == "ON"
    return None if is_on else "the server's event scheduler is off"


def _events(session: Session) -> dict[str, Any] | None:
    """The row of each event in the database; None without the grant to see them."""
    try:
        return {row.Name: row for row in session.rows(Sql("SHOW EVENTS"))}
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
