"""The figures of regression and boosted models equal scikit-learn's."""

import numpy as np
import pytest
from sklearn import metrics

import id3sql
from id3sql.evaluation.stored import fair_evaluations
from tests.conftest import ENGINES
from tests.orders import MODELS, options_of, orders, orders_table


@pytest.mark.engines(*ENGINES)
@pytest.mark.parametrize("model", ["regression", "boosted amounts"])
def test_amounts(db, model):
    tree = id3sql.train(orders_table(db, orders(600)), **options_of(model))
    rows = orders(400, seed=1)
    unlabelled = [row | {"total": None} for row in orders(3, first=400)]
    found = id3sql.evaluate(tree, orders_table(db, rows + unlabelled, "later")).to_dict()
    actual = [float(row["total"]) for row in rows]
    for figures, predicted in (
        (found, [*map(tree.predict, rows)]),
        (found["baseline"], [tree.majority] * 400),
    ):
        assert [figures["r2"], figures["rmse"], figures["mae"]] == pytest.approx(
            [
                metrics.r2_score(actual, predicted),
                metrics.root_mean_squared_error(actual, predicted),
                metrics.mean_absolute_error(actual, predicted),
            ],
            rel=1e-7,
            abs=1e-8,
        )
    assert (found["rows"], found["rows_without_target"]) == (400, 3)


@pytest.mark.engines(*ENGINES)
@pytest.mark.parametrize("model", ["boosted two", "boosted six"])
def test_classes(db, model, monkeypatch):
    tree = id3sql.train(orders_table(db, orders(600)), **options_of(model))
    rows = orders(400, seed=1)
    table = orders_table(db, [*rows, orders(1, first=400)[0] | {tree.target: None}], "later")
    found, actual = id3sql.evaluate(tree, table), [row[tree.target] for row in rows]
    shares = np.array([[*tree.predict_proba(row).values()] for row in rows])
    auc = metrics.roc_auc_score(
        actual, shares[:, 1] if tree.positive else shares, multi_class="ovr"
    )
    assert np.array_equal(
        found.confusion, metrics.confusion_matrix(actual, [*map(tree.predict, rows)])
    )
    expected = [auc, metrics.log_loss(actual, shares), 1]
    assert [found.auc, found.log_loss, found.rows_without_target] == pytest.approx(
        expected, abs=1e-9
    )
    monkeypatch.setattr("id3sql.evaluation.boosted._MAX_EXACT", 10)
    coarse = id3sql.evaluate(tree, table)
    assert [coarse.auc, coarse.log_loss, 1] == pytest.approx(expected, abs=1e-3)


@pytest.mark.engines("sqlite")
def test_a_label_that_training_never_met_counts_as_wrong(db):
    tree = id3sql.train(orders_table(db, orders(600)), **options_of("boosted two"))
    rows = [row | {"late": "maybe"} if row["id"] < 7 else row for row in orders(100, seed=1)]
    found = id3sql.evaluate(tree, orders_table(db, rows, "later"))
    assert (found.rows, found.score("maybe").support, found.score("maybe").recall) == (100, 7, 0)


@pytest.mark.engines("sqlite", "mysql")
@pytest.mark.parametrize("model", MODELS)
def test_holdout_and_folds_are_of_rows_that_the_model_never_saw(db, model):
    table = orders_table(db, orders(900))
    tree = id3sql.train(table, **options_of(model, holdout=0.2, cv=2))
    held_out, folds = fair_evaluations(tree)
    assert held_out == id3sql.evaluate(tree, table, held_out=True)
    assert (folds.rows, held_out.rows, id3sql.segments(tree).rows) == (
        tree.rows,
        900 - tree.rows,
        held_out.rows,
    )
    name = "r2" if tree.regression else "auc"
    assert 0.6 < getattr(folds, name) < getattr(id3sql.evaluate(tree, table), name)


@pytest.mark.engines("sqlite")
@pytest.mark.parametrize("model", ["boosted amounts", "boosted two", "boosted six"])
def test_boosting_beats_the_tree_that_it_leaves_as_it_was(db, model):
    table, later = orders_table(db, orders(2000)), orders_table(db, orders(2000, seed=1), "later")
    tree, whole = (id3sql.train(table, **options_of(model, boost=n)) for n in (0, 10))
    name = "r2" if tree.regression else "auc"
    assert whole.root == tree.root
    assert getattr(id3sql.evaluate(whole, later), name) > getattr(
        id3sql.evaluate(tree, later), name
    )
