"""A run's steps in MySQL's procedural SQL, which needs no Python to run them."""

import itertools
from collections.abc import Sequence

from id3sql.engines.events import Event
from id3sql.engines.mysql.connector import MySQLConnector
from id3sql.engines.mysql.dialect import DIALECT
from id3sql.engines.mysql.session import IS_READ_ONLY, LOGS_STATEMENTS, READ_COMMITTED, SETTINGS
from id3sql.engines.steps import (
    Action,
    Atomic,
    Attempt,
    Call,
    Check,
    DynamicStatement,
    If,
    Statement,
    Steps,
    committed_with,
)
from id3sql.errors import ErrorKind
from id3sql.sql.compose import NULL, Part, Sql, join, sql
from id3sql.sql.schema import TableName

# A declared variable would hide any column of its name, even a quoted one.
VERSION, RUN_ID, LAST_ROWS, CLOCK, WRITTEN, WARNINGS, _REASON = (
    Sql(f"@id3sql_{name}")
    for name in ("version", "run", "last_rows", "clock", "written", "warnings", "reason")
)
WATERMARK = [Sql(f"@id3sql_{name}") for name in ("since", "full_pass_at", "drift")]
_INCOMPLETE_ROLLBACK = (1196, 1751, 1752)

Block = Sequence[Sql]


class EventBody:
    def __init__(self, event: Event, set_zone: Sql, is_at_home: Sql) -> None:
        self._event = event
        self._set_zone = set_zone
        self._is_at_home = is_at_home
        self._move_on = [_assign(CLOCK, DIALECT.seconds(DIALECT.now)), event.set_due]
        self._numbers = itertools.count()

    def statements(self) -> Block:
        """A copy in another database only logs that it is one, in its own store, under its lock."""
        event = self._event
        is_copy = f"The event was made for another database, and copied to this one. {event.mend}"
        at_home = self._tick(event.lock_schema, self._publishing())
        elsewhere = self._tick((), self._ending(Action.FAIL, DIALECT.text(is_copy)))
        return [
            Sql("SET autocommit = 1"),
            self._set_zone,
            SETTINGS,
            _branch(sql("NOT {}", LOGS_STATEMENTS), [READ_COMMITTED]),
            # An administrator's event would go on writing to a primary that became a replica.
            _branch(
                sql("NOT {}", IS_READ_ONLY), [_branch(self._is_at_home, [at_home], [elsewhere])]
            ),
        ]

    def _tick(self, lock_schema: TableName, work: Block) -> Sql:
        """One that finds the lock taken, or cannot even log, stays due and shows as overdue."""
        event, lock = self._event, DIALECT.lock_name(lock_schema, self._event.lock)
        logged = [
            _assign(VERSION, event.version),
            *_atomic(event.log_start),
            _assign(RUN_ID, event.run_id),
            *work,
        ]
        on_error = [*_read_error(), Sql("ROLLBACK"), event.log_failure(Action.FAIL, _REASON)]
        run = [
            sql("guarded: {}", _handling(Sql("SQLEXCEPTION"), on_error, logged)),
            _branch(sql("{} IS NOT NULL", RUN_ID), self._move_on),
        ]
        locked = [_branch(event.is_due, run), sql("DO RELEASE_LOCK({})", lock)]
        return _branch(sql("GET_LOCK({}, 0) = 1", lock), locked)

    def _publishing(self) -> Block:
        event, reset = self._event, [_assign(WRITTEN, 0), _assign(WARNINGS, NULL)]
        with_scores = [*map(Statement, [*event.log_success, *self._move_on])]
        block = self._ending(
            Action.FAIL, DIALECT.text(f"The event lacks the live version. {event.mend}")
        )
        for number, steps in event.steps.items():
            attempt = [*reset, *self._translated(committed_with(steps, with_scores))]
            block = [_branch(sql("{} = {}", VERSION, number), self._retrying(attempt), block)]
        read = zip(WATERMARK, event.watermark, strict=False)
        numbers = (_assign(name, sql("CAST(({}) AS SIGNED)", query)) for name, query in read)
        return [_assign(LAST_ROWS, event.last_rows), *numbers, *block]

    def _translated(self, steps: Steps) -> Block:
        count = [_assign(WRITTEN, sql("{} + GREATEST(ROW_COUNT(), 0)", WRITTEN))]
        block: list[Sql] = []
        for step in steps:
            match step:
                case Statement(statement, writes_scores):
                    block += [statement, *count * writes_scores]
                case DynamicStatement(start, query, end, writes_scores):
                    parts = DIALECT.text(start), sql("({})", query), DIALECT.text(end)
                    block += [
                        _assign(Sql("@id3sql_statement"), DIALECT.concat(parts)),
                        Sql("PREPARE id3sql_statement FROM @id3sql_statement"),
                        Sql("EXECUTE id3sql_statement"),
                        *count * writes_scores,
                        Sql("DEALLOCATE PREPARE id3sql_statement"),
                    ]
                case If(condition, then, otherwise):
                    block.append(_branch(condition, *map(self._translated, (then, otherwise))))
                case Attempt(first, kind, fallback):
                    failed = sql("@id3sql_failed{}", next(self._numbers))
                    block += [
                        _assign(failed, 0),
                        _handling(_codes(kind), [_assign(failed, 1)], self._translated(first)),
                        _branch(sql("{} = 1", failed), self._translated(fallback)),
                    ]
                case Check(query, action):
                    warning = sql("CONCAT_WS({}, {}, {})", DIALECT.text("\n"), WARNINGS, _REASON)
                    act = (
                        [_assign(WARNINGS, warning)]
                        if action is Action.WARN
                        else self._ending(action, _REASON)
                    )
                    block += [_assign(_REASON, query), _branch(sql("{} IS NOT NULL", _REASON), act)]
                case Atomic(inner):
                    block += _atomic(self._translated(inner))
                case Call():
                    raise TypeError("An event cannot call Python.")
        return block

    def _retrying(self, block: Block) -> Block:
        """Roll back and start again after a transient error, but for the last time."""
        number = next(self._numbers)
        label, tried = sql("again{}", number), sql("@id3sql_tried{}", number)
        recover = [
            _branch(sql("{} >= {}", tried, self._event.tries), [Sql("RESIGNAL")]),
            Sql("ROLLBACK"),
        ]
        once = [
            _assign(tried, sql("{} + 1", tried)),
            _handling(_codes(ErrorKind.TRANSIENT), recover, [*block, sql("LEAVE {}", label)]),
        ]
        return [_assign(tried, 0), sql("{}: LOOP\n{}END LOOP", label, lines(once))]

    def _ending(self, action: Action, reason: Sql) -> Block:
        return [self._event.log_failure(action, reason), Sql("LEAVE guarded")]


