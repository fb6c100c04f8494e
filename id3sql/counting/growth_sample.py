"""The rows that choose the splits: all of them, or the class-aware sample of a large table."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from id3sql.counting.extent import Extent, has_integer_key
from id3sql.counting.rare_classes import Classes
from id3sql.sql.compose import FALSE, TRUE, Sql, any_of
from id3sql.sql.hashing import in_runs
from id3sql.table.reader import Partition, Reader
from id3sql.table.source import Source
from id3sql.tree import MAX_DEPTH, Settings

_MOST_ROWS = 2_000_000
_LEAST_ROWS = 200_000
_ROWS_PER_LEAF = 1500
_SHARE_FOR_AMOUNTS = 0.5  # an amount says more of its row than a class does
_FOR_EACH_SAMPLED = 20  # beside the last scan of so many rows, one more in the sample costs little
# A sample must save more than the last scan costs, and than hashing any other key does.
_WORTHWHILE = 1.25
_WORTHWHILE_WITH_A_HASH = 4


def sample_size(settings: Settings, rows: int = 0) -> int | None:
    """None where the settings need every row."""
    if settings.sample == "all" or settings.classic or settings.on_unseen == "error":
        return None
    if isinstance(settings.sample, int):
        return settings.sample
    depth = MAX_DEPTH if settings.max_depth is None else settings.max_depth
    leaves = min(settings.max_leaves or math.inf, 2**depth)
    share = _SHARE_FOR_AMOUNTS if settings.task == "regression" else 1
    wanted = max(_ROWS_PER_LEAF * leaves * share, _LEAST_ROWS, rows // _FOR_EACH_SAMPLED)
    return int(min(wanted, _MOST_ROWS * share))


def sampled_from(settings: Settings, source: Source) -> float:
    """The fewest rows of a table that is sampled."""
    if (size := sample_size(settings)) is None:
        return math.inf
    if settings.sample is not None:
        return size + 1
    return size * (_WORTHWHILE if has_integer_key(source) else _WORTHWHILE_WITH_A_HASH)


@dataclass(frozen=True)
class GrowthSample:
    extent: Extent
    size: int | None = None
    """None for all rows."""
    extra: Sql = FALSE
    """Rows that are taken whatever their keys."""
    extra_rows: int = 0
    strides: Mapping[int, int] = field(default_factory=dict)
    """For each rare class, of how many of its rows `extra` takes one."""

    @classmethod
    def of(cls, reader: Reader, extent: Extent, size: int, classes: Classes) -> "GrowthSample":
        """The rare classes may take half as many rows again."""
        source, strides = reader.source, classes.strides(size / 2)
        rare = classes.in_rare_sample(
            strides, lambda nth: in_runs(source.dialect, source.key, 1, nth)
        )
        return cls(
            extent,
            size,
            rare,
            sum(classes.stored_rows[at] // strides[at] for at in strides),
            strides,
        )

    @property
    def share(self) -> float:
        """Of the rows of a class that is not rare."""
        return 1.0 if self.size is None else self.extent.share(self.size)

    @property
    def rows(self) -> int:
        """About how many."""
        return round(self.extent.rows * self.share) + self.extra_rows

    def weights(self, classes: int) -> list[float]:
        """For each class, how many of the table's rows one of the sample's stands for."""
        share = self.share
        extra = (self.strides.get(at, math.inf) for at in range(classes))
        return [1 / (share + (1 - share) / stride) for stride in extra]

    def holds(self, partition: Partition) -> Sql:
        if self.size is None:
            return TRUE
        runs = self.extent.in_sample(partition, self.size, by_index=self.extra == FALSE)
        return any_of([self.extra, runs])

    def takes_a_scan(self, reader: Reader) -> bool:
        return self.size is None or self.extra != FALSE or not self.extent.is_indexed(reader)
