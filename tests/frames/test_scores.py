"""`predict_frame` gives each row what `explain` and a scores table do."""

import itertools
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import id3sql
from tests.awkward import examples
from tests.frames.libraries import EACH_LIBRARY, frame_of, rows_of
from tests.orders import MODELS, options_of, orders, orders_table, score_of

COLUMNS = ["prediction", "confidence", "p_positive", "node_id"]


def trained(rows, **options):
    return id3sql.train(id3sql.Table.from_frame(frame_of("objects", rows)), **options)


@EACH_LIBRARY
@settings(max_examples=40)
@given(
    example=examples(), options=st.sampled_from([{"classic": True}, {"prune": False}, {"boost": 2}])
)
def test_awkward_rows_get_the_answers_of_explain(library, example, options):
    """Trained on a few of them, so that the others bring values with no branch."""
    some = [row for row in example.rows[::3] if row[example.target] is not None]
    if some:
        tree = trained(some, target=example.target, task="classification", **options)
        scores = tree.predict_frame(frame_of(library, example.rows))
        assert rows_of(scores) == [score_of(tree, row) for row in example.rows]


@pytest.mark.parametrize(
    ("model", "options"),
    [
        *((model, {}) for model in MODELS),
        ("boosted two", {"boost": 0, "threshold": 0.3}),
        ("boosted two", {"threshold": 0.3}),
        ("boosted six", {"class_weight": "balanced"}),
        ("boosted six", {"positive": "rail", "threshold": 0.2}),
    ],
)
@pytest.mark.engines("sqlite")
def test_it_gives_the_columns_of_a_scores_table(db, model, options):
    table, store = orders_table(db, orders(900)), id3sql.Store(db.url)
    store.save("m", tree := id3sql.train(table, **options_of(model, **options)))
    id3sql.score(store, "m", table, into="s", reasons=2)
    names = [*COLUMNS, "reason_1", "reason_2"]
    published = [tuple(row.values()) for row in id3sql.Table(db.url, "s").rows(*names)]
    for frame in (pd.read_sql("orders", db.engine), pl.DataFrame(orders(900))):
        scores = tree.predict_frame(frame, reasons=2)
        assert (type(scores), list(scores.columns), rows_of(scores)) == (
            type(frame),
            names,
            published,
        )


@pytest.mark.parametrize("dtype", ["int16", "Int64", "float32", "float64", "str", "category"])
@pytest.mark.parametrize("trained_on", ["int64", "float32", "float64"])
def test_a_column_of_another_type_is_read_as_a_row_would_be(trained_on, dtype):
    values = pd.Series(np.arange(200) % 50 * (1 if trained_on == "int64" else 0.1))
    frame = pd.DataFrame({"x": values.astype(trained_on), "y": np.arange(200) % 50 // 7 % 2})
    tree = id3sql.train(id3sql.Table.from_frame(frame), "y", bins={"x": np.unique(values)})
    other = (values.round() if "nt" in dtype else values).astype(dtype).to_frame("x")
    rows = id3sql.Table.from_frame(other).rows("x")
    assert rows_of(tree.predict_frame(other)) == [score_of(tree, row) for row in rows]


def test_the_index_is_kept_and_the_tree_still_pickles():
    tree, frame = trained(orders(300), **options_of("boosted two")), pd.DataFrame(orders(9))
    frame.index = [5, 5, 3, 9, 1, 1, 0, 2, 7]
    scores = tree.predict_frame(frame)
    assert scores.index.equals(frame.index)
    assert scores["prediction"].tolist() == [*tree.predict_many(orders(9))]
    assert pickle.loads(pickle.dumps(tree)).predict_frame(frame).equals(scores)
    assert list(tree.predict_frame(frame.iloc[:0]).columns) == COLUMNS


def test_true_and_false_stay_so():
    frame = pd.DataFrame({"x": ["a", "b"] * 9, "y": [True, False] * 9})
    tree = id3sql.train(id3sql.Table.from_frame(frame), "y")
    assert tree.predict_frame(frame)["prediction"].equals(frame["y"])


@pytest.mark.parametrize(
    ("frame", "error", "words"),
    [
        ({"Colour": ["red"]}, id3sql.Id3sqlError, "frame lacks 'colour'.* It has 'Colour'"),
        ({"colour": [1.5]}, id3sql.Id3sqlError, "'colour' was text in training, but is float"),
        ({"colour": ["red", "teal"]}, id3sql.UnseenValueError, "has the value teal"),
    ],
)
def test_what_a_row_is_refused_for_so_is_a_frame(frame, error, words):
    rows = [{"colour": colour, "y": colour[0]} for colour in ("red", "blue") * 9]
    with pytest.raises(error, match=words):
        trained(rows, target="y", on_unseen="error").predict_frame(pd.DataFrame(frame))


def test_a_type_that_has_lost_what_the_tree_tests_is_refused():
    times = pd.date_range("2024-01-01", periods=600, freq="h")
    frame = pd.DataFrame({"zip": ["01067", "10115"] * 300, "at": times})
    for column, y, lossy, words in [
        ("zip", frame["zip"] == "01067", frame["zip"].astype(int), "was text in training"),
        ("at", times.hour > 19, times.date, "uses the hour"),
    ]:
        tree = id3sql.train(id3sql.Table.from_frame(frame[[column]].assign(y=y)), "y")
        with pytest.raises(id3sql.UsageError, match=words):
            tree.predict_frame(frame.assign(**{column: lossy}))


@pytest.mark.parametrize("options", [{"bins": {"x": [0.7]}}, {"categorical": ["x"]}])
def test_single_precision_reads_as_it_does_in_a_database(options):
    doubles = pd.DataFrame({"x": np.arange(220) % 11 / 10}).eval("y = x >= 0.7")
    singles = doubles.astype({"x": "float32"})
    frames = [doubles, singles, singles.astype({"x": "category"})]
    for taught, scored in itertools.product(frames, repeat=2):
        tree = id3sql.train(id3sql.Table.from_frame(taught), "y", **options)
        assert tree.predict_frame(scored)["prediction"].tolist() == doubles["y"].tolist()
        assert id3sql.evaluate(tree, id3sql.Table.from_frame(scored)).accuracy == 1
