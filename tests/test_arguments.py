"""Likely mistakes in Python get a UsageError that says what to pass."""

import asyncio
import json
import pickle
import traceback
from datetime import datetime
from importlib.metadata import version

import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa

import id3sql
from id3sql import aio, models, schedules
from tests.orders import INPUTS, orders, orders_table
from tests.shop import Shop

pytestmark = pytest.mark.engines("sqlite")

URL = "mysql://app:s3cret@host/shop"
FRAME = pd.DataFrame({"plan": ["monthly", "yearly"], "tenure": [1, 2]})


@pytest.fixture
def shop(db):
    return Shop(db)


def test_each_mistake_is_explained(shop):
    store, table, url = shop.store, shop.table, shop.db.url
    tree = store.load("churn")
    mistakes = [
        (lambda: id3sql.train("customers", "churned"), r"id3sql.Table\(url"),
        (lambda: id3sql.train(FRAME, "churned"), "not DataFrame.*from_frame"),
        (lambda: id3sql.train(aio.Table(url, "customers"), "churned"), "id3sql.aio"),
        (lambda: id3sql.train(url, "customers", "churned"), r"train\(table, target, \*"),
        (lambda: id3sql.train(table, "churned", holdout="0.2"), "not '0.2'"),
        (lambda: id3sql.train(table, "churned", min_gain="1"), "a number"),
        (lambda: id3sql.train(table, "churned", prune="no"), "True or False"),
        (lambda: id3sql.train(table, "churned", bins={"tenure": "12"}), "list of edges"),
        (lambda: id3sql.train(table, "churned", connections="2"), "whole number"),
        (lambda: id3sql.evaluate("churn", table), "store.load"),
        (lambda: id3sql.score(url, "churn", table, into="s"), r"id3sql.Store\(url"),
        (lambda: id3sql.score(store, tree, table, into="s"), "model must be text"),
        (lambda: id3sql.drift(tree, table, "id > 0"), r"\*, where"),
        (lambda: id3sql.import_file("a.csv", url, "t", True), r"\*, replace"),
        (lambda: models.promote(store, "churn", connection=1), "Did you mean 'connections'"),
        (lambda: models.retrain(store, "churn", max_depth=1), "no option 'max_depth'"),
        (lambda: models.diff(store, "churn", None, "customers"), "id3sql.Table"),
        (lambda: tree.predict_many(FRAME), "predict_frame"),
        (lambda: tree.predict_many(FRAME[[]]), "predict_frame"),
        (lambda: tree.predict_many({"plan": "monthly", "tenure": 1}), "predict_frame"),
        (lambda: tree.predict_many(table), r"table.rows\(\)"),
        (lambda: list(tree.predict_many(FRAME.to_numpy())), "row cannot be"),
        (lambda: tree.predict(FRAME), "many values"),
    ]
    for mistake, words in mistakes:
        with pytest.raises(id3sql.UsageError, match=words):
            mistake()
    assert tree.predict(FRAME.iloc[0]) == "yes"


def test_a_url_in_place_of_a_name_is_not_repeated(shop):
    store, table = shop.store, shop.table
    for mistake in (
        lambda: id3sql.Table(shop.db.url, URL),
        lambda: id3sql.train(URL, "churned"),
        lambda: id3sql.score(store, "churn", table, into=URL),
        lambda: id3sql.import_file("a.csv", shop.db.url, URL),
        lambda: id3sql.import_file(URL, shop.db.url),
        lambda: store.load(URL),
        lambda: store.save(URL, store.load("churn")),
        lambda: models.list(store, URL),
        lambda: models.delete(store, URL),
        lambda: schedules.pause(store, URL),
    ):
        with pytest.raises(id3sql.UsageError) as raised:
            mistake()
        assert "s3cret" not in "".join(traceback.format_exception(raised.value))


def test_results_have_public_forms(shop):
    tree = shop.store.load("churn")
    assert id3sql.Tree.from_dict(json.loads(json.dumps(tree.to_dict()))) == tree
    assert set(tree.importances) == {"plan", "tenure"}
    assert sum(tree.importances.values()) == pytest.approx(1)
    evaluation = id3sql.evaluate(tree, shop.table)
    assert f"600 rows, accuracy {evaluation.accuracy:.1%}" in repr(evaluation)
    store = aio.Store(shop.db.url)
    assert asyncio.run(store.versions()) == [asyncio.run(store.version("churn"))]
    assert id3sql.__version__ == version("id3sql")


@pytest.mark.parametrize("option", ["decimal", "date_order"])
def test_an_empty_choice_is_refused(option):
    with pytest.raises(id3sql.UsageError, match="cannot be ''"):
        id3sql.import_file("rows.csv", "sqlite://", **{option: ""})


@pytest.mark.engines("sqlite")
def test_numpy_and_pandas_values_are_taken_as_pythons(db):
    table, frame = orders_table(db, orders(300)), pd.DataFrame(orders(1))
    theirs = {
        "features": frame.columns[1:5],
        "max_depth": np.int64(2),
        "prune": np.False_,
        "holdout": np.float64(0.25),
        "connections": np.int8(1),
        "class_weight": {np.str_("yes"): np.int64(2)},
        "bins": {"items": pd.Series([3, 6]), "placed": np.array(["2026-06-01"], "M8[ns]")},
    }
    ours = {"features": list(INPUTS), "max_depth": 2, "prune": False, "holdout": 0.25}
    ours |= {
        "class_weight": {"yes": 2},
        "bins": {"items": [3, 6], "placed": [datetime(2026, 6, 1)]},
    }
    tree = id3sql.train(table, frame.columns[-2], **theirs)
    assert json.dumps(tree.settings.to_dict()) == json.dumps(
        id3sql.train(table, "late", **ours).settings.to_dict()
    )
    assert len(id3sql.segments(tree, top=np.int64(1))) == 1
    assert id3sql.Table(db.url, "orders", key=frame.columns[:2]).key == ["id", "channel"]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (
            lambda table, frame: id3sql.train(table, "late", exclude=[0]),
            "names, as text, not as int",
        ),
        (lambda table, frame: id3sql.train(table, "late", categorical=3), "not as int"),
        (lambda table, frame: id3sql.train(table, "late", bins={0: [1]}), "not as int"),
        (lambda table, frame: id3sql.train(table, frame["late"]), "not Series. Name a column"),
        (
            lambda table, frame: table.from_frame(frame, key=[sa.column("id")]),
            "not as ColumnClause",
        ),
        (lambda table, frame: table.from_frame(frame.to_numpy()), "not ndarray"),
        (lambda table, frame: table.count_by(["late"]), "not as list"),
        (lambda table, frame: id3sql.import_file(frame, "sqlite://"), "not DataFrame"),
        (lambda table, frame: pickle.dumps(table), "cannot be pickled"),
    ],
)
def test_a_habit_from_another_library_gets_a_clear_error(call, words):
    frame = pd.DataFrame(orders(30))
    with pytest.raises(id3sql.UsageError, match=words):
        call(id3sql.Table.from_frame(frame), frame)
