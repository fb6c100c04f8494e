"""A frame of any library, through Narwhals: its columns, and a new frame like it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import narwhals as nw
from numpy.typing import NDArray

from id3sql.errors import UsageError
from id3sql.frames.columns import Factorized, FrameColumn

_TWO_OF_A_NAME = "The frame has two columns of one name. Rename one."


class Frame(Mapping[str, FrameColumn]):
    """A pandas, Polars or Arrow frame. A column is read when it is asked for."""

    def __init__(self, native: object, names: Sequence[str] = ()) -> None:
        """`names` stand in for its own."""
        try:
            frame = nw.from_native(native, eager_only=True, pass_through=True)
        except nw.exceptions.DuplicateError:
            raise UsageError(_TWO_OF_A_NAME) from None
        if not isinstance(frame, nw.DataFrame):
            mend = " Call its collect()." * hasattr(native, "collect")
            raise UsageError(
                f"It takes a pandas or Polars DataFrame, not {type(native).__name__}.{mend}"
            )
        self._frame = frame
        self._series = dict(
            zip(names or map(str, frame.columns), frame.iter_columns(), strict=True)
        )
        if len(self._series) < len(frame.columns):
            raise UsageError(_TWO_OF_A_NAME)
        self._index = nw.maybe_get_index(frame)
        self.index_names = [
            str(each) for each in getattr(self._index, "names", ()) if each is not None
        ]
        """A pandas index counts as columns where it has a name."""
        self.rows = len(frame)

    def __getitem__(self, name: str) -> FrameColumn:
        if name in self._series:
            return FrameColumn.of_series(name, self._series[name])
        if self._index is None or name not in self.index_names:
            raise KeyError(name)
        level = self._index.get_level_values([*map(str, self._index.names)].index(name))
        return FrameColumn.of_series(name, nw.from_native(level.to_series(), series_only=True))

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys([*self.index_names, *self._series]))

    def __len__(self) -> int:
        return len({*self.index_names, *self._series})

    def alike(self, columns: Mapping[str, Factorized | NDArray[Any]]) -> Any:
        """A frame of the same library and index, from arrays or from `factorized` values."""
        backend = self._frame.implementation

        def series(name: str, values: Any) -> Any:
            if not isinstance(values, tuple):
                found = nw.new_series(name, values, backend=backend)
                return found.fill_nan(None) if found.dtype.is_float() else found
            distinct, indexes = values
            is_text = all(isinstance(each, str | None) for each in distinct)
            dtype = nw.String() if is_text and not backend.is_pandas_like() else None
            return nw.new_series(name, distinct, dtype, backend=backend)[indexes]

        parts = {name: nw.maybe_reset_index(series(name, each)) for name, each in columns.items()}
        native = nw.from_dict(parts, backend=backend).to_native()
        return native if self._index is None else native.set_axis(self._index)
