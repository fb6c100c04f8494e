"""Known answers, and faults that users have met in other tree tools, on real databases."""

import math
import random
import re
from decimal import Decimal

import pytest
import sqlalchemy as sa

import id3sql
from id3sql import Key, Prediction
from id3sql.tree.importance import entropy
from tests.awkward import sql_scores
from tests.support import shared_data

TEXT = sa.String(40)
WEKA_SETS = [
    "play-tennis.csv",
    "contact-lenses.csv",
    "breast-cancer.csv",
    "car.csv",
    "vote.csv",
    "tic-tac-toe.csv",
    "kr-vs-kp.csv.gz",
    "mushroom.csv.gz",
    "nursery.csv.gz",
    "splice.csv.gz",
]


def table_of(db, columns, rows, name="t"):
    db.create(name, {"id": sa.Integer, **columns}, [(at, *row) for at, row in enumerate(rows)])
    return id3sql.Table(db.url, name)


def answers(db, tree, table):
    """Each row's label, which must be the same in SQL and in Python."""
    rows = sorted(table.rows(), key=lambda row: row["id"])
    assert {row["id"]: tree.locate(row).id for row in rows} == sql_scores(db, tree, table)
    return list(tree.predict_many(rows))


def leaf_paths(tree):
    return {
        tuple((column, (*relation.values, "?")[0]) for column, relation in place.path): place.label
        for place in tree.places
        if isinstance(place.node, Prediction)
    }


def weka_paths(name):
    paths, path = {}, []
    for line in shared_data(f"weka-id3/{name.split('.')[0]}.txt").read_text().splitlines():
        bars, column, value, label = re.fullmatch(r"([| ]*)(.+?) = (.+?)(?:: (.+))?", line).groups()
        path[bars.count("|") :] = [(column, value)]
        if label not in (None, "null"):
            paths[tuple(path)] = label
    return paths


@pytest.mark.parametrize("name", WEKA_SETS)
def test_classic_gives_wekas_tree(db, name):
    db.load_csv("t", shared_data(name), all_text=True)
    table = id3sql.Table(db.url, "t")
    assert leaf_paths(id3sql.train(table, table.columns[-1], classic=True)) == weka_paths(name)


@pytest.mark.parametrize("classic", [True, False])
def test_tennis_gives_the_textbook_tree_and_gains(db, classic):
    db.load_csv("t", shared_data("play-tennis.csv"))
    tree = id3sql.train(id3sql.Table(db.url, "t"), "play", classic=classic)
    assert leaf_paths(tree) == weka_paths("play-tennis")
    assert round(entropy(tree.root.counts), 3) == 0.940
    assert round(entropy([15, 5]), 3) == 0.811
    gains = {"outlook": 0.247, "humidity": 0.152, "windy": 0.048, "temperature": 0.029}
    assert tree.root.gains == pytest.approx(gains, abs=5e-4)


def test_six_people(db):
    people = [
        ("High", "Single", 30, "A"),
        ("Low", "Married", 35, "B"),
        ("Medium", "Divorced", 40, "A"),
        ("Low", "Single", 25, "C"),
        ("High", "Married", 50, "B"),
        ("Low", "Divorced", 45, "A"),
    ]
    columns = {"income": TEXT, "marital": TEXT, "age": sa.Integer, "class": TEXT}
    table, options = table_of(db, columns, people), {"classic": True, "bins": {"age": [30, 50]}}
    tree = id3sql.train(table, "class", **options)
    gains = {"income": 0.333, "marital": 1.126, "age": 0.918}
    assert tree.root.gains == pytest.approx(gains, abs=5e-4)
    assert tree.root.column == "marital"
    assert [r.child.column for r in tree.root.relations if r.values == ("Single",)] == ["income"]
    asked = [("High", "Single", 30), ("Low", "Single", 25), ("High", "Married", 45)]
    asked.append(("Medium", "Divorced", 35))
    assert [tree.predict(dict(zip(columns, row, strict=False))) for row in asked] == list("ACBA")
    assert id3sql.train(table, "class", min_gain=1.2, **options).root == Prediction("A", (3, 2, 1))


