"""The same rows give the same tree and the same scores on every engine as on SQLite."""

import itertools
import random
from contextlib import closing
from datetime import date, datetime, timedelta
from decimal import Decimal

import pytest
import sqlalchemy as sa

import id3sql
from id3sql.tree.values import coerce
from tests.awkward import NAMES, TYPES, shape, stored_counts, walked_counts
from tests.servers.database import SQLiteDatabase

pytestmark = pytest.mark.engines("mysql", "mariadb", "postgresql", "trino")

SCORE = "prediction, confidence, p_positive, node_id"


@pytest.fixture
def both(db, tmp_path):
    """Loads rows into the engine and into SQLite, and gives a Table on each."""
    with closing(SQLiteDatabase(tmp_path / "reference.db")) as reference:

        def load(columns, rows, key=("id",)):
            for each in (db, reference):
                each.create("t", columns, rows, key=key)
            return [id3sql.Table(each.url, "t", key=key) for each in (db, reference)]

        yield load


def same_tree(tables, target, **settings):
    tree, expected = (id3sql.train(table, target, **settings) for table in tables)
    assert shape(tree) == shape(expected)
    assert tree.features == expected.features
    assert tree.training.evaluations == expected.training.evaluations
    return tree


def check_scores(db, tree, table, reference):
    """Published and exported scores equal Python's answers for the rows as SQLite holds them."""
    expected = {}
    for row in reference.rows():
        place = tree.locate(row)
        positive = None if tree.positive is None else place.probabilities[tree.positive]
        expected[row["id"]] = (place.label, place.confidence, positive, place.id)

    def by_key(rows):
        return {key: (coerce(label, tree.target_kind), *rest) for key, label, *rest in rows}

    store = id3sql.Store(db.store_url)
    store.save("model", tree)
    id3sql.score(store, "model@latest", table, into="scores", force=True)
    assert by_key(db.rows(f"SELECT id, {SCORE} FROM scores")) == expected
    assert by_key(db.rows(id3sql.to_sql(tree, table).rstrip(";"))) == expected


def awkward_rows(labels, seed):
    """A column of each type. Trino has only lower-case names."""
    draw = random.Random(seed)
    names = [name.lower() for name in NAMES[: len(TYPES)]]
    columns = {name: kind for name, (kind, _) in zip(names, TYPES, strict=True)}
    rows = []
    for key in range(600):
        places = [draw.randrange(len(values) + 1) for _, values in TYPES]
        values = [[*values, None][at] for at, (_, values) in zip(places, TYPES, strict=True)]
        signal = sum(at % 3 == 0 for at in places) + (draw.random() < 0.05)
        rows.append((key, *values, labels[signal % len(labels)]))
    return columns, rows


@pytest.mark.parametrize("settings", [{"classic": True}, {"prune": False}], ids=str)
def test_awkward_names_and_values(db, both, settings):
    kind, labels = TYPES[0][0], ["a", "A", "a ", "don't", "a\\b", "😀"]
    columns, rows = awkward_rows(labels, seed=1)
    tables = both({"id": sa.Integer, **columns, "label": kind}, rows)
    tree = same_tree(tables, "label", **settings)
    assert len(tree.features) >= 5
    assert walked_counts(tree, tables[0].rows()) == stored_counts(tree)
    assert id3sql.evaluate(tree, tables[0]) == id3sql.evaluate(tree, tables[1])
    assert id3sql.drift(tree, tables[0]) == id3sql.drift(tree, tables[1])
    # Other rows stop short of the leaves, at values that a Key never met.
    tables = both({"id": sa.Integer, **columns, "label": kind}, awkward_rows(labels, seed=2)[1])
    check_scores(db, tree, *tables)


@pytest.mark.parametrize(("kind", "labels"), TYPES[2:], ids=lambda each: type(each).__name__)
def test_labels_of_every_type(db, both, kind, labels):
    rows = [(key, key % len(labels), labels[key % len(labels)]) for key in range(40)]
    tables = both({"id": sa.Integer, "x": sa.Integer, "label": kind}, rows)
    check_scores(db, same_tree(tables, "label", classic=True), *tables)


@pytest.mark.parametrize(
    ("key", "settings"),
    [
        (("id",), {"holdout": 0.2}),
        (("code",), {"holdout": 0.2}),
        (("day", "code"), {"cv": 2}),
        ((), {"holdout": 0.1, "holdout_by": "price"}),
    ],
    ids=["integer", "text", "composite", "none"],
)
@pytest.mark.slow
def test_large_tables_are_sampled_alike(both, key, settings):
    draw = random.Random(3)
    columns = {
        "id": sa.BigInteger,
        "day": sa.Date,
        "code": sa.String(20),
        "price": sa.Numeric(9, 2),
        "weight": sa.Double,
        "seen": sa.DateTime,
        "town": sa.String(20),
        "label": sa.Integer,
    }
    rows = []
    for at in range(26_000):
        cents, weight, second = draw.randrange(-9999, 99999), draw.gauss(), draw.randrange(10**8)
        town = int(draw.paretovariate(0.35))
        label = (cents > 30_000) + (weight > 0.3) + (second > 4e7) + (town % 2) + draw.random() * 2
        day, seen = date(1960, 1, 1) + timedelta(at % 9000), datetime(2020, 1, 1)
        values = Decimal(cents) / 100, weight, seen + timedelta(seconds=second), f"é{town % 5000}"
        rows.append(((at - 9000) * 10**11, day, f"ü{at}", *values, int(label > 3)))
    features = ["price", "weight", "seen", "town"]
    tree = same_tree(both(columns, rows, key), "label", features=features, max_depth=4, **settings)
    assert set(tree.features) == set(features)
    assert tree.features["town"].is_pooled


@pytest.mark.slow
def test_a_tree_of_5000_leaves(db, both):
    draw = random.Random(4)
    columns = {"id": sa.Integer, **dict.fromkeys("abcde", sa.String(4)), "label": sa.String(4)}
    rows = [
        (key, *values, draw.choice("xyz"))
        for key, values in enumerate(itertools.product("pqrstu", repeat=5))
    ]
    tables = both(columns, rows)
    tree = same_tree(tables, "label", classic=True)
    assert tree.leaves >= 5000
    assert id3sql.evaluate(tree, tables[0]).accuracy == 1
    check_scores(db, tree, *tables)