def _read_error() -> Block:
    """Warnings may come before the error itself, and those of its rollback come after it."""
    read = sql(
        "GET DIAGNOSTICS CONDITION @id3sql_at @id3sql_code = MYSQL_ERRNO, {} = MESSAGE_TEXT",
        _REASON,
    )
    step_back = sql(
        "WHILE @id3sql_at > 1 AND @id3sql_code IN ({}) DO\n{}END WHILE",
        join(_INCOMPLETE_ROLLBACK),
        lines([Sql("SET @id3sql_at = @id3sql_at - 1"), read]),
    )
    return [Sql("GET DIAGNOSTICS @id3sql_at = NUMBER"), read, step_back]


def _codes(kind: ErrorKind) -> Sql:
    return join(MySQLConnector.error_kinds[kind])


def _assign(variable: Sql, value: Part) -> Sql:
    return sql("SET {} = ({})", variable, value)


def _branch(condition: Sql, then: Block, otherwise: Block = ()) -> Sql:
    rest = sql("ELSE\n{}", lines(otherwise)) if otherwise else Sql("")
    return sql("IF {} THEN\n{}{}END IF", condition, lines(then), rest)


def _atomic(block: Block) -> Block:
    return [Sql("START TRANSACTION"), *block, Sql("COMMIT")]


def _handling(conditions: Sql, handler: Block, block: Block) -> Sql:
    return sql(
        "BEGIN\nDECLARE EXIT HANDLER FOR {} BEGIN\n{}END;\n{}END",
        conditions,
        lines(handler),
        lines(block),
    )


def lines(block: Block) -> Sql:
    return join((sql("{};\n", statement) for statement in block), "")
