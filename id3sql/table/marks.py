"""The comment by which a scores table is known, and told from its copies."""

import re

from id3sql.engines.backend import catalog_of
from id3sql.engines.session import Session
from id3sql.sql.schema import TableName

_SIGN = "id3sql scores"
_COMMENT = re.compile(rf"{_SIGN}(?: ([0-9a-f]{{32}}))?")


def scores_comment(mark: str) -> str:
    return f"{_SIGN} {mark}".rstrip()


def scores_mark(session: Session, table: TableName) -> str | None:
    """None for a table that id3sql did not create. Empty for one of format 1."""
    found = _COMMENT.search(catalog_of(session).table_comment(table))
    return found and (found[1] or "")
