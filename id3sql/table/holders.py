"""What the two counting paths share: a connection's rows, each at a node."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from id3sql.engines.base import CountsForm
from id3sql.engines.compose import Sql, sql
from id3sql.sql.coding import Coding
from id3sql.table.packing import LABEL, Groups, code_name, read_groups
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


@dataclass(frozen=True, slots=True)
class Wanted:
    """The rows to count."""

    nodes: range
    route: Sql
    """A row's node, or FINISHED if that is not among `nodes`."""
    without_fold: int | None
    rows: int
    """About how many each holder has."""

    def in_folds(self, fold: Sql | None) -> list[Sql]:
        """Any condition that leaves a fold's rows out."""
        if fold is None or self.without_fold is None:
            return []
        return [sql("{} <> {}", fold, self.without_fold)]


class Holder(ABC):
    """Holds the rows of one partition."""

    def __init__(self, partition: Partition, coding: RowCoding) -> None:
        self.session = partition.session
        self.dialect = partition.session.dialect
        self.partition = partition
        self.coding = coding

    @abstractmethod
    def count(self, wanted: Wanted, keys: Sequence[Sql]) -> list[Groups]:
        """Group the wanted rows by each key, which is made of NODE and the coding's names."""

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
