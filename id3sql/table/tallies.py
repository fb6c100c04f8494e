"""Counting some rows by the values of several columns, in one scan."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from id3sql.engines.base import Dialect
from id3sql.engines.compose import Sql, sql
from id3sql.table.reader import Partition, Reader
from id3sql.table.selection import Candidate
from id3sql.tree import Kind

SHORT_TEXT_BYTES = 100
"""Longer text comes back cut, though still longer than this."""

Tally = Counter[Any]
"""Rows by value, as the driver gives it, with text as bytes."""

_Groups = Iterable[tuple[int, Any, int]]


def tallies(
    reader: Reader,
    candidates: Sequence[Candidate],
    among: Callable[[Partition], Sql],
    limit: int | None = None,
) -> list[Tally]:
    """Each column's values, NULL aside, among the rows that meet a condition."""
    dialect = reader.source.dialect
    outputs = {sql("v{}", at): _shortened(dialect, each) for at, each in enumerate(candidates)}
    as_lists = dialect.lists_fractions and all(each.has_number_bins for each in candidates)

    def fetch(partition: Partition) -> _Groups:
        named = [sql("{1} AS {0}", *each) for each in outputs.items()]
        rows, session = partition.source.select(named, among(partition)), partition.session
        if as_lists:
            listed = _unlisted(session.rows(dialect.grouped_counts(rows, [*outputs], "list")))
            if listed is not None:
                return listed
        query = dialect.grouped_counts(rows, [*outputs], "text")
        return session.rows(sql("{} LIMIT {}", query, limit) if limit else query)

    found: list[Tally] = [Counter() for _ in candidates]
    is_text = [each.kind is Kind.TEXT for each in candidates]
    for groups in reader.on_each(fetch):
        for tag, value, rows in groups:
            if value is not None:
                value = value.encode() if is_text[tag] and isinstance(value, str) else value
                found[tag][value] = found[tag].get(value, 0) + rows
    return found


def _shortened(dialect: Dialect, candidate: Candidate) -> Sql:
    if candidate.kind is not Kind.TEXT:
        return candidate.column.exact
    return dialect.text_start(candidate.column.exact, SHORT_TEXT_BYTES + 1)


def _unlisted(result: Sequence[Any]) -> _Groups | None:
    """None if the server cut a list short. A list lacks the group of NULL."""
    groups: list[tuple[int, Any, int]] = []
    for tag, listing, pairs in result:
        text = listing.decode() if isinstance(listing, bytes) else listing
        numbers = text.split(",") if text else []
        if len(numbers) not in (2 * pairs, 2 * pairs - 2) or "" in numbers[-1:]:
            return None
        groups += zip([tag] * pairs, numbers[::2], map(int, numbers[1::2]), strict=False)
    return groups
