"""A row with a weight is that many rows."""

import random

import pytest
import sqlalchemy as sa
from hypothesis import given, settings
from hypothesis import strategies as st

import id3sql
from tests.awkward import Example, examples, shape
from tests.conftest import ENGINES
from tests.orders import options_of, orders, orders_table

ON_SQLITE = pytest.mark.engines("sqlite")


@settings(max_examples=12)
@given(example=examples(), seed=st.integers(0, 9))
def test_a_weighted_table_gives_the_tree_of_its_rows_repeated(db, from_source, example, seed):
    weights = [1, *random.Random(seed).choices([0, 1, 2, 7], k=len(example.rows) - 1)]
    repeated = {
        name: [value for value, n in zip(values, weights, strict=True) for _ in range(n)]
        for name, values in example.columns.items()
    }
    options = {"target": example.target, "classic": seed > 7}
    expected = id3sql.train(
        Example(example.types, repeated, example.target).create(db, "u"), **options
    )
    example.types["weight"], example.columns["weight"] = sa.Integer, weights
    tree = (from_source if seed % 2 else id3sql.train)(
        example.create(db), weight="weight", **options
    )
    assert (tree, tree.training.rows_without_target) == (
        expected,
        expected.training.rows_without_target,
    )


@pytest.mark.engines(*ENGINES)
@pytest.mark.parametrize("model", ["boosted amounts", "boosted six"])
def test_so_it_is_for_sums_and_for_every_figure(db, model):
    chance = random.Random(1)
    rows = [row | {"n": chance.choice([0, 1, 2, 9])} for row in orders(400)]
    copies = [row for row in rows for _ in range(row["n"])]
    table = orders_table(db, rows, n=sa.Numeric(9, 2))
    whole = orders_table(
        db, [row | {"id": at} for at, row in enumerate(copies)], "whole", n=sa.Integer
    )
    options = options_of(model, holdout_last="placed", boost=1)
    tree, expected = id3sql.train(table, weight="n", **options), id3sql.train(whole, **options)
    assert (shape(tree), tree.training.evaluations) == (
        shape(expected),
        expected.training.evaluations,
    )
    assert id3sql.segments(tree) == id3sql.segments(expected)
    assert id3sql.evaluate(tree, table) == id3sql.evaluate(expected, whole)
    where = "items > 3"
    assert id3sql.drift(tree, table, where=where) == id3sql.drift(expected, whole, where=where)


@pytest.mark.parametrize("model", ["regression", "boosted two"])
def test_weights_of_billions_do_not_overflow(db, model):
    rows = [row | {"n": 3 * 10**9} for row in orders(300)]
    table = orders_table(db, rows, n=sa.BigInteger)
    tree = id3sql.train(table, **options_of(model, weight="n", max_depth=3))
    assert (tree.rows, id3sql.evaluate(tree, table).rows, tree.leaves > 4) == (
        9 * 10**11,
        9 * 10**11,
        True,
    )
    if tree.regression:
        assert tree.majority == float(sum(row["total"] for row in rows) / 300)


@ON_SQLITE
def test_a_class_that_is_rare_by_weight_is_found_in_a_sample(db):
    chance = random.Random(0)
    amounts = [chance.randrange(10_000) for _ in range(30_000)]
    rows = [(at, x, x >= 9990, 400 if x >= 9990 else 5000) for at, x in enumerate(amounts)]
    db.create("t", {"id": sa.Integer, "x": sa.Integer, "y": sa.Boolean, "n": sa.Integer}, rows)
    tree = id3sql.train(id3sql.Table(db.url, "t"), "y", weight="n", sample=1000)
    assert [tree.predict({"x": x}) for x in (9989, 9990)] == [0, 1]
    assert tree.rows == sum(row[3] for row in rows)


@pytest.mark.parametrize(
    ("weight", "words"),
    [
        (None, "NULL in 1 of"),
        (-1, "negative in 1 of"),
        (2.5, "not a whole number"),
        (1e30, "over 1,000"),
    ],
)
def test_a_bad_weight_is_named(db, weight, words):
    db.create("t", {"id": sa.Integer, "y": sa.Integer, "n": sa.Double}, [(1, 1, 2), (2, 0, weight)])
    with pytest.raises(id3sql.Id3sqlError, match=f"The weight 'n' is {words}"):
        id3sql.train(id3sql.Table(db.url, "t"), "y", weight="n")


@ON_SQLITE
def test_a_run_is_not_judged_by_weighted_counts(db):
    rows = [row | {"n": 500 if row["late"] == "no" else 1} for row in orders(600)]
    table, store = orders_table(db, rows, n=sa.Integer), id3sql.Store(db.url)
    store.save("m", tree := id3sql.train(table, **options_of("boosted two", weight="n", boost=0)))
    assert [id3sql.score(store, "m", table, into="s").warnings for _ in range(2)] == [(), ()]
    plain = id3sql.evaluate(tree, orders_table(db, orders(50), "plain"))
    assert (plain.rows, "each row counts once" in plain.notes[0]) == (50, True)
