"""Finding each column's categories or bin edges with count queries.

Edges come from all rows of a small table, and from a sample of a large one that its key alone
determines. Categories are always those of all rows: the sample only saves scans in finding them.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from id3sql.engines.compose import TRUE, Sql, any_of, sql
from id3sql.engines.session import Session
from id3sql.errors import Id3sqlError
from id3sql.learn import choose_edges
from id3sql.sql.conditions import matches
from id3sql.table.reader import Partition, Reader
from id3sql.table.sampling import SAMPLE_ROWS, can_sample, in_sample
from id3sql.table.selection import Candidate, Selection
from id3sql.table.tallies import SHORT_TEXT_BYTES, Tally, tallies
from id3sql.tree import Condition, Feature, Kind
from id3sql.tree.values import SECONDS_A_DAY, coerce, to_seconds

MAX_VALUES = 1000
"""The most categories that a column keeps, and the most classes."""
MAX_VALUE_BYTES = 16_000

_COLUMNS_A_QUERY = 16
_COMMON_IN_SAMPLE = 4


class Survey:
    """The Features of the target and the candidates. Their counts only rank the values."""

    def __init__(self, reader: Reader, selection: Selection, *, classic: bool) -> None:
        self._reader = reader
        self._dialect = reader.source.dialect
        self._selection = selection
        self._classic = classic
        self._candidates = {each.name: each for each in (selection.target, *selection.features)}
        self._features: dict[str, Feature] = {}
        self._guessed: set[str] = set()
        self.partition_rows = self._count_rows()
        self.rows = sum(self.partition_rows.values())
        self._is_large = self.rows > 2 * SAMPLE_ROWS
        for each in selection.features:
            if each.edges is not None:
                self._features[each.name] = Feature(each.name, each.kind, edges=each.edges)
        pending = [each for each in self._candidates.values() if each.edges is None]
        if self._is_large and not can_sample(reader, self.rows):
            self._refuse_many_classes_early()
            self._survey_one_by_one(pending)
        else:
            # Numbers come back faster by themselves, which is worth a second scan if that is short.
            is_apart = self._dialect.lists_fractions and (reader.keys or not self._is_large)
            numbers = [each for each in pending if is_apart and each.has_number_bins]
            for group in ([each for each in pending if each not in numbers], numbers):
                for first in range(0, len(group), _COLUMNS_A_QUERY):
                    self._survey_sample(group[first : first + _COLUMNS_A_QUERY])

    @property
    def target(self) -> Feature:
        return self._features[self._selection.target.name]

    @property
    def features(self) -> list[Feature]:
        return [self._features[each.name] for each in self._selection.features]

    def correct(self, overflowing: Sequence[str]) -> bool:
        """Look again at columns that had unlisted values. False if that changes nothing."""
        missed = [self._candidates[name] for name in overflowing if name in self._guessed]
        self._guessed.difference_update(overflowing)
        self._survey_one_by_one(missed)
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

    def _survey_sample(self, candidates: Sequence[Candidate]) -> None:
        def sample(partition: Partition) -> Sql:
            return in_sample(partition, self.rows) if self._is_large else TRUE

        unsure: list[tuple[Candidate, Tally]] = []
        wholly: list[Candidate] = []
        for candidate, tally in zip(
            candidates, tallies(self._reader, candidates, sample), strict=True
        ):
            if not candidate.is_categorical:
                self._set_edges(candidate, tally)
            elif self._is_large and self._looks_unique(candidate, tally):
                self._set_values(candidate, Counter(), is_whole=False)
            elif _has_long_text(tally) or (self._is_large and not 0 < len(tally) <= MAX_VALUES / 2):
                self._check_size(candidate, len(tally) <= MAX_VALUES)
                wholly.append(candidate)
            else:
                self._set_values(candidate, tally)
                if self._is_large:
                    self._guessed.add(candidate.name)
                    if min(tally.values()) < _COMMON_IN_SAMPLE:
                        unsure.append((candidate, tally))
        self._add_rare_values(unsure)
        self._survey_one_by_one(wholly)

    def _looks_unique(self, candidate: Candidate, tally: Tally) -> bool:
        """No value of an identifier is common enough to be worth a scan that groups them all."""
        if candidate.kind is Kind.TEXT:  # engines cut long text at different places
            cut: Tally = Counter()
            for text, rows in tally.items():
                cut[text[:SHORT_TEXT_BYTES]] += rows
            tally = cut
        return len(tally) > 5 * MAX_VALUES and max(tally.values()) < _COMMON_IN_SAMPLE

    def _add_rare_values(self, unsure: Sequence[tuple[Candidate, Tally]]) -> None:
        """One scan for the values that the sample missed, where it has rare ones itself."""
        if not unsure:
            return
        unlisted = Condition(values=(), other=True)
        rare = any_of(
            matches(self._dialect, each.column, self._features[each.name], unlisted)
            for each, _ in unsure
        )
        found = tallies(
            self._reader, [each for each, _ in unsure], lambda _: rare, limit=5 * MAX_VALUES
        )
        for (candidate, tally), more in zip(unsure, found, strict=True):
            if len(tally | more) <= MAX_VALUES and not _has_long_text(more):
                self._set_values(candidate, tally | more)
            else:
                self.correct([candidate.name])

    def _survey_one_by_one(self, candidates: Sequence[Candidate]) -> None:
        """A query of all rows for each column, shared out among the connections."""
        partitions = self._reader.partitions

        def survey(partition: Partition) -> None:
            for candidate in candidates[partitions.index(partition) :: len(partitions)]:
                if candidate.is_categorical:
                    self._find_commonest(partition.session, candidate)
                else:
                    self._find_quantiles(partition.session, candidate)

        if candidates:
            self._reader.on_each(survey)

    def _find_commonest(self, session: Session, candidate: Candidate) -> None:
        value = candidate.column.exact
        too_long: Sql | int = 0
        if candidate.kind is Kind.TEXT:
            length = self._dialect.byte_length(value)
            too_long = sql("CASE WHEN {} > {} THEN 1 ELSE 0 END", length, MAX_VALUE_BYTES)
        kept = sql("CASE WHEN {} = 0 THEN {} END", too_long, value)
        outputs = [sql("{} AS v", kept), Sql("COUNT(*) AS n")]
        select = self._reader.source.select(outputs, sql("{} IS NOT NULL", value))
        order = self._dialect.in_byte_order(Sql("v")) if candidate.kind is Kind.TEXT else Sql("v")
        query = sql(
            "SELECT v, n FROM ({} GROUP BY 1) AS counted ORDER BY n DESC, {} LIMIT {}",
            select,
            order,
            MAX_VALUES + 2,
        )
        tally = Counter(dict(session.rows(query)))
        has_too_long = bool(tally.pop(None, 0))
        self._set_values(candidate, tally, is_whole=not has_too_long)

    def _find_quantiles(self, session: Session, candidate: Candidate) -> None:
        """With no key to sample by, take every so-manieth value in sorted order."""
        value = candidate.column.exact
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
        self._set_edges(candidate, Counter(dict(session.rows(query))))

    def _refuse_many_classes_early(self) -> None:
        target = self._selection.target
        some = sql(
            "{} LIMIT {}",
            self._reader.source.select([sql("{} AS v", target.column.exact)]),
            SAMPLE_ROWS,
        )
        classes = self._reader.session.value(sql("SELECT COUNT(DISTINCT v) FROM ({}) AS few", some))
        self._check_size(target, classes <= MAX_VALUES)

    def _set_values(self, candidate: Candidate, tally: Tally, *, is_whole: bool = True) -> None:
        self._check_size(candidate, is_whole and len(tally) <= MAX_VALUES)
        try:
            rows = {coerce(value, candidate.kind): count for value, count in tally.items()}
        except ValueError:
            raise Id3sqlError(
                f"Column {candidate.name!r} holds a value that is no valid {candidate.kind},"
                " such as text that is not UTF-8. Mend it, or leave the column out with --exclude."
            ) from None
        commonest = sorted(rows, key=lambda value: (-rows[value], value))[:MAX_VALUES]
        values = tuple(sorted(commonest))  # type: ignore[type-var]
        counts = (0, *(rows[value] for value in values), 0)
        self._features[candidate.name] = Feature(candidate.name, candidate.kind, values, (), counts)

    def _set_edges(self, candidate: Candidate, tally: Tally) -> None:
        kind = candidate.kind
        if kind is Kind.INTEGER and any(type(value) is float for value in tally):
            kind = Kind.FLOAT  # SQLite lets fractions into an INTEGER column
        values, at = np.unique(_as_numbers(list(tally), kind), return_inverse=True)
        rows = np.bincount(at, weights=list(tally.values())).astype(np.int64)
        edges = choose_edges(values, rows, kind) if tally else ()
        self._features[candidate.name] = Feature(candidate.name, kind, edges=edges)

    def _check_size(self, candidate: Candidate, fits: bool) -> None:
        if fits:
            return
        problem = f"has over {MAX_VALUES:,} values"
        if candidate.kind is Kind.TEXT:
            problem += f" (or one of over {MAX_VALUE_BYTES:,} bytes)"
        if candidate is self._selection.target:
            raise Id3sqlError(
                f"The target {candidate.name!r} {problem}, and a tree predicts at most"
                f" {MAX_VALUES:,} classes. Check --target, or group its values in a view."
            )
        if self._classic:
            band = "" if candidate.kind is Kind.TEXT else "band it with --bins, "
            raise Id3sqlError(
                f"Column {candidate.name!r} {problem}, too many for a branch each."
                f" Either {band}leave it out with --exclude, or train without --classic."
            )


def _has_long_text(tally: Tally) -> bool:
    return any(type(value) is bytes and len(value) > SHORT_TEXT_BYTES for value in tally)


def _as_numbers(values: list[Any], kind: Kind) -> np.ndarray[Any, Any]:
    """Values in the form that `choose_edges` takes."""
    if kind.is_temporal:
        unit = SECONDS_A_DAY if kind is Kind.DATE else 1
        moments: list[Any] = [coerce(value, kind) for value in values]
        return np.array([to_seconds(each) // unit for each in moments], dtype=np.int64)
    if kind is Kind.INTEGER:
        whole = list(map(int, values))
        return np.array(whole, dtype=np.int64 if max(whole, default=0) < 2**63 else object)
    numbers = np.array(list(map(float, values)), dtype=np.float64)
    if kind is Kind.FLOAT32:
        return numbers.astype(np.float32).astype(str).astype(np.float64)
    return numbers + 0.0
