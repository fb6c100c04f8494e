"""From a URL or an Engine to connections, and from a driver's errors to clear ones."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from functools import cached_property
from typing import Any, ClassVar

from sqlalchemy import URL, Connection, Engine, NullPool, create_engine
from sqlalchemy.exc import ArgumentError, SQLAlchemyError

from id3sql.errors import DatabaseError, ErrorCode, ErrorKind, Id3sqlError, UsageError
from id3sql.sql.dialect import Dialect

URL_EXAMPLES = "such as mysql://user:password@host/database or sqlite:///file.db"


class Connector(ABC):
    """No message of its own holds a password."""

    name: ClassVar[str]
    dialect: ClassVar[Dialect]
    driver: ClassVar[str]
    """The driver of a URL that names none."""
    extras: ClassVar[Mapping[str, str]] = {}
    """The extra of id3sql that installs each optional driver."""
    hints: ClassVar[Mapping[ErrorCode, str]] = {}
    """The mend for each error that users meet."""
    error_kinds: ClassVar[Mapping[ErrorKind, Collection[ErrorCode]]]
    holds_frame = False
    """Whether the database is the copy of a frame, and so ends with the process."""

    def __init__(self, target: URL | Engine) -> None:
        self.url = target if isinstance(target, URL) else target.url
        """With all of its options, which the Engine's may lack. It holds the password."""
        self.engine = self._create_engine(target) if isinstance(target, URL) else target

    @property
    def address(self) -> str:
        """The URL without its password or options, which can hold one."""
        url = self.engine.url
        parts = (url.username, None, url.host, url.port, url.database)
        return URL.create(url.get_backend_name(), *parts).render_as_string()

    @cached_property
    def driver_error(self) -> type[Exception]:
        return self.engine.dialect.loaded_dbapi.Error

    @property
    def has_one_connection(self) -> bool:
        """Whether the database lives in a single connection, which all work must share."""
        return False

    def exists(self) -> bool:
        """False where connecting would create the database. An error where it could not."""
        return True

    def check_exists(self) -> None:
        """Fail where connecting would create the database."""
        return

    def connect(self) -> Connection:
        """For a Session, which prepares it."""
        try:
            connection = self.engine.connect()
            connection.execution_options(isolation_level="AUTOCOMMIT")
            if not self.has_one_connection:
                # Settings, locks and work tables would outlive a return to the user's pool.
                connection.detach()
        except (SQLAlchemyError, self.driver_error, OSError) as error:
            cause = self.explain(error)
            raise cause.reworded(f"Cannot connect to {self.address}: {cause}") from None
        except TypeError as error:
            raise UsageError(f"The URL has an option that its driver lacks: {error}.") from None
        except UnicodeError:
            raise UsageError("The driver cannot send a character in the URL.") from None
        return connection

    def explain(self, error: BaseException) -> DatabaseError:
        """A driver's error as one that names the cause and the mend."""
        code, message = self._read_error(getattr(error, "orig", None) or error)
        kind = next((kind for kind, codes in self.error_kinds.items() if code in codes), None)
        return DatabaseError(
            f"{message.rstrip('.')}. {self.hints.get(code, '')}".strip(), code, kind
        )

    @abstractmethod
    def _read_error(self, error: BaseException) -> tuple[ErrorCode, str]:
        """The code and message of a driver's error."""

    def _engine_options(self, url: URL) -> dict[str, Any]:
        return {}

    def _new_engine(self, url: URL, **options: Any) -> Engine:
        return create_engine(url, **options | self._engine_options(url))

    def _create_engine(self, url: URL) -> Engine:
        driver = url.drivername.partition("+")[2] or self.driver
        url = url.set(drivername=f"{self.name}+{driver}".rstrip("+"))
        try:
            return self._new_engine(url, poolclass=NullPool, hide_parameters=True)
        except (ImportError, ArgumentError) as error:
            if extra := self.extras.get(driver):
                mend = f"Install id3sql with its extra: pip install '.[{extra}]'."
                raise Id3sqlError(f"The driver for {url.drivername} is missing. {mend}") from None
            reason = (
                str(error).splitlines()[0] if isinstance(error, ImportError) else "it is malformed"
            )
            raise UsageError(f"Cannot use the URL: {reason}. Give one {URL_EXAMPLES}.") from None
        except UsageError:
            raise
        except ValueError:
            raise UsageError(
                "An option in the database URL has a value of the wrong type."
            ) from None
