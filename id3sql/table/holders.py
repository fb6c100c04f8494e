"""What the two counting paths share: a connection's rows, each at a node."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from id3sql.engines.base import CountsForm
from id3sql.engines.compose import Sql, sql
from id3sql.learn.counter import Split
from id3sql.sql.coding import Coding
from id3sql.table.packing import LABEL, NODE, Groups, code_name, read_groups
from id3sql.table.reader import Partition
from id3sql.tree import Feature

KEYS_A_STATEMENT = 100


@dataclass(frozen=True, slots=True)
class RowCoding:
    """How a source row becomes small integers."""

    features: Sequence[Feature]
    codings: Sequence[Coding]
    target: Coding
    fold: Sql | None

    @property
    def named(self) -> dict[Sql, Coding]:
        return {LABEL: self.target} | {code_name(at): each for at, each in enumerate(self.codings)}


class Holder(ABC):
    """Holds the rows of one partition."""

    def __init__(self, partition: Partition, coding: RowCoding) -> None:
        self.session = partition.session
        self.dialect = partition.session.dialect
        self.partition = partition
        self.coding = coding

    @abstractmethod
    def restart(self, without_fold: int | None) -> None:
        """Put all rows back at the root, but for one fold's."""

    @abstractmethod
    def move(self, splits: Sequence[Split]) -> None:
        """As `Counter.move`."""

    @abstractmethod
    def count(self, keys: Sequence[Sql], nodes: range, rows: int) -> list[Groups]:
        """Group the rows at these nodes, of which there are about `rows`, by each key."""

    def count_together(self, rows: Sql, keys: Sequence[Sql]) -> list[Groups]:
        """Group a SELECT's rows by each key, with as few scans as can be."""
        groups: list[Groups] = []
        for first in range(0, len(keys), KEYS_A_STATEMENT):
            some = keys[first : first + KEYS_A_STATEMENT]
            groups += self.fetch(partial(self.dialect.grouped_counts, rows, some), len(some))
        return groups

    def fetch(self, query: Callable[[CountsForm], Sql], keys: int) -> list[Groups]:
        groups = read_groups(self.session.rows(query("list")), keys)
        if groups is None:
            groups = read_groups(self.session.rows(query("rows")), keys)
        assert groups is not None
        return groups


def at_nodes(nodes: range) -> Sql:
    if len(nodes) == 1:
        return sql("{} = {}", NODE, nodes.start)
    return sql("{} BETWEEN {} AND {}", NODE, nodes.start, nodes.stop - 1)
