"""Finding each column's categories or bin edges with count queries.

Edges come from all rows of a small table, and from a class-aware sample of a large one: the rows
of its rare classes, and a share of the others that its key alone determines.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from id3sql.counting.categories import MAX_VALUES, Categories, with_values
from id3sql.counting.edges import OrderedSample, close_gaps
from id3sql.counting.extent import SAMPLE_ROWS, can_sample, measure_extent
from id3sql.counting.growth_sample import GrowthSample, sample_size, sampled_from
from id3sql.counting.rare_classes import Classes, clustered_classes, may_have_rare
from id3sql.counting.row_numbers import is_row_number
from id3sql.counting.sampling import (
    SHORT_TEXT_BYTES,
    ValueCounts,
    count_values,
    short_value,
    summed,
)
from id3sql.counting.selection import InputColumn, InputColumns
from id3sql.engines.aggregator import LABEL, WEIGHT
from id3sql.engines.session import Session
from id3sql.sql.compose import TRUE, Sql, any_of, batched, case, join, sql
from id3sql.sql.hashing import in_runs
from id3sql.sql.layers import named
from id3sql.sql.schema import Column
from id3sql.table.reader import Partition, Reader
from id3sql.table.source import Source
from id3sql.tree import Feature, Kind, Settings, Value
from id3sql.tree.amounts import Scale
from id3sql.tree.values import coerce

_COLUMNS_PER_QUERY = 16


class Profile:
    """The Features of the target and the inputs. Their counts only rank the values."""

    def __init__(
        self, reader: Reader, whole: Source, selection: InputColumns, settings: Settings
    ) -> None:
        """`whole` is the reader's source with the held-out rows."""
        self._reader = reader
        self._whole = whole
        self.column = selection.target.column
        """The target's."""
        self.scale: Scale | None = None
        """Of a regression target."""
        self._amount = None
        if settings.task == "regression":
            self._amount = replace(selection.target, is_categorical=False)
            selection = replace(selection, target=_as_one_class(selection.target))
        self._selection = selection
        self._settings = settings
        self._inputs = {each.name: each for each in (selection.target, *selection.features)}
        self.categories = Categories(reader, selection.target, settings)
        self._binned = {each.name: each.fixed for each in selection.features if each.fixed}
        self.left_out = dict(selection.left_out)
        self._clustered: dict[str, set[Value]] = {}
        self._marked: dict[str, Feature] = {}
        least = sampled_from(settings, reader.source)
        self.extent = measure_extent(reader, self.column, least)
        self.rows = self.extent.rows
        self._is_large = self.rows > 2 * SAMPLE_ROWS
        is_spread = (self._is_large or self.rows >= least) and can_sample(reader, self.extent)
        self._has_sample = is_spread or not self._is_large
        self._is_spread = is_spread
        if self._amount:
            counts = (0, self.extent.weighted_rows, 0)
            self.categories.features[self.column.name] = Feature(
                self.column.name, Kind.INTEGER, (1,), counts=counts
            )
        self._read()

    @property
    def target(self) -> Feature:
        return self.categories.features[self._selection.target.name]

    @property
    def features(self) -> list[Feature]:
        found = self.categories.features | self._marked | self._binned
        names = (each.name for each in self._selection.features)
        return [found[name] for name in names if name not in self.left_out]

    def correct(self, overflowing: Sequence[str]) -> bool:
        """Look again at columns that had unlisted values. False if that changes nothing."""
        missed = [self._inputs[name] for name in overflowing if name in self.categories.guessed]
        self.categories.count_all(missed)
        if self._selection.target in missed:  # a class so rare that the sample had none of it
            self._marked.clear()
            self._read()
        self._add_marks()
        return bool(missed)

    def growth_sample(self, most: int | None = None) -> GrowthSample:
        """With `most`, one of no more rows than that, unless the user has chosen a size."""
        settings = self._settings
        size, least = sample_size(settings, self.rows), sampled_from(settings, self._reader.source)
        if size is not None and most is not None and settings.sample is None:
            size, least = most, most * least / (sample_size(settings) or 1)
        if size is None or not (self._is_spread and self.rows >= least):
            return GrowthSample(self.extent)
        return GrowthSample.of(self._reader, self.extent, size, self.classes())

    def _read(self) -> None:
        reader, categories = self._reader, self.categories
        pending = [
            each
            for each in self._inputs.values()
            if each.fixed is None and each.name not in categories.features
        ]
        pending += [self._amount] if self._amount else []
        if self._has_sample:
            # Numbers come back faster by themselves, which is worth a second scan if that is short.
            is_apart = reader.aggregator.lists_fractions and (reader.keys or not self._is_large)
            numbers = [each for each in pending if is_apart and each.has_number_bins]
            for group in ([each for each in pending if each not in numbers], numbers):
                for batch in batched(group, _COLUMNS_PER_QUERY):
                    self._read_sample(batch)
        else:
            categories.refuse_many_classes_early()
            categories.count_all([each for each in pending if each.is_categorical])
            ordered = [each for each in pending if not each.is_categorical]
            for batch in batched(ordered, _COLUMNS_PER_QUERY):
                self._read_sorted(batch)
        self._add_marks()

    def classes(self) -> Classes:
        target = self._selection.target
        is_counted = target.name not in self.categories.guessed
        return Classes(
            self._reader, target, self.target, self.extent.weighted_rows, is_counted=is_counted
        )

    def _in_sample(self, partition: Partition) -> Sql:
        return self.extent.in_sample(partition) if self._is_large else TRUE

    def _read_sample(self, inputs: Sequence[InputColumn]) -> None:
        """The first batch has the target, whose classes the others need."""
        target, categories = self._selection.target, self.categories
        label = short_value(self._reader.source.dialect, target)
        self._reader.scans += not (self._is_large and self.extent.is_indexed(self._reader))
        found = count_values(self._reader, inputs, label, self._in_sample)
        samples = dict(zip(inputs, found, strict=True))
        values = {each: summed(samples[each].values()) for each in inputs if each.is_categorical}
        class_rows = [*values.get(target, {}).values()]
        if self._is_large and 0 < len(class_rows) <= MAX_VALUES and may_have_rare(class_rows):
            del values[target]
            categories.count_all([target])
        categories.take_sample(values, is_whole=not self._is_large)

        labels = self.target.values or ()
        indexes = {self._label_key(each): at for at, each in enumerate(labels)}

        def by_class(column: InputColumn) -> dict[int, ValueCounts]:
            parts = defaultdict(list)
            for raw, counts in samples[column].items():
                parts[indexes.get(self._label_key(raw), -1)].append(counts)
            return {at: each[0] if len(each) == 1 else summed(each) for at, each in parts.items()}

        for column in values:
            clustered = clustered_classes(by_class(column)) - {-1}
            self._clustered[column.name] = {labels[at] for at in clustered}
        if ordered := {each: by_class(each) for each in inputs if not each.is_categorical}:
            classes = self.classes()
            if self._is_large and classes.rare:
                self._add_rare_rows(ordered, classes)
            self._set_edges(ordered, classes)

    def _label_key(self, label: Any) -> Any:
        """The same for a class and for its label in a sample, where long text is cut."""
        if (kind := self._selection.target.kind) is not Kind.TEXT:
            return coerce(label, kind)
        return (label.encode() if isinstance(label, str) else label)[:SHORT_TEXT_BYTES]

    def _add_rare_rows(
        self, samples: Mapping[InputColumn, dict[int, ValueCounts]], classes: Classes
    ) -> None:
        source = self._reader.source
        rare = classes.in_rare_sample(
            classes.strides(), lambda stride: in_runs(source.dialect, source.key, 1, stride)
        )
        self._reader.scans += 1
        found = count_values(self._reader, [*samples], classes.label, lambda _: rare)
        for by_class, more in zip(samples.values(), found, strict=True):
            by_class.update((classes.index(label), counts) for label, counts in more.items())

    def _read_sorted(self, inputs: Sequence[InputColumn]) -> None:
        """With no key to sample by, take every nth row in sorted order."""
        classes = self.classes()
        samples: dict[InputColumn, dict[int, ValueCounts]] = {}
        every_nth = sql("id3sql_r % {} = 1", self.rows // SAMPLE_ROWS)
        rare = classes.in_rare_sample(
            classes.strides(), lambda stride: sql("id3sql_r % {} = 0", stride), LABEL
        )

        def read(session: Session, column: InputColumn) -> None:
            source = self._reader.source
            outputs = {Sql("v"): column.column.exact, LABEL: classes.label, **source.weight_column}
            query = sql(
                "SELECT label, v, {count} FROM (SELECT {names}, ROW_NUMBER() OVER (ORDER BY"
                " {names}) AS id3sql_r FROM ({rows}) AS labelled WHERE v IS NOT NULL) AS ranked"
                " WHERE {wanted} GROUP BY 1, 2",
                count=source.dialect.count(source.weight and WEIGHT),
                names=join(outputs),
                rows=source.select(named(outputs)),
                wanted=any_of([every_nth, rare]),
            )
            samples[column] = defaultdict(Counter)
            for label, value, rows in session.rows(query):
                samples[column][classes.index(label)][value] += rows

        self._reader.scans += len(inputs)
        self._reader.share_out(read, inputs)
        self._set_edges({each: samples[each] for each in inputs}, classes)

    def _set_edges(
        self, found: Mapping[InputColumn, Mapping[int, ValueCounts]], classes: Classes
    ) -> None:
        step = self.rows // SAMPLE_ROWS if self._is_large else 1
        samples = [OrderedSample(*each, classes, step) for each in found.items()]
        if samples[-1].column is self._amount:
            self.scale = Scale.of([*map(float, samples.pop().numbers)])
        if not self._settings.features and len(self._selection.features) > 1:
            among = self._in_sample if self._has_sample else None
            for each in samples:
                if is_row_number(self._reader, self._whole, each, among):
                    self.left_out[each.column.name] = "numbers the rows; --features keeps it"
        samples = [each for each in samples if each.column.name not in self.left_out]
        if self._is_large:
            close_gaps(self._reader, classes, samples)
        self._binned |= {each.column.name: each.feature() for each in samples}

    def _add_marks(self) -> None:
        """A column with too many values to keep them all keeps those that mark a class."""
        for name in sorted(self.categories.pooled.difference(self._marked)):
            feature, classes = self.categories.features[name], self.classes()
            clustered = self._clustered.get(name, ())
            wanted = [
                at
                for at, label in enumerate(self.target.values or ())
                if classes.is_rare[at] or label in clustered
            ]
            marks = classes.marks(self._inputs[name], feature, wanted) if wanted else {}
            self._marked[name] = with_values(feature, marks)


def _as_one_class(target: InputColumn) -> InputColumn:
    """To the search for bins and categories, all rows that have an amount are alike."""
    one = case([(sql("{} IS NOT NULL", target.column.fetched), 1)])
    column = Column(target.name, Kind.INTEGER, "", one, one, one, Sql(""))
    return InputColumn(column, Kind.INTEGER, True)
