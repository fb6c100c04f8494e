import json
from dataclasses import replace

import pytest

from id3sql.evaluation.evaluate import training_accuracy, training_evaluation
from id3sql.evaluation.metrics import Basis
from id3sql.report.columns import aligned
from id3sql.report.evaluation import evaluation_text
from id3sql.report.summary import summary_document, summary_text
from id3sql.report.text import explanation_text, gains_text, rules_text, tree_text
from id3sql.tree import Prediction, Settings, Training
from id3sql.tree.importance import entropy
from id3sql.tree.words import percent
from tests.report.trees import ages, awkward, random_tree, tennis, tree_of


def test_the_outline():
    assert str(tennis()).splitlines() == [
        "play  [14 rows: yes 64%, no 36%]",
        "├─ outlook = overcast → yes  [4 rows: yes 100%]",
        "├─ outlook = rainy  [5 rows: yes 60%, no 40%]",
        "│  ├─ windy = FALSE → yes  [3 rows: yes 100%]",
        "│  └─ windy = TRUE → no  [2 rows: no 100%]",
        "└─ outlook = sunny  [5 rows: no 60%, yes 40%]",
        "   ├─ humidity = high → no  [3 rows: no 100%]",
        "   └─ humidity = normal → yes  [2 rows: yes 100%]",
    ]


def test_a_cut_outline_says_what_is_missing():
    assert tree_text(tennis(), 0) == "play  [14 rows: yes 64%, no 36%] … 5 leaves below"
    assert tree_text(tennis(), 1).count("2 leaves below") == 2


def test_a_tree_of_one_leaf():
    tree = tree_of(Prediction("no", (2, 2)))
    assert tree_text(tree) == "play → no  [4 rows: no 50%, yes 50%]"
    assert rules_text(tree).startswith("IF all rows THEN play = no")
    assert tree.importances == {}
    assert "4 rows, 1 leaf, depth 0" in summary_text(tree)


def test_rules_merge_a_columns_conditions():
    assert rules_text(ages()).splitlines() == [
        "IF age < 30 THEN play = no  [node 1, 1 row: no 100%]",
        "IF 30 <= age < 50 THEN play = yes  [node 3, 300 rows: yes 99.67%, no 0.33%]",
        "IF age >= 50 or NULL THEN play = no  [node 4, 8 rows: no 75%, yes 25%]",
    ]


def test_gains_come_best_first():
    assert gains_text(tennis()).split("\n\n")[0].splitlines() == [
        "node 0: all rows",
        "  14 rows: yes 64%, no 36%; entropy 0.940 bits; split on outlook",
        "    column        gain",
        "    outlook      0.247  ← chosen",
        "    humidity     0.152",
        "    windy        0.048",
        "    temperature  0.029",
    ]
    assert "gain ratio" in gains_text(tennis(settings=Settings(criterion="gain-ratio")))


def test_an_explanation_gives_the_rule_and_the_probabilities():
    text = explanation_text(ages().explain({"age": 40}))
    assert text.splitlines()[:3] == [
        "yes (99.63%)",
        "  because 30 <= age < 50",
        "  The rule covers 300 training rows (node 3).",
    ]
    assert text.splitlines()[-2].split() == ["yes", "99.63%"]


def test_an_explanation_names_the_column_with_no_branch():
    row = {"outlook": "sunny", "humidity": "damp", "windy": None}
    assert "no branch for this value of humidity" in explanation_text(tennis().explain(row))


def test_importances_share_out_the_information_gained():
    assert entropy((15, 5)) == pytest.approx(0.811, abs=5e-4)
    shares = tennis().importances
    assert list(shares)[-1] == "outlook"
    assert shares["outlook"] == pytest.approx(0.247 / 0.940, abs=1e-3)
    assert sum(shares.values()) == pytest.approx(1)


def test_the_summary_tells_all_that_training_found():
    held_out = replace(training_evaluation(tennis()), basis=Basis.HOLDOUT)
    training = Training(
        rows_without_target=3,
        left_out={"id": "it is the key"},
        giveaways=("cancel reason",),
        notes=("a and A look alike.",),
        evaluations=(held_out.to_dict(),),
        counting_path="memory",
        queries=7,
        seconds=0.5,
    )
    tree = tennis(training=training)
    text = summary_text(tree)
    for expected in (
        "14 rows, 5 leaves, depth 2",
        "outlook = overcast → yes",
        "outlook   26%",
        "on training rows  100.0%  baseline 64.3%, always guessing yes",
        "on held-out rows  100.0%",
        "--exclude 'cancel reason'",
        "id  it is the key",
        "3 rows where play is NULL",
        "a and A look alike.",
    ):
        assert expected in text
    document = json.loads(json.dumps(summary_document(tree), allow_nan=False))
    figures = [document[name] for name in ("rows", "leaves", "depth", "queries", "seconds")]
    assert figures == [14, 5, 2, 7, 0.5]
    assert "accuracy" not in document
    assert document["evaluations"] == [held_out.to_dict()]


@pytest.mark.parametrize("widest", [3, 300])
def test_the_summary_of_a_big_tree_stays_short(widest):
    tree = random_tree(400, classes=30, widest=widest)
    assert len(summary_text(tree).splitlines()) < 35
    assert training_accuracy(tree) == training_evaluation(tree).accuracy


def test_an_evaluation_says_which_rows_it_is_from():
    evaluation = training_evaluation(ages())
    text = evaluation_text(evaluation)
    assert text.startswith("Measured on training rows: 309 rows\nA tree does better")
    assert "actual \\ predicted  no  yes\nno                   7    1\n" in text
    assert "training" not in evaluation_text(replace(evaluation, basis=Basis.HOLDOUT))


def test_an_evaluation_of_many_classes_stays_readable():
    text = evaluation_text(training_evaluation(random_tree(100, classes=200)))
    assert "The 50 largest of 200 classes" in text
    assert "The commonest mistakes" in text
    assert max(map(len, text.splitlines())) <= 80


def test_data_cannot_steer_a_terminal():
    escape = "\x1b[2J"
    tree = awkward(
        training=Training(left_out={escape: escape}, giveaways=(escape,), notes=(escape,))
    )
    texts = [show(tree) for show in (tree_text, rules_text, gains_text, summary_text)]
    texts.append(evaluation_text(training_evaluation(tree)))
    texts.append(explanation_text(tree.explain(dict.fromkeys(tree.features, "new"))))
    assert all(line.isprintable() for text in texts for line in text.split("\n"))
    for value in ('"don\'t"', "a\\b", "50%", '"a,b"', "</svg>", "=1+1", "年龄", '""', '"NULL"'):
        assert f" = {value} THEN" in rules_text(tree)


def test_columns_align_wide_characters_and_figures():
    assert aligned(("name", "rows"), [("年龄", "1,200"), ("a\n", 7), ("abcde", None)]) == (
        "name    rows\n年龄   1,200\na\\n        7\nabcde"
    )
    assert aligned(("name", "rows"), []) == "name  rows"


@pytest.mark.parametrize(
    ("share", "digits", "text"),
    [
        (0, 0, "0%"),
        (1, 0, "100%"),
        (0.26, 0, "26%"),
        (0.26, 1, "26.0%"),
        (0.0996, 0, "10%"),
        (0.0123, 0, "1.2%"),
        (0.9877, 0, "98.8%"),
        (0.00034, 1, "0.034%"),
        (1e-9, 0, "<0.0001%"),
        (1 - 1e-9, 0, ">99.9999%"),
    ],
)
def test_a_rare_share_keeps_two_significant_digits(share, digits, text):
    assert percent(share, digits) == text
