"""What the two counting strategies share: each holds one connection's rows, and groups them."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from id3sql.counting.measures import Measures
from id3sql.engines.aggregator import WEIGHT, Groups
from id3sql.sql.compose import Sql, join, sql
from id3sql.sql.dialect import Dialect
from id3sql.sql.layers import Select, named
from id3sql.table.reader import Partition

FOLD = Sql("fold")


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


@dataclass(frozen=True)
class CodedRow:
    """What a strategy works out for each row. The values are expressions on the rows it reads."""

    codes: Mapping[Sql, Sql]
    others: Mapping[Sql, Sql]
    """Any weight, and the inputs of the measures."""
    fold: Sql | None
    measures: Measures | None

    @property
    def sums(self) -> Sequence[Sql]:
        return self.measures.names if self.measures else ()

    @property
    def names(self) -> list[Sql]:
        """Of the 64-bit columns that a copy holds."""
        return [*self.codes, *self.others, *self.sums]

    def select(self, dialect: Dialect, rows: Select, columns: Mapping[Sql, Sql]) -> Sql:
        """These columns, which have the `others` among them, and then the sums."""
        return (
            self.measures.select(dialect, rows, columns) if self.measures else rows(named(columns))
        )

    def as_stored(self) -> Self:
        """For reading a copy."""
        codes, others = ({name: name for name in each} for each in (self.codes, self.others))
        return replace(self, codes=codes, others=others, fold=self.fold and FOLD)

    def with_scores(self, steps: Sequence[Sql]) -> Self:
        """With one step added to each word of the scores."""
        assert self.measures is not None
        pairs = zip(self.measures.scores, steps, strict=True)
        added = {name: join([self.others[name], step], " + ") for name, step in pairs}
        return replace(self, others={**self.others, **added})


class CountStrategy(ABC):
    def __init__(self, partition: Partition, among: Sql, row: CodedRow) -> None:
        self.session = partition.session
        self.dialect = partition.session.dialect
        self.aggregator = partition.aggregator.summing(WEIGHT in row.others, row.sums)
        self.partition = partition
        self.among = among
        """True for the rows that choose the splits."""
        self.row = row

    @abstractmethod
    def count(self, request: CountRequest, keys: Sequence[Sql]) -> Iterable[Groups]:
        """Group the wanted rows by each key, which is made of NODE and the codes."""

    @abstractmethod
    def add_scores(self, steps: Sequence[Sql]) -> None:
        """As `CodedRow.with_scores`, for all later counts."""
