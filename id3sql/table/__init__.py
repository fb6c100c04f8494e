"""A user's table: its columns, its key and the queries that read it."""

from id3sql.table.table import Table

__all__ = ["Table"]
