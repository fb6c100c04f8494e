"""From a URL or an Engine to sessions, with no password in any message."""

from __future__ import annotations

import importlib
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias
from weakref import WeakValueDictionary

from sqlalchemy import URL, Connection, Engine, NullPool, create_engine, make_url
from sqlalchemy.exc import ArgumentError, SQLAlchemyError

from id3sql.engines.base import Dialect
from id3sql.engines.session import Interrupted, Session
from id3sql.engines.tasks import current_task
from id3sql.errors import DatabaseError, Id3sqlError, UsageError, did_you_mean

if TYPE_CHECKING:
    from sqlalchemy.ext.asyncio import AsyncEngine

Connectable: TypeAlias = "str | URL | Engine | AsyncEngine | Database"

# A URL's scheme, and the file of this folder whose DIALECT serves it.
_ENGINE_FILES = {
    "mysql": "mysql",
    "mariadb": "mysql",
    "sqlite": "sqlite",
    "postgresql": "postgresql",
    "postgres": "postgresql",
    "trino": "trino",
}
_URL_EXAMPLES = "such as mysql://user:password@host/database or sqlite:///file.db"
_SHARED: WeakValueDictionary[int, Database] = WeakValueDictionary()


class Database:
    """Opens sessions. It holds no connection between them, so it never needs closing."""

    def __init__(self, target: str | URL | Engine | AsyncEngine) -> None:
        if isinstance(target, str | URL):
            self.url = _parse(target)
            """With all of its options, which the Engine's may lack. It holds the password."""
            self.dialect = _dialect(self.url)
            self.engine = _create_engine(self.url, self.dialect)
            self.dialect.adapt(self.engine)
        else:
            engine = getattr(target, "sync_engine", target)
            if not isinstance(engine, Engine):
                raise UsageError(f"Give a SQLAlchemy Engine or a URL, {_URL_EXAMPLES}.")
            self.engine, self.url = engine, engine.url
            self.dialect = _dialect(engine.url)
        self.has_one_connection = self.dialect.has_one_connection(self.engine)
        self._sharers = 0
        self._turn = threading.RLock()
        self._closing = ExitStack()

    @classmethod
    def of(cls, target: Connectable) -> Database:
        """Tables and stores on one in-memory Engine get one Database, to share its connection."""
        if isinstance(target, Database):
            return target
        database = cls(target)
        if database.has_one_connection:
            return _SHARED.setdefault(id(database.engine), database)
        return database

    def __repr__(self) -> str:
        return f"Database({self.address!r})"

    @property
    def address(self) -> str:
        """The URL without its password or options, which can hold one."""
        url = self.engine.url
        parts = (url.username, None, url.host, url.port, url.database)
        return URL.create(url.get_backend_name(), *parts).render_as_string()

    @cached_property
    def driver_error(self) -> type[Exception]:
        return self.engine.dialect.loaded_dbapi.Error

    @contextmanager
    def session(self, *, create: bool = False, interruptible: bool = True) -> Iterator[Session]:
        """A connection of its own. Only `create` lets connecting make a new database file."""
        if not create:
            self.dialect.check_exists(self.engine.url)
        if not self.has_one_connection:
            with self._new_session(interruptible) as session:
                yield session
            return
        if task := current_task.get():
            task.take_turn(self._turn)
        if not self._sharers:
            self._shared = self._closing.enter_context(self._new_session(interruptible))
        self._sharers += 1
        try:
            yield self._shared
        finally:
            self._sharers -= 1
            if not self._sharers:
                self._closing.close()

    def explain(self, error: BaseException) -> DatabaseError:
        """A driver's error as one that names the cause and the mend."""
        code, message = self.dialect.read_error(getattr(error, "orig", None) or error)
        hint = self.dialect.hints.get(code, "")
        return DatabaseError(f"{message.rstrip('.')}. {hint}".strip(), code)

    @contextmanager
    def _new_session(self, interruptible: bool) -> Iterator[Session]:
        task = current_task.get()
        bridge: Callable[[Callable[[], Any]], Any] = _directly
        if self.engine.dialect.is_async:
            if task is None:
                raise UsageError("An async driver needs the async API: use id3sql.aio.")
            bridge = task.on_loop
        session = Session(self, bridge)
        try:
            if task is not None and interruptible:
                task.sessions.add(session)
                if task.cancelled:
                    raise Interrupted
            self.dialect.prepare(session)
            yield session
        finally:
            if self.has_one_connection:
                session.stopped = False
                with suppress(DatabaseError):
                    self.dialect.release(session)
            session.close()

    def connect(self) -> Connection:
        """For a Session, which prepares it."""
        self.dialect.check_is_free(self.engine)
        try:
            connection = self.engine.connect()
            connection.execution_options(isolation_level="AUTOCOMMIT")
            if not self.has_one_connection:
                # Settings, locks and work tables would outlive a return to the user's pool.
                connection.detach()
        except (SQLAlchemyError, self.driver_error, OSError) as error:
            cause = self.explain(error)
            raise DatabaseError(f"Cannot connect to {self.address}: {cause}", cause.code) from None
        except TypeError as error:
            raise UsageError(f"The URL has an option that its driver lacks: {error}.") from None
        except UnicodeError:
            raise UsageError("The driver cannot send a character in the URL.") from None
        return connection


def _directly(work: Callable[[], Any]) -> Any:
    return work()


def _parse(target: str | URL) -> URL:
    escape = "Write @ in a password as %40, / as %2F and ? as %3F."
    try:
        url = make_url(target, keep_blank_values=True)
    except (ArgumentError, ValueError):
        raise UsageError(
            f"That is not a database URL. Give one {_URL_EXAMPLES}. {escape}"
        ) from None
    # The tail of a password with a bare @ in it would be taken for the host, and shown.
    after_password = [url.host, url.database, *url.query]
    in_option = "password=" in (url.password or "").partition("?")[2]  # such as ssl_key_password
    if in_option or (url.password is not None and any("@" in (p or "") for p in after_password)):
        raise UsageError(f"The database URL has more than one @. {escape}")
    # An empty option is left out, but an empty ssl_ca must not pass for "do not verify".
    empty = [key for key, value in url.query.items() if not value and "ssl" not in key.lower()]
    return url.difference_update_query(empty)


def _dialect(url: URL) -> Dialect:
    scheme = url.get_backend_name()
    if scheme not in _ENGINE_FILES:
        raise UsageError(
            f"id3sql does not run on {scheme!r}. {did_you_mean(scheme, _ENGINE_FILES)}"
        )
    dialect: Dialect = importlib.import_module(f"id3sql.engines.{_ENGINE_FILES[scheme]}").DIALECT
    return dialect


def _create_engine(url: URL, dialect: Dialect) -> Engine:
    driver = url.drivername.partition("+")[2] or dialect.driver
    url = url.set(drivername=f"{dialect.name}+{driver}".rstrip("+"))
    url, own = dialect.engine_arguments(url)
    options = {"poolclass": NullPool, "hide_parameters": True, **own}
    try:
        return create_engine(url, **options)
    except (ImportError, ArgumentError) as error:
        if extra := dialect.extras.get(driver):
            mend = f"Install id3sql with its extra: pip install '.[{extra}]'."
            raise Id3sqlError(f"The driver for {url.drivername} is missing. {mend}") from None
        reason = str(error).splitlines()[0] if isinstance(error, ImportError) else "it is malformed"
        raise UsageError(f"Cannot use the URL: {reason}. Give one {_URL_EXAMPLES}.") from None
    except ValueError:
        raise UsageError("An option in the database URL has a value of the wrong type.") from None
