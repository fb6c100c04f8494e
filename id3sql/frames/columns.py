"""A column of a frame or an array, in NumPy, whichever library it came from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from decimal import Decimal
from typing import Any, Self

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from id3sql.arguments import plain
from id3sql.errors import UsageError
from id3sql.tree import Kind, Value
from id3sql.tree.values import coerce, is_missing

Factorized = tuple[Sequence[Value], NDArray[Any]]
"""The distinct values, and the index of each row's."""

_ARRAY_KINDS = {"b": Kind.BOOLEAN, "i": Kind.INTEGER, "u": Kind.INTEGER, "f": Kind.FLOAT}
# Where a column's objects are of several of these, the last one holds them all.
_OBJECT_KINDS: dict[type, Kind] = {
    bool: Kind.BOOLEAN,
    int: Kind.INTEGER,
    Decimal: Kind.DECIMAL,
    float: Kind.FLOAT,
    date: Kind.DATE,
    datetime: Kind.DATETIME,
    str: Kind.TEXT,
}


@dataclass(frozen=True)
class FrameColumn:
    name: str
    array: NDArray[Any]
    """Numbers, or datetime64 in UTC. With `distinct`, the index of each row's value in that."""
    is_null: NDArray[np.bool_]
    """Where it is set, the array's value means nothing."""
    distinct: Sequence[Value] | None = None
    is_categorical: bool = False
    """Whether the frame declares its values to be categories with no order."""
    has_zone: bool = False

    @classmethod
    def of_array(cls, name: str, array: NDArray[Any]) -> Self:
        if array.dtype.kind == "M":
            unit = "D" if array.dtype == "M8[D]" else "us"
            return cls(name, array.astype(f"M8[{unit}]", copy=False), np.isnat(array))
        if array.dtype.kind in _ARRAY_KINDS:
            return cls(name, array, array != array)
        objects = array.tolist() if array.dtype == object else plain(array)
        return cls._of_distinct(name, *_factorized_objects(objects))

    @classmethod
    def of_series(cls, name: str, series: nw.Series[Any]) -> Self:
        dtype = series.dtype
        if isinstance(dtype, nw.Datetime) and dtype.time_zone:
            series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
            return replace(cls.of_array(name, series.to_numpy()), has_zone=True)
        if dtype == nw.Datetime or dtype.is_float():
            return cls.of_array(name, series.to_numpy())
        if dtype == nw.Date:
            return cls.of_array(name, series.cast(nw.Datetime).to_numpy().astype("M8[D]"))
        if (dtype.is_integer() and dtype not in (nw.Int128, nw.UInt128)) or dtype == nw.Boolean:
            is_null = series.is_null().to_numpy()
            filled = series.fill_null(dtype.is_integer() and 0) if is_null.any() else series
            return replace(cls.of_array(name, filled.to_numpy()), is_null=is_null)
        column = cls._of_distinct(name, *_factorized(series))
        if dtype not in (nw.Categorical, nw.Enum):
            return column
        if column.kind is None:  # such as the intervals of pandas.cut
            names = [None if each is None else str(each) for each in column.distinct or ()]
            return replace(column, distinct=names)
        return replace(column, is_categorical=not nw.is_ordered_categorical(series))

    @classmethod
    def _of_distinct(cls, name: str, values: Sequence[Any], indexes: NDArray[Any]) -> Self:
        distinct = [None if is_missing(each) else _plain(each) for each in values]
        is_null = np.array([each is None for each in distinct], bool).take(indexes)
        zones = {each.tzinfo is not None for each in distinct if isinstance(each, datetime)}
        if len(zones) > 1:
            raise UsageError(
                f"Column {name!r} mixes times with and without a zone. Give each its zone."
            )
        return cls(name, indexes, is_null, distinct, has_zone=any(zones))

    def __len__(self) -> int:
        return len(self.array)

    @property
    def kind(self) -> Kind | None:
        """None if a tree cannot use it."""
        if self.distinct is not None:
            return self._kind_of_objects()
        dtype = self.array.dtype
        if dtype.kind == "M":
            return Kind.DATE if dtype == "M8[D]" else Kind.DATETIME
        return Kind.FLOAT32 if dtype == np.float32 else _ARRAY_KINDS[dtype.kind]

    def read(self, value: Value) -> Value:
        """One of the array's values as a database gives it: 0.7, and not 0.699999988."""
        return coerce(value, Kind.FLOAT32) if self.array.dtype == np.float32 else value

    def value_at(self, row: int) -> Value | None:
        if self.is_null[row]:
            return None
        return self.array[row].item() if self.distinct is None else self.distinct[self.array[row]]

    def factorized(self) -> Factorized:
        if self.distinct is not None:
            return self.distinct, self.array
        distinct, indexes = np.unique(self.array, return_inverse=True)
        return distinct.tolist(), indexes

    def _kind_of_objects(self) -> Kind | None:
        examples = {type(each): each for each in self.distinct or () if each is not None}
        found = {
            next((_OBJECT_KINDS[each] for each in its_type.mro() if each in _OBJECT_KINDS), None): x
            for its_type, x in examples.items()
        }
        if None in found:
            return None
        families = {kind.family: example for kind, example in found.items() if kind}
        if len(families) > 1:
            first, second, *_ = (f"{family} ({each!r:.40})" for family, each in families.items())
            raise UsageError(
                f"Column {self.name!r} mixes {first} and {second}. Give it one type, as with"
                " pandas.to_numeric or astype('string')."
            )
        return next((kind for kind in reversed(_OBJECT_KINDS.values()) if kind in found), Kind.TEXT)


def _plain(value: object) -> Value:
    return coerce(value, Kind.FLOAT32) if isinstance(value, np.float32) else plain(value)


def _factorized(series: nw.Series[Any]) -> Factorized:
    """By the frame's own library where it can, which is up to ten times as fast."""
    native = series.to_native()
    is_text = series.dtype in (nw.String, nw.Categorical, nw.Enum)
    if series.implementation.is_polars() and is_text:
        values = series.unique().drop_nulls().to_list()
        places = series.replace_strict(
            values, range(len(values)), default=-1, return_dtype=nw.Int32
        )
        return [*values, None], places.to_numpy()
    # Not Python's strings, which pandas compares only up to any NUL.
    is_held_by_arrow = getattr(getattr(native, "dtype", None), "storage", None) == "pyarrow"
    if is_text and hasattr(native, "factorize") and (is_held_by_arrow or series.dtype != nw.String):
        indexes, distinct = native.factorize()
        return [*distinct.to_numpy(), None], indexes
    return _factorized_objects(series.to_list())


def _factorized_objects(objects: Sequence[Any]) -> Factorized:
    try:
        places = {each: at for at, each in enumerate(dict.fromkeys(objects))}
    except TypeError:  # lists and the like, which no tree can use
        return objects, np.arange(len(objects))
    return [*places], np.fromiter(map(places.__getitem__, objects), np.intp, len(objects))
