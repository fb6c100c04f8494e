"""Only counts leave the database; one tree; one answer."""

import logging
import random
import re
import threading

import numpy as np
import pytest
import sqlalchemy as sa
from hypothesis import given, settings
from hypothesis import strategies as st

import id3sql
from id3sql.learn.classification import grow
from id3sql.learn.counts import ROOT, Counts
from id3sql.sql.conditions import matches
from id3sql.tree import Key, Settings
from id3sql.tree.values import coerce
from tests.awkward import Example, examples, shape, sql_scores, stored_counts, walked_counts
from tests.memory import prepare, train_in_memory


@settings(max_examples=40)
@given(example=examples(), classic=st.booleans(), reverse=st.booleans())
def test_every_engine_and_path_grows_the_tree_of_the_rows_in_memory(
    db, from_source, example, classic, reverse
):
    table = example.create(db, reverse=reverse)
    expected = shape(train_in_memory(example.columns, example.target, classic=classic))
    assert shape(id3sql.train(table, example.target, classic=classic)) == expected
    assert shape(from_source(table, example.target, classic=classic)) == expected


@settings(max_examples=40)
@given(example=examples(), classic=st.booleans())
def test_python_and_sql_give_every_row_one_answer(db, example, classic):
    table = example.create(db)
    # Half of the rows, so that the other half has values that the tree never saw.
    training = table.filter("id % 2 = 0")
    tree = id3sql.train(training, example.target, classic=classic)

    in_sql = sql_scores(db, tree, table)
    assert {row["id"]: tree.locate(row).id for row in table.rows()} == in_sql
    assert dict(enumerate(tree.locate(row).id for row in example.rows)) == in_sql

    labelled = [
        row | {tree.target: coerce(row[tree.target], tree.target_kind)}
        for row in training.rows()
        if row[tree.target] is not None
    ]
    assert walked_counts(tree, labelled) == stored_counts(tree)


class PlainCounter:
    """The slow, obvious method: one count_by for each node and column, filtered by the path."""

    is_stable = True

    def __init__(self, table, layout, target):
        self.table, self.layout, self.target = table, layout, target
        with table.open() as reader:
            self.source = reader.source
        self.paths = {ROOT: ["1 = 1"]}

    def move(self, splits):
        paths = {}
        for split in splits:
            feature = self.layout.features[split.feature]
            column = self.source.column(feature.name)
            for branch in split.branches:
                test = matches(
                    self.source.dialect, column, feature, feature.condition(branch.codes)
                )
                paths[branch.node] = [*self.paths[split.node], test]
        self.paths = paths

    def count(self, nodes, rows):
        layout, keys, amounts = self.layout, [], []
        for node in nodes:
            where = " AND ".join(self.paths[node])
            for feature, offset in zip(layout.features, layout.offsets, strict=True):
                counts = self.table.count_by(feature.name, self.target.name, where=where)
                for (value, label), amount in counts.items():
                    cell = node * layout.cells + offset + code_of(feature, value)
                    keys.append(cell * layout.classes + self.target.values.index(label))
                    amounts.append(amount)
        distinct, at = np.unique(keys, return_inverse=True)
        return Counts(distinct, np.bincount(at, amounts).astype(np.int64))


def code_of(feature, value):
    if value is None:
        return 0
    if feature.is_categorical:
        return 1 + feature.values.index(value)
    return 1 + sum(edge <= value for edge in feature.edges)


def loans(size, seed=0):
    choose = random.Random(seed)
    rows = []
    for number in range(size):
        age, salary = choose.randint(18, 80), round(choose.lognormvariate(10.5, 0.6), 2)
        plan = choose.choices(["basic", "plus", "max", None], [10, 5, 2, 1])[0]
        city = f"city{min(int(choose.expovariate(0.2)), 45)}"
        is_good = (salary > 40_000 + 300 * age) != (plan == "plus") or city in ("city3", "city7")
        label = "good" if is_good != (choose.random() < 0.05) else "bad"
        rows.append((number, age, None if number % 17 == 0 else salary, plan, city, label))
    return rows


LOAN_COLUMNS = {
    "id": sa.Integer,
    "age": sa.Integer,
    "salary": sa.Double,
    "plan": sa.String(10),
    "city": sa.String(10),
    "risk": sa.String(10),
}


def test_fast_counting_equals_one_count_by_for_each_node_and_column(db):
    rows = loans(600)
    db.create("loans", LOAN_COLUMNS, rows)
    table, options = id3sql.Table(db.url, "loans"), Settings(max_depth=4)
    columns = dict(list(zip(LOAN_COLUMNS, zip(*rows, strict=True), strict=True))[1:])
    _, layout, _, target = prepare(columns, "risk", options)
    plain = PlainCounter(table, layout, target)
    root = plain.count(range(ROOT, ROOT + 1), len(rows))
    assert (
        id3sql.train(table, "risk", max_depth=4).root
        == grow(plain, layout, root, target, options).root
    )


def test_a_large_table_gives_one_tree_on_any_path_with_any_connections(db, from_source, tmp_path):
    rows = loans(32_000)
    rows[5] = (*rows[5][:3], "once", *rows[5][4:])  # values and a class that a sample will miss
    rows[7] = (*rows[7][:5], "unknown")
    db.create("loans", LOAN_COLUMNS, rows)
    table = id3sql.Table(db.url, "loans")
    tree = id3sql.train(table, "risk", max_depth=6)

    assert tree.classes == ("bad", "good", "unknown")
    assert "once" in tree.features["plan"].values
    assert walked_counts(tree, table.rows()) == stored_counts(tree)
    for connections in (1, 3):
        assert id3sql.train(table, "risk", max_depth=6, connections=connections) == tree
    assert from_source(table, "risk", max_depth=6, server_memory=1) == tree