@pytest.mark.parametrize("classic", [True, False])
def test_an_unseen_value_or_null_gets_that_keys_majority(db, classic):
    columns = {"top": TEXT, "deep": TEXT, "y": TEXT}
    rows = [("a", "a", "no")] * 60 + [("a", "b", "no")] * 60
    rows += [("b", "a", "yes")] * 50 + [("b", "b", "no")] * 10
    table = table_of(db, columns, rows)
    new_rows = [("c", "a", "no"), ("b", "c", "no"), (None, "a", "no"), ("b", None, "no")]
    new = table_of(db, columns, new_rows, "fresh")
    assert answers(db, id3sql.train(table, "y", classic=classic), new) == ["no", "yes"] * 2

    strict = id3sql.train(table, "y", classic=classic, on_unseen="error")
    with pytest.raises(id3sql.UnseenValueError, match="'deep' has the value c,"):
        strict.predict({"top": "b", "deep": "c"})
    with pytest.raises(id3sql.UnseenValueError, match="'deep' has the value c,"):
        id3sql.evaluate(strict, new, where="id = 1")
    store = id3sql.Store(db.url)
    store.save("strict", strict)
    with pytest.raises(id3sql.Id3sqlError, match="'top' has the value c,"):
        id3sql.score(store, "strict", new.filter("id = 0"), into="scores", force=True)


