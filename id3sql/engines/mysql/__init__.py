"""MySQL and MariaDB."""

from id3sql.engines.backend import Backend
from id3sql.engines.mysql.aggregator import MySQLAggregator
from id3sql.engines.mysql.catalog import MySQLCatalog
from id3sql.engines.mysql.connector import MySQLConnector
from id3sql.engines.mysql.events import MySQLEvents
from id3sql.engines.mysql.loader import MySQLLoader
from id3sql.engines.mysql.publisher import MySQLPublisher, MySQLWorkTables
from id3sql.engines.mysql.session import MySQLSession

BACKEND = Backend(
    connector=MySQLConnector,
    session=MySQLSession,
    catalog=MySQLCatalog,
    aggregator=MySQLAggregator,
    publisher=MySQLPublisher,
    work_tables=MySQLWorkTables,
    loader=MySQLLoader,
    events=MySQLEvents,
)