def test_a_wide_table_with_many_classes_gives_the_tree_of_the_rows_in_memory(db, from_source):
    """Its codes take several words, and most rows reach a leaf long before the last level."""
    choose, size = random.Random(3), 9000
    columns = {f"n{at}": choose.choices([None, *range(300)], k=size) for at in range(14)}
    columns |= {f"t{at}": choose.choices([None, *"abcdefg"[: at + 2]], k=size) for at in range(5)}
    columns["y"] = [
        0 if (a or 0) < 200 else (b or 150) // 20 + 20 * (c == "a")
        for a, b, c in zip(columns["n3"], columns["n11"], columns["t4"], strict=True)
    ]
    types = {name: sa.String(1) if name[0] == "t" else sa.Integer for name in columns}
    table = Example(types, columns, "y").create(db)
    expected = shape(train_in_memory(columns, "y"))
    for train in (id3sql.train, from_source):
        assert shape(train(table, "y", task="classification")) == expected


@pytest.mark.engines("sqlite", "mysql")
@pytest.mark.parametrize(("first", "step"), [(0, 1), (1, 10), (-15_000, 1), (2**40, 4096)])
def test_a_sample_is_the_same_with_and_without_an_index(db, first, step):
    rows = [(first + step * row[0], *row[1:]) for row in loans(21_000)]
    db.create("loans", LOAN_COLUMNS | {"id": sa.BigInteger}, rows)
    indexed = id3sql.train(id3sql.Table(db.url, "loans"), "risk", features=["salary"], max_depth=2)
    scanned = id3sql.Table(db.url, "SELECT * FROM loans", key=["id"])
    assert len(indexed.features["salary"].edges) > 200
    assert id3sql.train(scanned, "risk", features=["salary"], max_depth=2) == indexed


def test_a_large_table_with_no_key_gives_one_tree_in_any_row_order(db):
    rows = [row[1:] for row in loans(21_000)]
    columns = dict(list(LOAN_COLUMNS.items())[1:])
    db.create("forward", columns, rows)
    db.create("backward", columns, rows[::-1])
    forward, backward = (
        id3sql.train(id3sql.Table(db.url, name), "risk", max_depth=5)
        for name in ("forward", "backward")
    )
    assert forward == backward
    assert forward.leaves > 10


def test_cross_validation_is_the_same_on_both_paths_and_covers_each_row_once(db, from_source):
    db.create("loans", LOAN_COLUMNS, loans(1500))
    table = id3sql.Table(db.url, "loans")
    options = {"max_depth": 3, "holdout": 0.2, "cv": 3}
    tree = id3sql.train(table, "risk", **options)
    held_out, folds = tree.training.evaluations
    assert (folds["rows"], held_out["rows"] + tree.rows) == (tree.rows, 1500)
    assert 250 < held_out["rows"] < 350
    assert from_source(table, "risk", **options).training.evaluations == (held_out, folds)


def test_training_fetches_only_grouped_counts(db, caplog):
    db.create("loans", LOAN_COLUMNS, loans(2000))
    with caplog.at_level(logging.DEBUG, "id3sql.sql"):
        tree = id3sql.train(id3sql.Table(db.url, "loans"), "risk", max_depth=3)
    reads = [
        statement
        for statement in caplog.messages
        if re.match("SELECT|WITH", statement) and re.search(r"FROM .?(loans|id3sql_)", statement)
    ]
    assert len(reads) > 3
    assert [each for each in reads if not re.search(r"COUNT\(|LIMIT [01]\b", each)] == []
    assert tree.training.queries == len(caplog.messages) < 60


@pytest.mark.parametrize("path", ["coded", "source"])
def test_a_table_that_changes_during_training_gives_counts_that_add_up(db, from_source, path):
    db.create("loans", LOAN_COLUMNS, loans(22_000))
    if db.name == "sqlite":
        db.execute("PRAGMA journal_mode = WAL")
    done, writes = threading.Event(), []

    def write():
        while not done.is_set():
            at = len(writes)
            db.execute(
                f"UPDATE loans SET age = 98 - age, plan = 'new{at}', risk = 'r{at % 3}'"
                f" WHERE id IN ({at * 7}, {21_999 - at * 7})"
            )
            writes.append(at)

    writer = threading.Thread(target=write)
    writer.start()
    try:
        train = id3sql.train if path == "coded" else from_source
        tree = train(id3sql.Table(db.url, "loans"), "risk", max_depth=5)
    finally:
        done.set()
        writer.join()
    assert writes
    assert 22_000 - 2 * len(writes) <= tree.rows <= 22_000
    for place in tree.places:
        if isinstance(place.node, Key):
            below = [child.node.counts for child in place.children]
            assert tuple(map(sum, zip(*below, strict=True))) == place.node.counts


@pytest.mark.engines("sqlite")
@pytest.mark.parametrize("depth", [3, 4, 5, 6])
def test_a_recount_changes_nothing_where_the_last_cuts_have_moved(db, from_source, depth):
    choose = random.Random(depth)
    columns = {name: [choose.randrange(40) for _ in range(4000)] for name in "abc"}
    columns["y"] = [
        int(sum(row) + choose.gauss(0, 25) > 70) for row in zip(*columns.values(), strict=True)
    ]
    table = Example(dict.fromkeys(columns, sa.Integer), columns, "y").create(db)
    assert shape(id3sql.train(table, "y", max_depth=depth)) == shape(
        from_source(table, "y", max_depth=depth)
    )
