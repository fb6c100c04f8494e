"""Walking rows down a tree in Python, with as little work per row as can be."""

import inspect
import itertools
from bisect import bisect_right
from collections.abc import Generator, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self, TypeAlias, cast

from id3sql.errors import Id3sqlError, UnseenValueError, UsageError, did_you_mean
from id3sql.tree.features import Feature, columns_read
from id3sql.tree.nodes import Key, Node
from id3sql.tree.values import NATIVE_TYPES, Kind, Value, coerce
from id3sql.tree.words import value_words

Row: TypeAlias = Mapping[str, Any]
Batch: TypeAlias = tuple[Sequence[str], Sequence[Sequence[Any]]]
"""The names of some columns, and rows of their values."""

_NO_MATCH = -1
_ROWS = (
    "predict takes one dict from column names to values, and predict_many takes many, as from"
    " table.rows(). A frame goes to predict_frame."
)


class TableRows(itertools.chain[dict[str, Any]]):
    """A table's rows as dicts. Until one is taken, they can be had as tuples, which is quicker."""

    batches: Generator[Batch, None, None]

    @classmethod
    def of(cls, batches: Generator[Batch, None, None]) -> Self:
        rows = cast(Self, cls.from_iterable(map(as_dicts, batches)))
        rows.batches = batches
        return rows

    @property
    def is_untouched(self) -> bool:
        return inspect.getgeneratorstate(self.batches) == inspect.GEN_CREATED

    def close(self) -> None:
        self.batches.close()


def as_dicts(batch: Batch) -> list[dict[str, Any]]:
    return list(map(dict, map(zip, itertools.repeat(batch[0]), batch[1])))


class _Test(NamedTuple):
    """A Key, laid out for one look-up. A step is another test, a leaf's id or _NO_MATCH."""

    place: str | int
    """Where a row has its value."""
    column: str
    native_type: type | None
    bounds: list[Value] | None
    steps: Any  # by position among the bounds or, with no bounds, by value
    on_null: Any
    on_other: Any
    id: int


class Predictor:
    """Finds the id of the node at which a row stops."""

    def __init__(
        self,
        root: Node,
        features: Mapping[str, Feature],
        *,
        strict: bool,
        names: Sequence[str] | None = None,
    ) -> None:
        """With `names`, it is for `descend` on tuples of those columns."""
        self._columns = frozenset(each.column for each in features.values())
        self._places: Mapping[str, str | int] = {name: name for name in self._columns}
        if names is not None:
            self._places = {name: at for at, name in enumerate(names)}
        self._features = features
        self._listed = {name: frozenset(each.values or ()) for name, each in features.items()}
        self._strict = strict
        self._ids = itertools.count()
        self._start = self._lay_out(root)

    def walk(self, row: Row) -> int:
        if not (self._columns <= row.keys() if type(row) is dict else self._has_columns(row)):
            given = [str(name) for name in row.keys()]  # noqa: SIM118 (sqlite3.Row iterates values)
            raise missing_columns_error("row", given, self._features)
        return self.descend(row)

    def descend(self, row: Any) -> int:
        step = self._start
        while type(step) is not int:
            place, column, native_type, bounds, steps, on_null, on_other, key_id = step
            value = row[place]
            if type(value) is not native_type or value != value:
                value = feature_value(self._features[column], value)
            if value is None:
                step = on_null
            elif bounds is not None:
                step = steps[bisect_right(bounds, value)]
            elif (step := steps.get(value)) is None:
                step = _NO_MATCH if value in self._listed[column] else on_other
        if step != _NO_MATCH:
            return step
        if self._strict:
            raise unseen_value_error(column, value)
        return int(key_id)

    def _has_columns(self, row: Row) -> bool:
        try:
            return self._columns.issubset(row.keys())
        except AttributeError:
            raise _not_a_row(row) from None

    def _lay_out(self, node: Node) -> Any:
        node_id = next(self._ids)
        if not isinstance(node, Key):
            return node_id
        feature = self._features[node.column]
        branches = [(relation, self._lay_out(relation.child)) for relation in node.relations]
        on_null = next((step for relation, step in branches if relation.null), _NO_MATCH)
        on_other = next((step for relation, step in branches if relation.other), _NO_MATCH)
        steps: Any
        bounds: list[Value] | None
        if feature.is_categorical:
            bounds = None
            steps = {value: step for each, step in branches for value in each.values or ()}
        else:
            ranges = [(each, step) for each, step in branches if each.values is None]
            ends: set[Value] = {end for each, _ in ranges for end in (each.at_least, each.below)}
            bounds = sorted(ends - {None})
            steps = [_NO_MATCH] * (len(bounds) + 1)
            for each, step in ranges:
                first = 0 if each.at_least is None else bisect_right(bounds, each.at_least)
                stop = len(steps) if each.below is None else bisect_right(bounds, each.below)
                steps[first:stop] = [step] * (stop - first)
        native_type = None if feature.part else NATIVE_TYPES[feature.kind]
        # A plain tuple unpacks faster than a named one.
        place = self._places[feature.column]
        return tuple(
            _Test(place, node.column, native_type, bounds, steps, on_null, on_other, node_id)
        )


def feature_value(feature: Feature, raw: object) -> Value | None:
    """What a tree tests, from what a row has in the feature's column."""
    try:
        if feature.part is None:
            return coerce(raw, feature.kind)
        moment = coerce(raw, Kind.DATETIME)
        return moment and feature.part.of(moment)
    except ValueError as error:
        if getattr(raw, "shape", ()):  # a whole column of a frame
            raise UsageError(f"Column {feature.column!r} holds many values. {_ROWS}") from None
        raise Id3sqlError(f"Column {feature.column!r}: {error}.") from None


def missing_columns_error(
    what: str, given: Sequence[str], features: Mapping[str, Feature]
) -> Id3sqlError:
    needed = columns_read(features)
    missing = [name for name in needed if name not in given]
    message = f"The {what} lacks {', '.join(map(repr, missing))}, which the tree uses."
    for name in given:
        if name not in needed and (hint := did_you_mean(name, missing, "")):
            return Id3sqlError(f"{message} It has {name!r}. {hint}")
    return Id3sqlError(f"{message} Give NULL (None) where a value is unknown.")


def check_rows(rows: object) -> None:
    """Refuse what would be walked as something other than rows, as a frame is by its names."""
    is_frame = hasattr(type(rows), "columns") and hasattr(type(rows), "shape")
    if is_frame or isinstance(rows, Mapping | str) or not isinstance(rows, Iterable):
        raise UsageError(f"The rows cannot be a {type(rows).__name__}. {_ROWS}")


def _not_a_row(row: object) -> UsageError:
    return UsageError(f"A row cannot be a {type(row).__name__}. {_ROWS}")


def unseen_value_error(column: str, value: Value | None) -> UnseenValueError:
    return UnseenValueError(
        f"Column {column!r} has the value {value_words(value)}, for which the tree has no branch."
        " Train again on rows that have it, or with --on-unseen majority."
    )
