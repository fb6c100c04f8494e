"""Tables for the learner's tests, as dicts of lists."""

import csv
import gzip

import numpy as np
from hypothesis import strategies as st

from tests.support import shared_data


def public_table(name):
    """A public set with every cell as text, and its target."""
    path = shared_data(name)
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    columns = [[cell or None for cell in cells] for cells in zip(*rows, strict=True)]
    return dict(zip(header, columns, strict=True)), header[-1]


def as_lists(**columns):
    return {name: np.asarray(values).tolist() for name, values in columns.items()}


def mixed_table(seed, rows, classes, noise=0.1):
    """Numbers and text, with and without NULLs. The target `y` depends on three of them."""
    rng = np.random.default_rng(seed)
    size, rate = rng.integers(0, 12, rows), rng.integers(0, 30, rows) / 4
    colour, flag = rng.integers(0, 6, rows), rng.integers(0, 2, rows)
    labels = (size // 5 + (rate > 3) + colour * colour // 3) % classes
    labels = np.where(rng.random(rows) < noise, rng.integers(0, classes, rows), labels)

    def with_nulls(values):
        return np.where(rng.random(rows) < 0.15, None, values.astype(object))

    return as_lists(
        size=size,
        colour=with_nulls(colour.astype(str)),
        rate=with_nulls(rate),
        flag=flag.astype(str),
        y=labels,
    )


mixed_tables = st.builds(
    mixed_table,
    seed=st.integers(0, 10**6),
    rows=st.integers(50, 250),
    classes=st.sampled_from([2, 3, 4, 7]),
    noise=st.sampled_from([0, 0.1, 0.5]),
)
