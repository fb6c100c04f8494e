"""Finding each column's categories or bin edges with count queries.

Edges come from all rows of a small table, and from a sample of a large one that its key alone
determines. Categories are always those of all rows: the sample only saves scans in finding them.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from id3sql.counting.sampling import (
    SAMPLE_ROWS,
    SHORT_TEXT_BYTES,
    ValueCounts,
    can_sample,
    count_values,
    in_sample,
)
from id3sql.counting.selection import InputColumn, InputColumns
from id3sql.engines.session import Session
from id3sql.errors import Id3sqlError
from id3sql.learn.binning import choose_edges
from id3sql.sql.compose import TRUE, Sql, any_of, batched, sql
from id3sql.sql.conditions import matches
from id3sql.table.reader import Partition, Reader
from id3sql.tree import Condition, Feature, Kind
from id3sql.tree.values import SECONDS_PER_DAY, coerce, to_seconds

MAX_VALUES = 1000
"""The most categories that a column keeps, and the most classes."""
MAX_VALUE_BYTES = 16_000

_COLUMNS_PER_QUERY = 16
_COMMON_IN_SAMPLE = 4


class Profile:
    """The Features of the target and the inputs. Their counts only rank the values."""

    def __init__(self, reader: Reader, selection: InputColumns, *, classic: bool) -> None:
        self._reader = reader
        self._dialect = reader.source.dialect
        self._selection = selection
        self._classic = classic
        self._inputs = {each.name: each for each in (selection.target, *selection.features)}
        self._features: dict[str, Feature] = {}
        self._guessed: set[str] = set()
        self.partition_rows = self._count_rows()
        self.rows = sum(self.partition_rows.values())
        self._is_large = self.rows > 2 * SAMPLE_ROWS
        for each in selection.features:
            if each.edges is not None:
                self._features[each.name] = Feature(each.name, each.kind, edges=each.edges)
        pending = [each for each in self._inputs.values() if each.edges is None]
        if self._is_large and not can_sample(reader, self.rows):
            self._refuse_many_classes_early()
            self._read_one_by_one(pending)
        else:
            # Numbers come back faster by themselves, which is worth a second scan if that is short.
            is_apart = reader.aggregator.lists_fractions and (reader.keys or not self._is_large)
            numbers = [each for each in pending if is_apart and each.has_number_bins]
            for group in ([each for each in pending if each not in numbers], numbers):
                for batch in batched(group, _COLUMNS_PER_QUERY):
                    self._read_sample(batch)

    @property
    def target(self) -> Feature:
        return self._features[self._selection.target.name]

    @property
    def features(self) -> list[Feature]:
        return [self._features[each.name] for each in self._selection.features]

    def correct(self, overflowing: Sequence[str]) -> bool:
        """Look again at columns that had unlisted values. False if that changes nothing."""
        missed = [self._inputs[name] for name in overflowing if name in self._guessed]
        self._guessed.difference_update(overflowing)
        self._read_one_by_one(missed)
        return bool(missed)

    def _count_rows(self) -> dict[Session, int]:
        reader, target = self._reader, self._selection.target.column
        counts = [Sql("COUNT(*)"), sql("COUNT({})", target.fetched)]
        found = reader.on_each(lambda each: each.session.rows(each.source.select(counts))[0])
        total, labelled = map(sum, zip(*found, strict=True))
        title = reader.source.title
        if not total:
            why = "to train on match the filter" if reader.source.filters else "are"
            raise Id3sqlError(f"No rows {why} in {title}. A tree needs at least one.")
        if not labelled:
            raise Id3sqlError(f"{target.name!r} is NULL in every row of {title}. Check --target.")
        self.rows_without_target = total - labelled
        if self.rows_without_target:
            reader.narrow(sql("{} IS NOT NULL", target.fetched))
        return {each.session: row[1] for each, row in zip(reader.partitions, found, strict=True)}

    def _read_sample(self, inputs: Sequence[InputColumn]) -> None:
        def sample(partition: Partition) -> Sql:
            return in_sample(partition, self.rows) if self._is_large else TRUE

        unsure: list[tuple[InputColumn, ValueCounts]] = []
        wholly: list[InputColumn] = []
        for column, counts in zip(inputs, count_values(self._reader, inputs, sample), strict=True):
            if not column.is_categorical:
                self._set_edges(column, counts)
            elif self._is_large and self._looks_unique(column, counts):
                self._set_values(column, Counter(), is_whole=False)
            elif _has_long_text(counts) or (
                self._is_large and not 0 < len(counts) <= MAX_VALUES / 2
            ):
                self._check_size(column, len(counts) <= MAX_VALUES)
                wholly.append(column)
            else:
                self._set_values(column, counts)
                if self._is_large:
                    self._guessed.add(column.name)
                    if min(counts.values()) < _COMMON_IN_SAMPLE:
                        unsure.append((column, counts))
        self._add_rare_values(unsure)
        self._read_one_by_one(wholly)

    def _looks_unique(self, column: InputColumn, counts: ValueCounts) -> bool:
        """No value of an identifier is common enough to be worth a scan that groups them all."""
        if column.kind is Kind.TEXT:  # engines cut long text at different places
            cut: ValueCounts = Counter()
            for text, rows in counts.items():
                cut[text[:SHORT_TEXT_BYTES]] += rows
            counts = cut
        return len(counts) > 5 * MAX_VALUES and max(counts.values()) < _COMMON_IN_SAMPLE

    def _add_rare_values(self, unsure: Sequence[tuple[InputColumn, ValueCounts]]) -> None:
        """One scan for the values that the sample missed, where it has rare ones itself."""
        if not unsure:
            return
        unlisted = Condition(values=(), other=True)
        rare = any_of(
            matches(self._dialect, each.column, self._features[each.name], unlisted)
            for each, _ in unsure
        )
        found = count_values(
            self._reader, [each for each, _ in unsure], lambda _: rare, limit=5 * MAX_VALUES
        )
        for (column, counts), more in zip(unsure, found, strict=True):
            if len(counts | more) <= MAX_VALUES and not _has_long_text(more):
                self._set_values(column, counts | more)
            else:
                self.correct([column.name])

    def _read_one_by_one(self, inputs: Sequence[InputColumn]) -> None:
        """A query of all rows for each column, shared out among the connections."""
        partitions = self._reader.partitions

        def read(partition: Partition) -> None:
            for column in inputs[partitions.index(partition) :: len(partitions)]:
                if column.is_categorical:
                    self._find_commonest(partition.session, column)
                else:
                    self._find_quantiles(partition.session, column)

        if inputs:
            self._reader.on_each(read)

    def _find_commonest(self, session: Session, column: InputColumn) -> None:
        value = column.column.exact
        too_long: Sql | int = 0
        if column.kind is Kind.TEXT:
            length = self._dialect.byte_length(value)
            too_long = sql("CASE WHEN {} > {} THEN 1 ELSE 0 END", length, MAX_VALUE_BYTES)
        kept = sql("CASE WHEN {} = 0 THEN {} END", too_long, value)
        outputs = [sql("{} AS v", kept), Sql("COUNT(*) AS n")]
        select = self._reader.source.select(outputs, sql("{} IS NOT NULL", value))
        order = self._dialect.in_byte_order(Sql("v")) if column.kind is Kind.TEXT else Sql("v")
        query = sql(
            "SELECT v, n FROM ({} GROUP BY 1) AS counted ORDER BY n DESC, {} LIMIT {}",
            select,
            order,
            MAX_VALUES + 2,
        )
        counts = Counter(dict(session.rows(query)))
        has_too_long = bool(counts.pop(None, 0))
        self._set_values(column, counts, is_whole=not has_too_long)

    def _find_quantiles(self, session: Session, column: InputColumn) -> None:
        """With no key to sample by, take every nth value in sorted order."""
        value = column.column.exact
        ranked = self._reader.source.select(
            [
                sql("{} AS id3sql_v", value),
                sql("ROW_NUMBER() OVER (ORDER BY {}) AS id3sql_r", value),
            ],
            sql("{} IS NOT NULL", value),
        )
        query = sql(
            "SELECT id3sql_v, COUNT(*) FROM ({}) AS ranked WHERE id3sql_r % {} = 1 GROUP BY 1",
            ranked,
            self.rows // SAMPLE_ROWS,
        )
        self._set_edges(column, Counter(dict(session.rows(query))))

    def _refuse_many_classes_early(self) -> None:
        target = self._selection.target
        some = sql(
            "{} LIMIT {}",
            self._reader.source.select([sql("{} AS v", target.column.exact)]),
            SAMPLE_ROWS,
        )
        classes = self._reader.session.value(sql("SELECT COUNT(DISTINCT v) FROM ({}) AS few", some))
        self._check_size(target, classes <= MAX_VALUES)

    def _set_values(
        self, column: InputColumn, counts: ValueCounts, *, is_whole: bool = True
    ) -> None:
        self._check_size(column, is_whole and len(counts) <= MAX_VALUES)
        try:
            rows = {coerce(value, column.kind): count for value, count in counts.items()}
        except ValueError:
            raise Id3sqlError(
                f"Column {column.name!r} holds a value that is no valid {column.kind},"
                " such as text that is not UTF-8. Mend it, or leave the column out with --exclude."
            ) from None
        commonest = sorted(rows, key=lambda value: (-rows[value], value))[:MAX_VALUES]
        values = tuple(sorted(commonest))  # type: ignore[type-var]
        by_code = (0, *(rows[value] for value in values), 0)
        self._features[column.name] = Feature(column.name, column.kind, values, (), by_code)

    def _set_edges(self, column: InputColumn, counts: ValueCounts) -> None:
        kind = column.kind
        if kind is Kind.INTEGER and any(type(value) is float for value in counts):
            kind = Kind.FLOAT  # SQLite lets fractions into an INTEGER column
        values, at = np.unique(_as_numbers(list(counts), kind), return_inverse=True)
        rows = np.bincount(at, weights=list(counts.values())).astype(np.int64)
        edges = choose_edges(values, rows, kind) if counts else ()
        self._features[column.name] = Feature(column.name, kind, edges=edges)

    def _check_size(self, column: InputColumn, fits: bool) -> None:
        if fits:
            return
        problem = f"has over {MAX_VALUES:,} values"
        if column.kind is Kind.TEXT:
            problem += f" (or one of over {MAX_VALUE_BYTES:,} bytes)"
        if column is self._selection.target:
            raise Id3sqlError(
                f"The target {column.name!r} {problem}, and a tree predicts at most"
                f" {MAX_VALUES:,} classes. Check --target, or group its values in a view."
            )
        if self._classic:
            band = "" if column.kind is Kind.TEXT else "band it with --bins, "
            raise Id3sqlError(
                f"Column {column.name!r} {problem}, too many for a branch each."
                f" Either {band}leave it out with --exclude, or train without --classic."
            )


def _has_long_text(counts: ValueCounts) -> bool:
    return any(type(value) is bytes and len(value) > SHORT_TEXT_BYTES for value in counts)


def _as_numbers(values: list[Any], kind: Kind) -> np.ndarray[Any, Any]:
    """Values in the form that `choose_edges` takes."""
    if kind.is_temporal:
        unit = SECONDS_PER_DAY if kind is Kind.DATE else 1
        moments: list[Any] = [coerce(value, kind) for value in values]
        return np.array([to_seconds(each) // unit for each in moments], dtype=np.int64)
    if kind is Kind.INTEGER:
        whole = list(map(int, values))
        return np.array(whole, dtype=np.int64 if max(whole, default=0) < 2**63 else object)
    numbers = np.array(list(map(float, values)), dtype=np.float64)
    if kind is Kind.FLOAT32:
        return numbers.astype(np.float32).astype(str).astype(np.float64)
    return numbers + 0.0
