import itertools
from bisect import bisect_right
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from id3sql.learn.binning import choose_edges
from id3sql.tree import Kind
from id3sql.tree.values import coerce

NUMBER_KINDS = (Kind.INTEGER, Kind.DECIMAL, Kind.FLOAT, Kind.FLOAT32)


def edges_of(values, kind=Kind.FLOAT, dtype=None):
    return choose_edges(*np.unique(np.array(values, dtype), return_counts=True), kind)


def assert_a_bin_each(values, edges, kind):
    assert all(low < high for low, high in itertools.pairwise(edges))
    for edge in edges:
        assert (coerce(edge, kind), type(coerce(edge, kind))) == (edge, type(edge))
    assert len({bisect_right(edges, value) for value in values}) == len(set(values))


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([], ()),
        ([7], (7, 8)),
        ([1, 2, 3], (1, 2, 3, 4)),
        ([17, 42, 98, 103], (17, 30, 50, 100, 104)),
        ([0.5, 0.671, 0.672], (0.4995, 0.6, 0.6715, 0.6725)),
        ([-np.inf, 3, np.inf], (3, 4)),
        ([-np.inf, np.inf], (0,)),
    ],
)
def test_edges_are_round(values, expected):
    assert edges_of(values, dtype=float) == expected


@given(st.lists(st.floats(allow_nan=False), min_size=1, max_size=30))
@example([1e308, -1e308, 1e-320, 0.0, 5e-324])
@example([1.0, 1.0000000000000002, 1.0000000000000004])
@example([2.0**70, 2.0**70 + 2**18])
@example([-1.7976931348623157e308, 0.5, 1.7976931348623157e308])
def test_doubles_get_a_bin_each(values):
    values = [value for value in values if np.isfinite(value)]
    edges = edges_of(values, dtype=float)
    assert_a_bin_each(values, edges, Kind.FLOAT)
    if values and max(map(abs, values)) < 1e308:
        assert edges[0] <= min(values) <= max(values) < edges[-1]


@given(st.lists(st.floats(width=32, allow_nan=False, allow_infinity=False), max_size=30))
@example([1.0, 1.0000001, 1.0000002, 16777216.0, 16777218.0])
def test_singles_get_a_bin_each(singles):
    values = [coerce(single, Kind.FLOAT32) for single in singles]
    assert_a_bin_each(values, edges_of(values, Kind.FLOAT32, float), Kind.FLOAT32)


@given(
    st.lists(st.integers(-(2**63), 2**63 - 1) | st.integers(-(10**65), 10**65), min_size=1),
    st.sampled_from([Kind.INTEGER, Kind.DECIMAL]),
)
@example([-(2**63), 2**63 - 2, 2**63 - 1], Kind.INTEGER)
def test_integers_of_any_size_get_a_bin_each(values, kind):
    fits = all(-(2**63) <= value < 2**63 for value in values)
    edges = edges_of(values, kind, np.int64 if fits else object)
    assert_a_bin_each(values, edges, kind)
    assert edges[0] <= min(values) <= max(values) < edges[-1]


@pytest.mark.parametrize(
    ("kind", "unit", "moments"),
    [(Kind.DATE, "D", st.dates()), (Kind.DATETIME, "s", st.datetimes())],
)
@given(data=st.data())
def test_dates_get_a_bin_each(kind, unit, moments, data):
    ends = st.sampled_from([datetime.min, datetime.max])
    values = [coerce(each, kind) for each in data.draw(st.lists(moments | ends, min_size=1))]
    edges = edges_of(np.array(values, f"M8[{unit}]").astype(np.int64), kind)
    assert_a_bin_each(values, edges, kind)
    assert edges[0] <= min(values)


def test_date_edges_start_years_months_and_hours():
    days = np.array(["2023-11-20", "2024-02-10", "2024-03-05"], "M8[D]").astype(np.int64)
    assert edges_of(days, Kind.DATE)[1:-1] == (date(2024, 1, 1), date(2024, 3, 1))
    seconds = np.array(["2024-05-06T09:41:07", "2024-05-06T10:20"], "M8[s]").astype(np.int64)
    assert edges_of(seconds, Kind.DATETIME)[1] == datetime(2024, 5, 6, 10)


@settings(max_examples=30)
@given(st.integers(0, 999), st.sampled_from([1, 40, 2000]), st.sampled_from([1, 100]))
def test_the_same_numbers_give_the_same_edges_in_every_kind(seed, count, divisor):
    values = np.random.default_rng(seed).integers(-20_000, 20_000, count) / divisor
    found = {tuple(Decimal(str(edge)) for edge in edges_of(values, kind)) for kind in NUMBER_KINDS}
    [edges] = found
    if divisor == 1:
        assert edges_of(values, Kind.INTEGER, np.int64) == edges
    elif (values % 1).any():
        assert set(map(float, edges)).isdisjoint(values)


def test_quantiles_are_even_and_hit_round_thresholds():
    values = np.random.default_rng(0).uniform(20_000, 150_000, 16_000).round(2)
    edges = edges_of(values)
    rows = np.bincount(np.searchsorted(edges, values, "right"), minlength=len(edges) + 1)
    assert 245 <= len(edges) <= 254
    assert {50_000, 75_000, 100_000, 125_000} <= set(edges)
    assert rows[0] == rows[-1] == 0
    assert rows.max() <= 2.1 * len(values) / 252


@pytest.mark.parametrize("heavy", [1, 60, 400])
def test_heavy_values_waste_no_bins(heavy):
    values, rows = np.arange(4000), np.ones(4000, dtype=np.int64)
    rows[: heavy * 10 : 10] = 10_000
    edges = choose_edges(values, rows, Kind.INTEGER)
    assert 240 <= len(edges) <= 254
    if heavy < 100:
        assert all({value, value + 1} <= set(edges) for value in range(0, heavy * 10, 10))
