"""The only reader of users' data: columns, coding and count queries."""

from id3sql.table.table import Table

__all__ = ["Table"]
