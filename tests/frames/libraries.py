"""The same rows in each library's frame."""

import narwhals as nw
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

MAKERS = {
    "objects": lambda rows: pd.DataFrame(rows, dtype=object),
    "arrow types": lambda rows: pa.Table.from_pylist(rows).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": lambda rows: pl.from_arrow(pa.Table.from_pylist(rows)),
    "arrow": pa.Table.from_pylist,
}
EACH_LIBRARY = pytest.mark.parametrize("library", MAKERS)


def frame_of(library, rows):
    return MAKERS[library](rows)


def rows_of(frame):
    """As tuples, with None for any kind of missing value."""
    columns = nw.from_native(frame).iter_columns()
    lists = ([None if pd.isna(each) else each for each in column.to_list()] for column in columns)
    return list(zip(*lists, strict=True))
