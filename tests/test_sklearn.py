"""The scikit-learn estimators."""

import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import id3sql
from id3sql.sklearn import ID3Classifier, ID3Regressor
from tests.orders import INPUTS, orders, orders_table

ESTIMATORS = [(ID3Classifier, "late"), (ID3Classifier, "carrier"), (ID3Regressor, "total")]
EACH_ESTIMATOR = pytest.mark.parametrize(("estimator", "target"), ESTIMATORS)


@pytest.fixture(scope="module")
def frame():
    return pd.DataFrame(orders(900)).astype({"total": float})


@parametrize_with_checks([ID3Classifier(), ID3Regressor()])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@EACH_ESTIMATOR
@pytest.mark.parametrize("boost", [0, 2])
def test_it_is_the_tree_of_train_and_answers_as_that_does(frame, estimator, target, boost):
    inputs, rows = frame[[*INPUTS]], frame.to_dict("records")
    model = estimator(max_depth=np.int64(4), boost=boost).fit(inputs, frame[target])
    table = id3sql.Table.from_frame(frame[[*INPUTS, target]])
    tree = id3sql.train(table, target, max_depth=4, boost=boost)
    assert model.tree_ == tree
    assert model.predict(inputs).tolist() == [*tree.predict_many(rows)]
    assert model.predict(pl.from_pandas(inputs)).tolist() == [*tree.predict_many(rows)]
    assert model.feature_importances_.sum() == pytest.approx(1)
    if estimator is ID3Classifier:
        expected = [[tree.predict_proba(row)[each] for each in model.classes_] for row in rows]
        assert model.predict_proba(inputs).tolist() == expected


@EACH_ESTIMATOR
def test_it_works_in_a_pipeline_and_a_search(frame, estimator, target):
    chosen = make_column_transformer(("passthrough", [*INPUTS])).set_output(transform="pandas")
    pipeline = make_pipeline(chosen, estimator())
    name = f"{estimator.__name__.lower()}__max_depth"
    search = GridSearchCV(pipeline, {name: np.array([0, 4])}, cv=2).fit(frame, frame[target])
    assert search.best_params_ == {name: 4}
    scores = cross_val_score(search.best_estimator_, frame, frame[target], cv=2)
    assert scores.mean() == search.best_score_


def test_rows_of_numbers_and_text_in_a_list_keep_their_types():
    rows = [[n, "ab"[n % 2], None] for n in range(100)][::-1] * 2
    model = ID3Classifier().fit(rows, [row[0] >= 40 and row[1] == "a" for row in rows])
    assert model.predict([[1000, "a", None], [5, "a", None]]).tolist() == [True, False]


def test_a_class_of_no_weight_has_no_probability():
    inputs, labels = [[0], [1], [2]] * 9, ["a", "b", "c"] * 9
    model = ID3Classifier().fit(inputs, labels, sample_weight=[1, 0, 2] * 9)
    assert (model.predict([[2]])[0], model.predict_proba([[2]])[0, 1]) == ("c", 0)
    with pytest.raises(ValueError, match="whole number"):
        model.fit(inputs, labels, sample_weight=[0.5] * 27)


@pytest.mark.engines("sqlite", "mysql")
def test_its_tree_can_be_stored_and_scheduled(event_db, frame):
    table, store = orders_table(event_db, orders(900)), id3sql.Store(event_db.url)
    model = ID3Classifier().fit(frame[[*INPUTS]], frame["late"])
    store.save("late", model.tree_)
    id3sql.schedules.add(store, "late", table, into="s", every="1d")
    scores = id3sql.Table(event_db.url, "s").rows("id", "p_positive")
    published = [row["p_positive"] for row in sorted(scores, key=lambda row: row["id"])]
    assert published == model.predict_proba(frame[[*INPUTS]])[:, 1].tolist()


def test_without_scikit_learn_the_error_names_the_extra():
    code = "import sys; sys.modules['sklearn'] = None; import id3sql.sklearn"
    failed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "pip install '.[sklearn]'" in failed.stderr


def test_years_in_order_are_used_and_a_column_that_cannot_be_is_named():
    years = np.arange(1900, 2020)
    inputs = pd.DataFrame({"year": years, "z": 0, "wait": pd.to_timedelta(years % 7, unit="D")})
    with pytest.warns(UserWarning, match="'wait' is left out"):
        assert ID3Regressor().fit(inputs, 2.0 * years).score(inputs, 2.0 * years) > 0.95
