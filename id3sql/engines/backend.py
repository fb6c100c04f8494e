"""The parts that an engine supplies, and how the rest of id3sql gets at them."""

import importlib
from dataclasses import dataclass
from functools import cache

from id3sql.engines.aggregator import Aggregator
from id3sql.engines.catalog import Catalog
from id3sql.engines.connector import Connector
from id3sql.engines.events import Events
from id3sql.engines.loader import Loader
from id3sql.engines.publisher import Publisher
from id3sql.engines.session import Session
from id3sql.engines.work_tables import WorkTables
from id3sql.errors import UsageError, did_you_mean

# A URL's scheme, and the package of this folder whose BACKEND serves it.
_PACKAGES = {
    "mysql": "mysql",
    "mariadb": "mysql",
    "sqlite": "sqlite",
    "postgresql": "postgresql",
    "postgres": "postgresql",
    "trino": "trino",
}


@dataclass(frozen=True, kw_only=True)
class Backend:
    connector: type[Connector]
    session: type[Session]
    catalog: type[Catalog]
    aggregator: type[Aggregator]
    publisher: type[Publisher]
    work_tables: type[WorkTables] = WorkTables
    loader: type[Loader] | None = None
    events: type[Events] | None = None


@cache
def backend_named(scheme: str) -> Backend:
    if scheme not in _PACKAGES:
        raise UsageError(f"id3sql does not run on {scheme!r}. {did_you_mean(scheme, _PACKAGES)}")
    backend: Backend = importlib.import_module(f"id3sql.engines.{_PACKAGES[scheme]}").BACKEND
    return backend


def backend_of(session: Session) -> Backend:
    return backend_named(session.connector.name)


def catalog_of(session: Session) -> Catalog:
    return backend_of(session).catalog(session)
