"""Rules that hold for a few rows are found at any size, and noise is not."""

import sqlite3
from contextlib import closing
from datetime import datetime, timedelta
from decimal import Decimal

import numpy as np
import pytest
import sqlalchemy as sa
from hypothesis import example, given, settings
from hypothesis import strategies as st

import id3sql
from tests.awkward import shape
from tests.servers.database import SQLiteDatabase

RULES = ("tail", "band", "code", "identifiers", "tail in one region")


def payments(seed, rows, marked, rule):
    """Columns, and the flags of the rows that the rule marks."""
    rng = np.random.default_rng(seed)
    amount, account = rng.lognormal(4, 1, rows).round(3), rng.integers(0, rows // 3, rows)
    status, region = rng.choice([200, 301, 404, 500], rows), rng.integers(0, 4, rows)
    ranked, chosen = np.sort(amount), rng.choice(rows, marked, replace=False)
    match rule:
        case "tail":
            flags = amount >= ranked[-marked]
        case "tail in one region":
            flags = (amount >= ranked[-4 * marked]) & (region == 2)
        case "band":
            start = rng.integers(rows - marked)
            flags = (amount >= ranked[start]) & (amount <= ranked[start + marked - 1])
        case "code":
            status[chosen] = 403
            flags = status == 403
        case "identifiers":
            account[chosen] = account[chosen[np.arange(marked) % 4]]
            flags = np.isin(account, account[chosen])
        case "noise":
            flags = np.isin(np.arange(rows), chosen)
    columns = {"amount": amount, "account": account.astype(str), "status": status}
    return columns | {"region": region.astype(str), "other": rng.random(rows)}, flags


def in_sqlite(folder, columns, labels, *, key=True):
    path = folder.mktemp("rare") / "test.db"
    columns = {**columns, "fraud": labels.astype(int)}
    types = {"f": "REAL", "i": "INTEGER", "U": "TEXT"}
    names = ", ".join(f"{name} {types[each.dtype.kind]}" for name, each in columns.items())
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute(f"CREATE TABLE t ({names}{', id INTEGER PRIMARY KEY' * key})")
        connection.executemany(
            f"INSERT INTO t VALUES ({', '.join('?' * len(columns))}{', NULL' * key})",
            zip(*(each.tolist() for each in columns.values()), strict=True),
        )
    return id3sql.Table(f"sqlite:///{path}", "t")


def mistakes(tree):
    leaves = (place for place in tree.places if not place.children)
    return sum(leaf.rows - leaf.node.counts[tree.classes.index(leaf.label)] for leaf in leaves)


SIZES = {
    "seed": st.integers(0, 10**6),
    "rows": st.sampled_from([2_000, 18_000, 25_000, 40_000]),
    "marked": st.integers(15, 200),
    "key": st.booleans(),
}


@settings(max_examples=20)
@given(rule=st.sampled_from(RULES), **SIZES)
@example(rule="band", seed=0, rows=300_000, marked=15, key=True)
@example(rule="code", seed=1, rows=300_000, marked=20, key=True)
def test_a_planted_rule_is_found_exactly(tmp_path_factory, rule, seed, rows, marked, key):
    table = in_sqlite(tmp_path_factory, *payments(seed, rows, marked, rule), key=key)
    tree = id3sql.train(table, "fraud")
    assert mistakes(tree) == 0
    assert tree.leaves <= 3


@settings(max_examples=10)
@given(**SIZES)
def test_rare_noise_stays_one_leaf(tmp_path_factory, seed, rows, marked, key):
    table = in_sqlite(tmp_path_factory, *payments(seed, rows, marked, "noise"), key=key)
    assert id3sql.train(table, "fraud").leaves == 1


@pytest.mark.parametrize("rule", RULES[:4])
def test_a_rule_is_found_among_stray_cases(tmp_path_factory, rule):
    columns, flags = payments(3, 30_000, 20, rule)
    strays = np.arange(len(flags)) % 500 == 7
    table = in_sqlite(tmp_path_factory, columns, flags | strays)
    predicted = list(id3sql.train(table, "fraud").predict_many(table.rows()))
    assert predicted == flags.astype(int).tolist()


@pytest.mark.parametrize("accounts", [25, 900])
def test_a_few_accounts_among_many_are_all_found(tmp_path_factory, accounts):
    """One has neighbouring rows, which the sample misses. With many, their class is not rare."""
    rng = np.random.default_rng(0)
    account = rng.integers(1000, 101_000, 300_000)
    account[rng.choice(300_000, accounts * 20, replace=False)] = np.arange(accounts * 20) // 20
    account[150_800:151_401] = 999
    table = in_sqlite(tmp_path_factory, {"account": account.astype(str)}, account < 1000)
    tree = id3sql.train(table, "fraud")
    assert (tree.leaves, mistakes(tree)) == (2, 0)


def test_a_rare_class_too_large_to_sample_whole_gets_an_exact_edge(tmp_path_factory, monkeypatch):
    monkeypatch.setattr("id3sql.counting.rare_classes.Classes.strides.__defaults__", (200,))
    table = in_sqlite(tmp_path_factory, *payments(0, 40_000, 1500, "band"))
    assert mistakes(id3sql.train(table, "fraud")) == 0


def test_sharp_boundaries_between_common_classes_are_exact(tmp_path_factory):
    amount = np.random.default_rng(0).random(40_000)
    table = in_sqlite(tmp_path_factory, {"amount": amount}, (amount * 11.37).astype(int))
    tree = id3sql.train(table, "fraud")
    assert (tree.leaves, mistakes(tree)) == (12, 0)


def test_a_threshold_in_a_long_tail_is_exact_and_round(db):
    amounts = [round(100_000 / at, 2) for at in range(1, 10_001)]
    rows = [(at, amount, int(amount >= 5000)) for at, amount in enumerate(amounts)]
    db.create("tail", {"id": sa.Integer, "amount": sa.Double, "fraud": sa.Integer}, rows)
    tree = id3sql.train(id3sql.Table(db.url, "tail"), "fraud")
    assert [each.child.counts for each in tree.root.relations] == [(9980, 0), (0, 20)]
    assert 4761.9 < tree.root.relations[1].at_least <= 5000


@pytest.mark.engines("mysql", "mariadb", "postgresql", "trino")
def test_every_engine_finds_the_same_rare_classes(db, tmp_path):
    """Each class has a rule in another kind of column."""
    columns, _ = payments(0, 22_000, 1, "noise")
    start, rows = datetime(2026, 1, 1), []
    for at, (amount, account, status, _, other) in enumerate(zip(*columns.values(), strict=True)):
        status = 403 if at % 1500 == 700 else int(status)
        account = f"a{account}" if at % 1000 != 600 else "Zoë"
        seconds = at * 7919 % 22_000 * 61
        rules = {
            "large": amount > 1200,
            "refused": status == 403,
            "known": account == "Zoë",
            "night": 500_000 < seconds < 501_500,
            "narrow": 0.5001 < other < 0.5012,
        }
        label = next((name for name, holds in rules.items() if holds), "fine")
        moment, price = start + timedelta(seconds=seconds), Decimal(f"{amount:.3f}")
        rows.append((at, price, account, status, moment, float(other), label))
    types = [sa.Integer, sa.Numeric(10, 3), sa.String(9), sa.Integer, sa.DateTime, sa.Double]
    types = dict(zip(["id", "amount", "account", "status", "at", "other"], types, strict=True))
    trees = []
    with closing(SQLiteDatabase(tmp_path / "t.db")) as reference:
        for each in (db, reference):
            each.create("t", types | {"y": sa.String(9)}, rows)
            trees.append(id3sql.train(id3sql.Table(each.url, "t", key=["id"]), "y"))
    assert mistakes(trees[0]) == 0
    assert shape(trees[0]) == shape(trees[1])
    if db.name == "mysql":
        assert id3sql.train(id3sql.Table(db.url, "t"), "y", connections=1) == trees[0]
    unkeyed = id3sql.Table(db.url, "SELECT amount, account, status, at, other, y FROM t")
    assert mistakes(id3sql.train(unkeyed, "y")) == 0


@pytest.mark.parametrize("rule", RULES[:4])
def test_a_rare_class_is_split_off_before_common_ones_scatter_it(tmp_path_factory, rule):
    columns, flags = payments(5, 30_000, 19, rule)
    common = columns["other"] + np.random.default_rng(0).random(len(flags)) > 1
    table = in_sqlite(tmp_path_factory, columns, np.where(flags, 2, common))
    predicted = np.array([*id3sql.train(table, "fraud").predict_many(table.rows())])
    assert ((predicted == 2) == flags).all()
