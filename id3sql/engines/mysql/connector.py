"""Connecting to MySQL and MariaDB, and what their errors mean."""

import logging
import re
from typing import Any, ClassVar

from sqlalchemy import URL, Engine, create_engine

from id3sql.engines.connector import Connector
from id3sql.engines.mysql.dialect import DIALECT
from id3sql.engines.mysql.tls import negotiate_tls, read_tls_error, take_tls_options
from id3sql.errors import ErrorCode, ErrorKind

PACKET_TOO_LARGE = 1153
CONNECTION_LOST = (2006, 2013)


class MySQLConnector(Connector):
    name = "mysql"
    dialect = DIALECT
    driver = "pymysql"
    extras: ClassVar = {"asyncmy": "asyncmy"}
    hints: ClassVar = {
        1045: "Check the user name and password in the URL, and whether the account needs TLS.",
        1698: "Check the user name and password in the URL.",
        1044: (
            "Check the database's name, and the account's grants on it: reading needs SELECT,"
            " scoring also CREATE TEMPORARY TABLES, and a schedule's event also EVENT."
        ),
        1046: "Name a database at the end of the URL.",
        1049: "Check the database's name at the end of the URL.",
        **dict.fromkeys((1142, 1143), "Ask for that grant, or use an account that has it."),
        PACKET_TOO_LARGE: (
            "Raise the server's max_allowed_packet, or lower --max-leaves or --boost."
        ),
        **dict.fromkeys((1205, 1213), "Another connection held a lock. Run it again."),
        **dict.fromkeys((1290, 1792), "Write to the primary server; models can go to a --store."),
        **dict.fromkeys((1264, 1265, 1366, 1406), "Widen that scores column to match the source."),
        1364: "Give that column of the scores table a default, or allow NULL in it.",
        2003: "Check the host and port in the URL, and that the server runs.",
        **dict.fromkeys(CONNECTION_LOST, "The connection was cut. Run it again."),
        3159: "The server requires TLS. Put ssl-mode=REQUIRED, or a stricter mode, in the URL.",
    }
    error_kinds: ClassVar = {
        ErrorKind.TRANSIENT: (1205, 1213),
        ErrorKind.BAD_KEY: (1048, 1062),
        ErrorKind.NO_TABLE: (1049, 1103, 1146),
        ErrorKind.NO_WORK_TABLE: (
            *(1030, 1044, 1071, 1114, 1117, 1118, 1142),
            *(1163, 1286, 1290, 1787, 1792, 3161, 3750),
        ),
    }

    def _new_engine(self, url: URL, **options: Any) -> Engine:
        url, tls = take_tls_options(url)
        engine = create_engine(url, connect_args={"charset": "utf8mb4", **tls}, **options)
        negotiate_tls(engine)
        return engine

    def _read_error(self, error: BaseException) -> tuple[ErrorCode, str]:
        match error.args:
            case (int(code), str(message), *_):
                message = message or "The connection to the server was lost"
                return read_tls_error(code, message) or (code, message)
        return None, str(error)


# asyncmy logs every warning, and MySQL gives these for the session's settings.
logging.getLogger("asyncmy").addFilter(
    lambda entry: not re.search("'NO_ZERO_DATE',|binlog_format", entry.getMessage())
)
