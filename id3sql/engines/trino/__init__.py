"""Trino."""

from id3sql.engines.backend import Backend
from id3sql.engines.trino.aggregator import TrinoAggregator
from id3sql.engines.trino.catalog import TrinoCatalog
from id3sql.engines.trino.publisher import TrinoPublisher, TrinoWorkTables
from id3sql.engines.trino.session import TrinoConnector, TrinoSession

BACKEND = Backend(
    connector=TrinoConnector,
    session=TrinoSession,
    catalog=TrinoCatalog,
    aggregator=TrinoAggregator,
    publisher=TrinoPublisher,
    work_tables=TrinoWorkTables,
)
