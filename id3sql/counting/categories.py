"""Finding the values that each categorical column keeps, and the target's classes.

They are always those of all rows: the sample only saves scans in finding them.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from id3sql.counting.extent import SAMPLE_ROWS
from id3sql.counting.sampling import (
    COMMON_IN_SAMPLE,
    MAX_VALUE_BYTES,
    SHORT_TEXT_BYTES,
    ValueCounts,
    count_values,
    summed,
    value_groups,
    value_of,
    value_order,
)
from id3sql.counting.selection import InputColumn
from id3sql.counting.task import AmountsFoundError, check_classes
from id3sql.engines.session import Session
from id3sql.errors import Id3sqlError
from id3sql.sql.compose import Sql, any_of, sql
from id3sql.sql.conditions import matches
from id3sql.table.reader import Reader
from id3sql.tree import Condition, Feature, Kind, Settings, Value

MAX_VALUES = 1000
"""The most values that a column keeps for being common, and the most classes."""

_EXAMPLES = 200


class Categories:
    """The Features of categorical columns. Their counts only rank the values."""

    def __init__(self, reader: Reader, target: InputColumn, settings: Settings) -> None:
        self._reader = reader
        self._target = target
        self._settings = settings
        self.features: dict[str, Feature] = {}
        self.guessed: set[str] = set()
        """The columns whose values are those of a sample, until the coded rows confirm them."""
        self.pooled: set[str] = set()
        """The columns that have more values than they keep."""
        self.examples: dict[str, list[bytes]] = {}
        """Some values of each text column that keeps none."""

    def take_sample(self, samples: Mapping[InputColumn, ValueCounts], *, is_whole: bool) -> None:
        unsure: dict[InputColumn, ValueCounts] = {}
        wholly: list[InputColumn] = []
        for column, counts in samples.items():
            if not is_whole and _looks_unique(column, counts):
                self._set_values(column, Counter(), is_whole=False)
                if column.kind is Kind.TEXT:
                    self.examples[column.name] = sorted(counts)[:: len(counts) // _EXAMPLES]
            elif _has_long_text(counts) or not (is_whole or 0 < len(counts) <= MAX_VALUES / 2):
                self._check_size(column, len(counts) <= MAX_VALUES)
                wholly.append(column)
            else:
                self._set_values(column, counts)
                if not is_whole:
                    self.guessed.add(column.name)
                    if min(counts.values()) < COMMON_IN_SAMPLE:
                        unsure[column] = counts
        wholly += self._add_rare_values(unsure)
        self.count_all(wholly)

    def count_all(self, columns: Sequence[InputColumn]) -> None:
        """A query of all rows for each column."""
        self._reader.scans += len(columns)
        found: dict[InputColumn, ValueCounts] = {}
        self._reader.share_out(
            lambda session, each: found.update({each: self._commonest(session, each)}), columns
        )
        for column in columns:
            has_too_long = bool(found[column].pop(None, 0))
            self._set_values(column, found[column], is_whole=not has_too_long)
            self.guessed.discard(column.name)

    def refuse_many_classes_early(self) -> None:
        values = self._reader.source.select([sql("{} AS v", self._target.column.exact)])
        query = sql("SELECT COUNT(DISTINCT v) FROM ({} LIMIT {}) AS few", values, SAMPLE_ROWS)
        self._check_size(self._target, self._reader.session.value(query) <= MAX_VALUES)

    def _add_rare_values(self, unsure: Mapping[InputColumn, ValueCounts]) -> list[InputColumn]:
        """One scan for the values that the sample missed, where it has rare ones itself.

        It gives the columns that have too many for that.
        """
        if not unsure:
            return []
        dialect, unlisted = self._reader.source.dialect, Condition(values=(), other=True)
        rare = any_of(
            matches(dialect, each.column, self.features[each.name], unlisted) for each in unsure
        )
        self._reader.scans += 1
        found = count_values(self._reader, [*unsure], Sql("0"), lambda _: rare, 5 * MAX_VALUES)
        too_many = []
        for (column, counts), by_label in zip(unsure.items(), found, strict=True):
            more = summed(by_label.values())
            if len(counts | more) <= MAX_VALUES and not _has_long_text(more):
                self._set_values(column, counts | more)
            else:
                too_many.append(column)
        return too_many

    def _commonest(self, session: Session, column: InputColumn) -> ValueCounts:
        source = self._reader.source
        query = sql(
            "SELECT v, n FROM ({}) AS counted ORDER BY n DESC, {} LIMIT {}",
            value_groups(source, column),
            value_order(source, column),
            MAX_VALUES + 2,
        )
        return Counter(dict(session.rows(query)))

    def _set_values(
        self, column: InputColumn, counts: ValueCounts, *, is_whole: bool = True
    ) -> None:
        fits = is_whole and len(counts) <= MAX_VALUES
        self._check_size(column, fits)
        if column is self._target and self._settings.task is None:
            check_classes(counts.values())
        rows = {value_of(column, value): count for value, count in counts.items()}
        commonest = sorted(rows, key=lambda value: (-rows[value], value))[:MAX_VALUES]
        kept = {value: rows[value] for value in commonest}
        self.features[column.name] = with_values(Feature(column.name, column.kind), kept)
        if not fits:
            self.pooled.add(column.name)

    def _check_size(self, column: InputColumn, fits: bool) -> None:
        if fits:
            return
        problem = f"has over {MAX_VALUES:,} values"
        if column.kind is Kind.TEXT:
            problem += f" (or one of over {MAX_VALUE_BYTES:,} bytes)"
        if column is self._target and self._settings.task is None:
            raise AmountsFoundError
        if column is self._target:
            amounts = "give --task regression, " * (column.kind.family == "numbers")
            raise Id3sqlError(
                f"The target {column.name!r} {problem}, and a tree predicts at most"
                f" {MAX_VALUES:,} classes. Check --target, {amounts}or group its values in a view."
            )
        if self._settings.classic:
            band = "" if column.kind is Kind.TEXT else "band it with --bins, "
            raise Id3sqlError(
                f"Column {column.name!r} {problem}, too many for a branch each."
                f" Either {band}leave it out with --exclude, or train without --classic."
            )


def with_values(feature: Feature, more: Mapping[Value, int]) -> Feature:
    """`more` has the rows of each further value."""
    rows = {**dict(zip(feature.values or (), feature.counts[1:-1], strict=True)), **more}
    values = tuple(sorted(rows))
    return replace(feature, values=values, counts=(0, *(rows[value] for value in values), 0))


def _looks_unique(column: InputColumn, counts: ValueCounts) -> bool:
    """No value of an identifier is common enough to be worth a scan that groups them all."""
    if len(counts) <= 5 * MAX_VALUES:
        return False
    if column.kind is Kind.TEXT:  # engines cut long text at different places
        cut: ValueCounts = Counter()
        for text, rows in counts.items():
            cut[text[:SHORT_TEXT_BYTES]] += rows
        counts = cut
    return len(counts) > 5 * MAX_VALUES and max(counts.values()) < COMMON_IN_SAMPLE


def _has_long_text(counts: ValueCounts) -> bool:
    return any(type(value) is bytes and len(value) > SHORT_TEXT_BYTES for value in counts)
