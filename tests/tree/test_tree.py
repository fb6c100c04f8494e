"""Trees as plain values: predicting, wording and the JSON document."""

import copy
import json
import pickle
import sqlite3
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from id3sql import Id3sqlError
from id3sql.tree import Condition, Decision, Feature, Kind, Tree
from id3sql.tree.serialization import to_document
from id3sql.tree.values import coerce, float32_bound, round_to_float32, to_json
from id3sql.tree.words import merged, rule_words
from tests.awkward import examples
from tests.memory import train_in_memory

DOCUMENT = {
    "format": 1,
    "target": "play",
    "classes": ["no", "yes"],
    "root": {
        "column": "outlook",
        "counts": [5, 9],
        "relations": [
            {"values": ["overcast"], "null": False, "child": {"label": "yes", "counts": [0, 4]}},
            {
                "values": ["rainy", "sunny"],
                "child": {
                    "column": "humidity",
                    "counts": [5, 5],
                    "relations": [
                        {"below": 75, "null": True, "child": {"label": "yes", "counts": [1, 4]}},
                        {"at_least": 75, "child": {"label": "no", "counts": [4, 1]}},
                    ],
                },
            },
        ],
    },
}
TREE = Tree.from_dict(DOCUMENT)


def test_a_row_is_answered_with_its_rule():
    explanation = TREE.explain({"outlook": "sunny", "humidity": 75})
    assert (explanation.label, explanation.node_id, explanation.rows) == ("no", 4, 5)
    assert explanation.rule == "outlook in (rainy, sunny) and humidity >= 75"
    assert TREE.explain({"outlook": "foggy", "humidity": 1}).unmatched == "outlook"


def test_probabilities_lean_toward_the_parents():
    overcast = TREE.predict_proba({"outlook": "overcast", "humidity": 0})
    assert overcast == pytest.approx({"no": 5 * 5 / 14 / 9, "yes": (4 + 5 * 9 / 14) / 9})


@pytest.mark.parametrize("missing", [None, float("nan"), np.nan, pd.NA, pd.NaT, "", Decimal("NaN")])
def test_every_usual_missing_number_is_null(missing):
    assert TREE.locate({"outlook": "sunny", "humidity": missing}).id == 3


def test_rows_of_other_libraries_work():
    connection = sqlite3.connect(":memory:")
    connection.row_factory = sqlite3.Row
    row = connection.execute("SELECT 'sunny' AS outlook, 80 AS humidity").fetchone()
    series = pd.Series({"outlook": np.str_("sunny"), "humidity": np.int64(80)})
    assert list(TREE.predict_many([row, series])) == ["no", "no"]


def test_a_missing_column_is_an_error_even_off_the_path():
    with pytest.raises(Id3sqlError, match=r"lacks 'humidity'.*Did you mean 'humidity'"):
        TREE.predict({"outlook": "overcast", "humidty": 3})


def test_a_word_in_a_number_column_is_an_error():
    with pytest.raises(Id3sqlError, match="'humidity': 'high' does not fit"):
        TREE.predict({"outlook": "sunny", "humidity": "high"})


def test_a_tree_that_has_predicted_can_be_pickled():
    TREE.predict({"outlook": "sunny", "humidity": 1})
    assert pickle.loads(pickle.dumps(TREE)) == TREE


@given(
    counts=st.lists(st.integers(0, 9), min_size=3, max_size=3).filter(any),
    parent=st.sampled_from([(0.9, 0.05, 0.05), (0.01, 0.5, 0.49)]),
    decision=st.sampled_from([Decision(), Decision((1, 7, 2)), Decision(None, 2, 0.25)]),
)
def test_probabilities_never_disagree_with_the_label(counts, parent, decision):
    probabilities = decision.smoothed(counts, parent)
    assert sum(probabilities) == pytest.approx(1)
    assert decision.choose(probabilities, total=1) == decision.choose(counts)


def test_conditions_on_one_column_are_merged():
    path = [
        ("age", Condition(at_least=30, null=True)),
        ("plan", Condition(values=("", "NULL", "a,b"), null=True)),
        ("age", Condition(below=50.5)),
    ]
    features = {"age": Feature("age", Kind.FLOAT), "plan": Feature("plan", Kind.TEXT, ())}
    assert (
        rule_words(features, merged(path))
        == '30 <= age < 50.5 and (plan in ("", "NULL", "a,b") or NULL)'
    )


@pytest.mark.parametrize(
    ("value", "kind"),
    [
        (Decimal("12345678901234567890.123456789"), Kind.DECIMAL),
        (Decimal("0.671"), Kind.DECIMAL),
        (2**64 - 1, Kind.INTEGER),
        (float("-inf"), Kind.FLOAT),
        (1e22, Kind.FLOAT),
        (0.7, Kind.FLOAT32),
        (date(1, 1, 1), Kind.DATE),
        (datetime(2024, 2, 29, 23, 59, 59), Kind.DATETIME),
    ],
)
def test_values_survive_json(value, kind):
    back = coerce(json.loads(json.dumps(to_json(value), allow_nan=False)), kind)
    assert (back, type(back)) == (value, type(value))


@given(edge=st.floats(-1e6, 1e6), step=st.sampled_from([-1, 0, 1]))
def test_a_float32_bound_splits_as_python_does(edge, step):
    near = np.float32(round_to_float32(edge))
    stored = float(np.nextafter(near, np.float32(step * np.inf)) if step else near)
    assert (stored >= float32_bound(edge)) == (coerce(stored, Kind.FLOAT32) >= edge)


@given(example=examples(), classic=st.booleans())
def test_a_document_gives_the_tree_back(example, classic):
    tree = train_in_memory(example.columns, example.target, classic=classic)
    text = json.dumps(to_document(tree), allow_nan=False)
    assert Tree.from_dict(json.loads(text)) == tree
    assert json.dumps(to_document(Tree.from_dict(json.loads(text)))) == text


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        (["format"], 3, "Upgrade id3sql"),
        (["format"], None, "no id3sql model"),
        (["classes"], ["yes", "no"], "sorted"),
        (["root", "counts"], [5, 10], "do not add up"),
        (["root", "counts"], [5, "9"], "whole numbers"),
        (["root", "relations", 0, "values"], ["sunny"], "overlap"),
        (["root", "relations", 0, "child", "label"], "maybe", "not among the classes"),
        (["root", "relations", 0, "child"], 3, "not valid"),
        (["root", "relations", 1, "child", "relations", 0, "below"], 80, "overlap"),
        (
            ["root", "relations", 1, "child", "relations", 0, "below"],
            "1; DROP TABLE t",
            "not valid",
        ),
        (["threshold"], 7, "threshold"),
        (["settings"], {"where": "1 = 1"}, "no option 'where'"),
    ],
)
def test_a_broken_document_is_refused(path, value, message):
    part = document = copy.deepcopy(DOCUMENT)
    for step in path[:-1]:
        part = part[step]
    part[path[-1]] = value
    with pytest.raises(Id3sqlError, match=message):
        Tree.from_dict(document)
