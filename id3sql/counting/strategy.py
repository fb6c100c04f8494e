"""What the two counting strategies share: each holds one connection's rows, and groups them."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from id3sql.engines.aggregator import Groups
from id3sql.sql.compose import Sql, sql
from id3sql.table.reader import Partition


@dataclass(frozen=True, slots=True)
class CountRequest:
    """The rows to count."""

    route: Sql
    """A row's NODE, or 0 if it is not wanted."""
    columns: Mapping[Sql, Sql]
    """Those that the keys are made of."""
    is_nearly_all: bool
    fold: int | None
    """Its rows are left out or, with `only_fold`, all others are."""
    rows: int
    """About how many each strategy has."""
    only_fold: bool = False
    still_open: Sql | None = None
    """Given now and then: 0 for the rows that will never be wanted again."""

    def in_folds(self, fold: Sql | None) -> list[Sql]:
        """Any condition on a row's fold."""
        if fold is None or self.fold is None:
            return []
        return [sql("{} = {}" if self.only_fold else "{} <> {}", fold, self.fold)]


class CountStrategy(ABC):
    def __init__(
        self, partition: Partition, among: Sql, columns: dict[Sql, Sql], fold: Sql | None
    ) -> None:
        self.session = partition.session
        self.dialect = partition.session.dialect
        self.aggregator = partition.aggregator
        self.partition = partition
        self.among = among
        """True for the rows that choose the splits."""
        self.columns = columns
        self.fold = fold

    @abstractmethod
    def count(self, request: CountRequest, keys: Sequence[Sql]) -> Iterable[Groups]:
        """Group the wanted rows by each key, which is made of NODE and the `columns`."""
