"""What the two counting paths share: each holds one connection's rows, and groups them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

from id3sql.engines.compose import Sql, sql
from id3sql.engines.counting import CountsForm
from id3sql.table.reader import Partition
from id3sql.table.unpacking import Groups, read_groups

KEYS_A_STATEMENT = 100


@dataclass(frozen=True, slots=True)
class Wanted:
    """The rows to count."""

    route: Sql
    """A row's NODE, or 0 if it is not wanted."""
    is_nearly_all: bool
    fold: int | None
    """Its rows are left out or, with `only_fold`, all others are."""
    rows: int
    """About how many each holder has."""
    only_fold: bool = False
    still_open: Sql | None = None
    """Given now and then: 0 for the rows that will never be wanted again."""

    def in_folds(self, fold: Sql | None) -> list[Sql]:
        """Any condition on a row's fold."""
        if fold is None or self.fold is None:
            return []
        return [sql("{} = {}" if self.only_fold else "{} <> {}", fold, self.fold)]


class Holder(ABC):
    def __init__(self, partition: Partition, columns: dict[Sql, Sql], fold: Sql | None) -> None:
        self.session = partition.session
        self.dialect = partition.session.dialect
        self.partition = partition
        self.columns = columns
        self.fold = fold

    @abstractmethod
    def count(self, wanted: Wanted, keys: Sequence[Sql]) -> Iterable[Groups]:
        """Group the wanted rows by each key, which is made of NODE and the `columns`."""

    def fetch_all(
        self, query: Callable[[Sequence[Sql], CountsForm], Sql], keys: Sequence[Sql]
    ) -> list[Groups]:
        """From a query that counts by several keys, with as few statements as can be."""
        groups: list[Groups] = []
        for first in range(0, len(keys), KEYS_A_STATEMENT):
            some = keys[first : first + KEYS_A_STATEMENT]
            groups += self.fetch(partial(query, some), len(some))
        return groups

    def fetch(self, query: Callable[[CountsForm], Sql], keys: int) -> list[Groups]:
        groups = read_groups(self.session.rows(query("list")), keys)
        if groups is None:
            groups = read_groups(self.session.rows(query("rows")), keys)
        assert groups is not None
        return groups