def test_an_integer_target_predicts_integers(db):
    table = table_of(db, {"x": sa.Integer, "y": sa.Integer}, [(x, x // 50) for x in range(100)])
    tree = id3sql.train(table, "y")
    assert repr(tree.classes) == "(0, 1)"
    assert repr(answers(db, tree, table)) == repr([0] * 50 + [1] * 50)


def test_identifiers_are_not_chosen(db):
    choose = random.Random(0)
    rows = [
        (
            f"v{at // 2}",
            f"user{at}@example.com",
            at % 7,
            int((at % 7 < 3) != (choose.random() < 0.2)),
        )
        for at in range(10_000)
    ]
    columns = {"pairs": TEXT, "email": TEXT, "day": sa.Integer, "y": sa.Integer}
    tree = id3sql.train(table_of(db, columns, rows), "y")
    assert list(tree.features) == ["day"]
    assert tree.training.giveaways == ()
    assert any("'email' keeps its 1,000 commonest" in note for note in tree.training.notes)


def test_rare_values_are_pooled_as_one_that_a_relation_can_name(db):
    rows = [(f"common{at % 1000}", "stay") for at in range(5000)]
    rows += [(f"rare{at}", "leave") for at in range(700)]
    table = table_of(db, {"shop": TEXT, "y": TEXT}, rows)
    tree = id3sql.train(table, "y")
    assert [r.child.label for r in tree.root.relations if r.other] == ["leave"]
    assert answers(db, tree, table) == [label for _, label in rows]
    with pytest.raises(id3sql.Id3sqlError, match=r"'shop' has over 1,000 values.*--exclude"):
        id3sql.train(table, "y", classic=True)


def test_codes_split_once_when_categorical(db):
    table = table_of(db, {"code": sa.Integer, "y": TEXT}, [(1, "A"), (2, "B"), (3, "A")] * 30)
    tree = id3sql.train(table, "y", categorical=["code"])
    assert {r.values: r.child.label for r in tree.root.relations} == {(1, 3): "A", (2,): "B"}


def test_the_first_of_two_identical_columns_wins(db):
    rows = [(x % 10, x % 10, int(x % 10 > 3)) for x in range(100)]
    table = table_of(db, dict.fromkeys(("z", "a", "y"), sa.Integer), rows)
    assert list(id3sql.train(table, "y").features) == ["z"]


@pytest.mark.parametrize("edge", ["0.671", "0.7", "0.1"])
@pytest.mark.parametrize("sql_type", ["FLOAT(24)", "DOUBLE PRECISION", "DECIMAL(10, 3)"])
def test_a_value_at_a_threshold_takes_one_branch(db, sql_type, edge):
    below = float(Decimal(edge) - Decimal("0.001"))
    table = table_of(db, {"x": sql_type, "y": TEXT}, [(below, "low"), (float(edge), "high")] * 30)
    for options in ({"bins": {"x": [edge]}}, {}, {"classic": True}):
        tree = id3sql.train(table, "y", **options)
        assert answers(db, tree, table) == ["low", "high"] * 30
        assert {tree.predict({"x": x}) for x in (edge, float(edge), Decimal(edge))} == {"high"}


def test_a_tied_leaf_gives_the_first_class(db):
    table = table_of(db, {"x": TEXT, "y": TEXT}, [("k", label) for label in "bBbB"])
    assert answers(db, id3sql.train(table, "y"), table) == ["B"] * 4


def test_awkward_values_stay_as_they_are(db):
    values = ["don't", "a\\b", "50%", "a,b", "</svg>", "=1+1", "'; DROP TABLE t; --", "😀"]
    table = table_of(db, {"order": TEXT, "年龄": TEXT}, [(value, value) for value in values])
    tree = id3sql.train(table, "年龄", classic=True)
    assert answers(db, tree, table) == values
    assert [row[1] for row in sorted(db.rows(id3sql.to_sql(tree, table)))] == values
    rules = id3sql.render(tree, "rules")
    assert all(value in rules for value in values)


def test_values_that_look_alike_are_kept_apart_with_a_note(db):
    rows = [("a", "1"), ("A", "2"), ("a ", "3"), ("", "4"), ("NULL", "5"), (None, "6")]
    table = table_of(db, {"x": TEXT, "y": TEXT}, rows * 20)
    tree = id3sql.train(table, "y")
    assert answers(db, tree, table) == list("123456") * 20
    assert tree.training.notes == (
        "'x' has values that look alike but are kept apart: A, a, \"a \".",
    )


def test_a_rare_class_still_shows_its_segment(db):
    choose = random.Random(1)
    segments = choose.choices(range(20), k=100_000)
    rows = [
        (s, choose.randrange(50), int(choose.random() < (0.25 if s == 7 else 0.018)))
        for s in segments
    ]
    columns = dict.fromkeys(("segment", "noise", "y"), sa.Integer)
    tree = id3sql.train(table_of(db, columns, rows), "y")
    assert {place.label for place in tree.places} == {0}
    assert math.isclose(tree.predict_proba({"segment": 7, "noise": 1})[1], 0.25, abs_tol=0.02)
    assert tree.predict_proba({"segment": 3, "noise": 1})[1] < 0.025


@pytest.mark.parametrize("labels", ["a", "ababa", "aaaaa"])
def test_tiny_tables_give_a_tree(db, labels):
    columns = {"blank": sa.Integer, "none": TEXT, "x": sa.Integer, "y": TEXT}
    table = table_of(db, columns, [(None, None, at, label) for at, label in enumerate(labels)])
    tree = id3sql.train(table, "y")
    assert tree.rows == len(answers(db, tree, table)) == len(labels)
    assert tree.training.left_out["blank"] == tree.training.left_out["none"] == "always NULL"


def test_a_table_with_only_a_target_gives_one_leaf(db):
    tree = id3sql.train(table_of(db, {"y": TEXT}, ["b", "a", "b", [None]]), "y")
    assert (tree.root, tree.training.rows_without_target) == (Prediction("b", (1, 2)), 1)


def test_a_column_that_leaks_the_target_is_named(db):
    choose = random.Random(2)
    reasons = choose.choices([None, "price", "moved"], [7, 2, 1], k=500)
    rows = [(choose.randrange(70), why, "yes" if why else "no") for why in reasons]
    table = table_of(db, {"tenure": sa.Integer, "cancel_reason": TEXT, "churn": TEXT}, rows)
    tree = id3sql.train(table, "churn")
    assert isinstance(tree.root, Key)
    assert tree.training.giveaways == ("cancel_reason",)
