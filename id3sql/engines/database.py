"""A database, from a URL or an Engine: it opens sessions."""

from __future__ import annotations

import re
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, NoReturn, TypeAlias
from weakref import WeakValueDictionary

from sqlalchemy import URL, Engine, make_url
from sqlalchemy.exc import ArgumentError

from id3sql.engines.async_bridge import current_task
from id3sql.engines.backend import backend_named
from id3sql.engines.connector import URL_EXAMPLES
from id3sql.engines.session import Session
from id3sql.errors import UsageError

if TYPE_CHECKING:
    from sqlalchemy.ext.asyncio import AsyncEngine

Connectable: TypeAlias = "str | URL | Engine | AsyncEngine | Database"
_EMPTY_TLS_OPTION = re.compile(r"[?&]([\w-]*ssl[\w-]*)=?(?=&|$)", re.IGNORECASE)
_SHARED: WeakValueDictionary[int, Database] = WeakValueDictionary()


class Database:
    """It holds no connection between sessions, so it never needs closing."""

    categorical: tuple[str, ...] = ()
    """Columns that a frame declares to be categories."""

    def __init__(self, target: str | URL | Engine | AsyncEngine) -> None:
        given = (
            _parse(target)
            if isinstance(target, str | URL)
            else getattr(target, "sync_engine", target)
        )
        if not isinstance(given, URL | Engine):
            raise UsageError(f"Give a SQLAlchemy Engine or a URL, {URL_EXAMPLES}.")
        self.backend = backend_named(
            (given if isinstance(given, URL) else given.url).get_backend_name()
        )
        self.connector = self.backend.connector(given)
        self.engine = self.connector.engine
        self.address = self.connector.address
        self._sharers = 0
        self._turn = threading.RLock()
        self._closing = ExitStack()

    @classmethod
    def of(cls, target: Connectable) -> Database:
        """Tables and stores on one in-memory Engine get one Database, to share its connection."""
        if isinstance(target, Database):
            return target
        database = cls(target)
        if database.connector.has_one_connection:
            return _SHARED.setdefault(id(database.engine), database)
        return database

    def __repr__(self) -> str:
        return f"Database({self.address!r})"

    def __reduce__(self) -> NoReturn:
        raise UsageError(
            "A Table or a Store cannot be pickled. Pass its URL or frame, and make another there."
        )

    @contextmanager
    def session(self, *, create: bool = False, interruptible: bool = True) -> Iterator[Session]:
        """A connection of its own. Only `create` lets connecting make a new database file."""
        if not create:
            self.connector.check_exists()
        opening = self.backend.session.open(self.connector, interruptible=interruptible)
        if not self.connector.has_one_connection:
            with opening as session:
                yield session
            return
        if task := current_task.get():
            task.take_turn(self._turn)
        if not self._sharers:
            self._shared = self._closing.enter_context(opening)
        self._sharers += 1
        try:
            yield self._shared
        finally:
            self._sharers -= 1
            if not self._sharers:
                self._closing.close()


def _parse(target: str | URL) -> URL:
    escape = "Write @ in a password as %40, / as %2F and ? as %3F."
    try:
        url = make_url(target)
    except (ArgumentError, ValueError):
        raise UsageError(f"That is not a database URL. Give one {URL_EXAMPLES}. {escape}") from None
    # The tail of a password with a bare @ in it would be taken for the host, and shown.
    after_password = [url.host, url.database, *url.query]
    in_option = "password=" in (url.password or "").partition("?")[2]  # such as ssl_key_password
    if in_option or (url.password is not None and any("@" in (p or "") for p in after_password)):
        raise UsageError(f"The database URL has more than one @. {escape}")
    # An empty option is left out, but an empty ssl_ca must not pass for "do not verify".
    empty = [key for key, value in url.query.items() if not value and "ssl" not in key.lower()]
    dropped = _EMPTY_TLS_OPTION.findall(target) if isinstance(target, str) else []
    return url.difference_update_query(empty).update_query_pairs(
        [(key, "") for key in dropped], append=True
    )
