"""How many rows there are to train on, and the samples of them that their keys alone determine."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass

from id3sql.engines.session import Session
from id3sql.errors import Id3sqlError
from id3sql.sql.compose import TRUE, Sql, all_of, case, sql
from id3sql.sql.hashing import PRIME, in_runs
from id3sql.sql.schema import Column
from id3sql.table.reader import Partition, Reader
from id3sql.table.source import Source
from id3sql.tree import Kind

SAMPLE_ROWS = 10_000
"""The size of the sample that bins and categories come from."""

_RUNS = 400  # of neighbouring keys, so that an index finds a sample without a scan
_MAX_RANGES = 2 * _RUNS
_MIN_STRIDE = 50
_MIN_DENSITY = 0.25


@dataclass(frozen=True)
class Extent:
    rows: int
    """Those with a class. Where `is_estimate`, they were not counted."""
    by_session: Mapping[Session, int]
    span: int
    """The keys that the rows are taken to be spread over."""
    rows_without_target: int = 0
    labelled: Sql = TRUE
    """True for a row with a class, where the reader still reads others."""
    added_by_weights: int = 0

    @property
    def weighted_rows(self) -> int:
        return self.rows + self.added_by_weights

    @property
    def is_estimate(self) -> bool:
        return self.labelled != TRUE

    @property
    def stride(self) -> int:
        """A prime, so that it is out of step with keys that go up by tens or by twos."""
        return prime_from(max(self.span // _RUNS, _MIN_STRIDE))

    def share(self, size: int) -> float:
        """Of the rows, in the sample that is asked to have this size."""
        return self._run(size) / self.stride

    def in_sample(
        self, partition: Partition, size: int = SAMPLE_ROWS, *, by_index: bool = True
    ) -> Sql:
        """True for about so many of a source's rows, however it is partitioned."""
        source, stride, run = partition.source, self.stride, self._run(size)
        if by_index and (starts := self._starts(partition)):
            runs = source.dialect.in_ranges(
                source.key[0].raw, [(at, at + run - 1) for at in starts]
            )
        else:
            runs = in_runs(source.dialect, source.key, run, stride)
        return all_of([runs, self.labelled])

    def is_indexed(self, reader: Reader) -> bool:
        """Whether a sample is found without a scan."""
        return all(map(self._starts, reader.partitions))

    def _run(self, size: int) -> int:
        return max(round(self.stride * size / self.rows), 1)

    def _starts(self, partition: Partition) -> range:
        """Of the runs of `in_runs` among the partition's keys, if an index can find them."""
        keys, stride = partition.keys, self.stride
        base = keys.start // PRIME * PRIME
        fits = 0 <= keys.start < keys.stop <= min(base + PRIME, keys.start + stride * _MAX_RANGES)
        if not (fits and partition.source.is_keyed_by_one_index):
            return range(0)
        return range(keys.start - (keys.start - base) % stride, keys.stop, stride)


def measure_extent(reader: Reader, target: Column, estimate_from: float) -> Extent:
    """Where an integer key spreads at least `estimate_from` rows evenly, they are not counted.

    If they are, the reader is narrowed to those with a class.
    """
    labelled = sql("{} IS NOT NULL", target.fetched)
    counted, span = None, 0
    if has_integer_key(reader.source) and estimate_from < math.inf and not reader.source.weight:
        if not (reader.source.is_keyed_by_one_index and reader.keys):
            counted, span = _count(reader, target, reader.source.key[0])
        elif reader.keys.stop - reader.keys.start >= estimate_from:
            span = _span_by_index(reader, labelled)
    if max(estimate_from, 10 * SAMPLE_ROWS) <= span <= PRIME:
        probe = Extent(span, {}, span, labelled=labelled)
        found = {s: round(n / probe.share(SAMPLE_ROWS)) for s, n in _sizes(reader, probe).items()}
        if (rows := sum(found.values())) >= max(estimate_from, _MIN_DENSITY * span):
            return Extent(rows, found, span, labelled=labelled)
    counted = counted or _count(reader, target, None)[0]
    if counted.rows_without_target:
        reader.narrow(labelled)
    return counted


def has_integer_key(source: Source) -> bool:
    return [each.kind for each in source.key] == [Kind.INTEGER]


def can_sample(reader: Reader, extent: Extent) -> bool:
    """False with no key, or with one whose values bunch, as times within a few seconds do."""
    source = reader.source
    if not source.key:
        return False
    is_spread = all(column.kind in (Kind.INTEGER, Kind.TEXT) for column in source.key)
    if extent.is_estimate or (is_spread and set(source.key) == set(source.primary_key)):
        return True
    expected = min(SAMPLE_ROWS, extent.rows // 2)
    return expected / 5 <= sum(_sizes(reader, extent, expected).values()) <= expected * 2


def prime_from(least: int) -> int:
    def is_prime(number: int) -> bool:
        return all(number % divisor for divisor in range(2, math.isqrt(number) + 1))

    return next(filter(is_prime, itertools.count(least)))


def _sizes(reader: Reader, extent: Extent, size: int = SAMPLE_ROWS) -> dict[Session, int]:
    reader.scans += not extent.is_indexed(reader)

    def count(each: Partition) -> tuple[Session, int]:
        query = each.source.select([Sql("COUNT(*)")], extent.in_sample(each, size))
        return each.session, each.session.value(query)

    return dict(reader.on_each(count))


def _span_by_index(reader: Reader, labelled: Sql) -> int:
    keys = reader.source.select([reader.source.key[0].raw], labelled)
    ends = sql("SELECT ({0} ORDER BY 1 LIMIT 1), ({0} ORDER BY 1 DESC LIMIT 1)", keys)
    return _span(reader.session.rows(ends)[0])


def _span(ends: list[object] | tuple[object, ...]) -> int:
    whole = [each for each in ends if type(each) is int]
    return max(whole) - min(whole) + 1 if whole else 0


def _count(reader: Reader, target: Column, key: Column | None) -> tuple[Extent, int]:
    """With the span of any key."""
    source, labelled = reader.source, sql("COUNT({})", target.fetched)
    outputs = [source.count, labelled, Sql("0")]
    if source.weight:
        weight = case([(sql("{} IS NOT NULL", target.fetched), source.weight)], 0)
        outputs[2] = source.dialect.count(weight)
    if key is not None:
        kept = sql("CASE WHEN {} IS NOT NULL THEN {} END", target.fetched, key.exact)
        outputs.append(sql("MIN({0}), MAX({0})", kept))
    reader.scans += 1
    found = reader.on_each(lambda each: each.session.rows(each.source.select(outputs))[0])
    total, rows, weighted = (sum(row[at] or 0 for row in found) for at in range(3))
    weighted, title = weighted or rows, source.title
    if not total:
        why = "to train on match the filter" if reader.source.filters else "are"
        raise Id3sqlError(f"No rows {why} in {title}. A tree needs at least one.")
    if not rows:
        raise Id3sqlError(f"{target.name!r} is NULL in every row of {title}. Check --target.")
    by_session = {each.session: row[1] for each, row in zip(reader.partitions, found, strict=True)}
    extent = Extent(rows, by_session, rows, total - weighted, added_by_weights=weighted - rows)
    return extent, _span([end for row in found for end in row[3:]])
