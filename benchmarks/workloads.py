"""The tables that are timed: their names, sizes and rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import generators

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
FLIGHTS = DATA / "flights.csv.gz"
CONNECT4 = DATA / "connect-4.csv.gz"
CHUNK_ROWS = 50_000
MAX_TEST_ROWS = 100_000

HEADLINE = ("agrawal", "text")
USUAL = ("flights", *HEADLINE, "wide", "classes", "small")
LARGE = ("agrawal-20m", "text-20m")
# These have no side A: one-hot coding them takes tens of GB.
ON_REQUEST = (*LARGE, "slanted", "distinct")


@dataclass(frozen=True)
class Workload:
    table: str
    """Holds the row count, so that a table is reused only at the same scale."""
    target: str
    rows: int
    chunks: Callable[[], Iterator[pd.DataFrame]]
    test_chunks: Callable[[], Iterator[pd.DataFrame]]

    @property
    def test_table(self):
        return f"{self.table}_test"


def workloads(scale=1.0, function=7):
    """By name. Those made from a public data set are left out where its file is absent."""

    def scaled(rows):
        return max(100, round(rows * scale))

    loans = partial(generators.agrawal, function=function)
    found = {
        "agrawal": _generated(f"agrawal{function}", loans, scaled(2_000_000)),
        "text": _generated("text", generators.text, scaled(2_000_000)),
        "amounts": _generated("amounts", generators.amounts, scaled(2_000_000)),
        "wide": _generated("wide", generators.wide, scaled(200_000)),
        "classes": _generated("classes", generators.classes, scaled(200_000)),
        "small": _generated(f"agrawal{function}", loans, 1000),
        "agrawal-20m": _generated(f"agrawal{function}", loans, scaled(20_000_000)),
        "text-20m": _generated("text", generators.text, scaled(20_000_000)),
        "slanted": _generated("slanted", generators.slanted, scaled(10_000_000)),
        "distinct": _generated("distinct", generators.distinct, scaled(2_000_000)),
    }
    if FLIGHTS.exists():
        found["flights"] = _from_file("flights", FLIGHTS, "late", scale)
    if CONNECT4.exists():
        found["connect-4"] = _from_file("connect4", CONNECT4, "class", scale, hold_out=False)
    return found


def _generated(name, generate, rows):
    def chunks(count, seed):
        rng = np.random.default_rng(seed)
        for start in range(0, count, CHUNK_ROWS):
            yield generate(rng, min(CHUNK_ROWS, count - start))

    test_chunks = partial(chunks, min(rows, MAX_TEST_ROWS), seed=2)
    return Workload(f"{name}_{rows}", "y", rows, partial(chunks, rows, seed=1), test_chunks)


def _from_file(name, path, target, scale, hold_out=True):
    frame = pd.read_csv(path, keep_default_na=False)
    frame = frame.head(max(100, round(len(frame) * scale)))
    is_test = frame.index % 5 == 4
    training = frame[~is_test] if hold_out else frame

    def chunks(part):
        return (part.iloc[start : start + CHUNK_ROWS] for start in range(0, len(part), CHUNK_ROWS))

    rows = len(training)
    return Workload(
        f"{name}_{rows}", target, rows, partial(chunks, training), partial(chunks, frame[is_test])
    )
