"""The page's form must stop at the same node as Tree.locate."""

import itertools
import random
from dataclasses import asdict
from datetime import date, timedelta
from decimal import Decimal

import pytest

from id3sql.errors import Id3sqlError, UnseenValueError
from id3sql.report.page.html import tree_html
from id3sql.tree import DatePart, Feature, Kind, Prediction, Settings
from id3sql.tree.values import coerce
from id3sql.tree.words import value_words
from tests.memory import rows_of, train_in_memory
from tests.memory_sums import model_in_memory
from tests.orders import COLUMNS, MODELS, options_of, orders, score_of
from tests.report.trees import key, one_of, tree_of

FILL_IN = """rows => rows.map(row => {
    for (const label of document.querySelectorAll("#row label")) {
        const [control, text] = [label.control, row[label.textContent]];
        const option = [...(control.options ?? [])].find(each => each.textContent === text);
        control.value = control.options ? option.value : text;
    }
    document.getElementById("row").dispatchEvent(new Event("input"));
    const { state, node } = document.getElementById("answer").dataset;
    return state === "answered" ? Number(node) : state;
})"""

NUMBERS = """
    0 -0 1 -1 +2 2.0 2.5 -2.5 .5 5. 1e3 1E-3 -1e-400 1e400 -1e400 inf -Infinity 0.671 0.6710000001
    0.67099999999999999999999 0.670999999 0.7 0.699999988 0.69999995 -0.1 -0.1000000000000000000001
    9007199254740992 9007199254740993 9007199254740994 9007199254740992.5 9.007199254740993e15
    18446744073709551614 18446744073709551615 0.99999999999999999999 1e39 0e999999
    NULL n/a NaN ? abc 1,5 0x10 . e5 1e true
"""
MOMENTS = """
    2024-02-28 2024-02-29 2024-03-01 2023-02-29 2024-13-01 0000-00-00 2024-00-10 0001-01-01
    1969-12-31T23:59:59.9 1970-01-01 2024-02-29T12:29:59.999 2024-02-29T12:30 2024-02-29T12:30:00Z
    2024-02-29T13:29:59+01:00 2024-02-29T07:30-0500 2024-02-29T00:30+01 2024-02-28T23:30-01:00
    2024-02-29T25:00 9999-12-31 NULL soon 31/01/2024
"""


def assert_same_answers(visit, tree, rows):
    def typed(name, value):
        listed = tree.features[name].values if name in tree.features else None
        if value is None or listed is None:
            return "NULL" if value is None else str(value)
        return value_words(value) if value in listed else "(any other value)"

    def located(row):
        try:
            return tree.locate(row).id
        except Id3sqlError as error:
            return "refused" if isinstance(error, UnseenValueError) else "unreadable"

    page = visit(tree_html(tree, title="model"))
    entries = [{name: typed(name, row[name]) for name in tree.columns} for row in rows]
    answers = page.evaluate(FILL_IN, entries)
    assert [(row, located(row)) for row in rows] == list(zip(rows, answers, strict=True))


@pytest.mark.parametrize(
    ("kind", "edges", "texts"),
    [
        (Kind.INTEGER, "-2 0 1 2.5 9007199254740993 18446744073709551615", NUMBERS),
        (Kind.BOOLEAN, "1", NUMBERS),
        (Kind.DECIMAL, "-0.1 0 0.671 1 1E+3 9007199254740993", NUMBERS),
        (Kind.DECIMAL, "1E+3 1E+16", NUMBERS),
        (Kind.FLOAT, "-0.1 0 0.671 1 9007199254740994 1e300 inf", NUMBERS),
        (Kind.FLOAT32, "-0.1 0 0.671 0.7 1e30", NUMBERS),
        (Kind.DATE, "0900-01-01 1970-01-01 2024-02-29 2024-03-01", MOMENTS),
        (Kind.DATETIME, "1970-01-01 2024-02-29 2024-02-29T12:30", MOMENTS),
    ],
    ids=lambda each: each if isinstance(each, Kind) else "",
)
def test_values_at_and_around_thresholds(visit, kind, edges, texts):
    edges = tuple(coerce(edge, kind) for edge in edges.split())
    leaf = Prediction("no", (2, 1))
    spans = itertools.pairwise([None, *edges, None])
    branches = [({"at_least": low, "below": high}, leaf) for low, high in spans]
    root = key("x", *branches, (one_of(null=True), leaf))
    tree = tree_of(root, Feature("x", kind, edges=edges))
    assert_same_answers(visit, tree, [{"x": f" {text} "} for text in texts.split()])


@pytest.mark.parametrize("part", DatePart)
def test_the_parts_of_a_date(visit, part):
    feature, leaf = Feature.of_part(part, "x"), Prediction("no", (2, 1))
    conditions = (feature.condition([code]) for code in range(feature.width - bool(feature.values)))
    root = key(feature.name, *((asdict(each), leaf) for each in conditions))
    texts = [*MOMENTS.split(), *(f"2024-{at:02}-{at:02} {2 * at - 1:02}:59" for at in range(1, 13))]
    assert_same_answers(visit, tree_of(root, feature), [{"x": text} for text in texts])


@pytest.mark.parametrize("on_unseen", ["majority", "error"])
@pytest.mark.parametrize("extra", [{}, {"other": True}, {"null": True}])
def test_null_empty_unseen_and_pooled_text(visit, on_unseen, extra):
    values = ("", "(any other value)", "A", "NULL", "a", "a\n", "a ", "listed, with no branch")
    leaf = Prediction("no", (2, 1))
    branches = [(one_of(value), leaf) for value in values[1:-1]]
    root = key("x", (one_of("", **extra), leaf), *branches)
    tree = tree_of(root, Feature("x", Kind.TEXT, values), settings=Settings(on_unseen=on_unseen))
    assert_same_answers(visit, tree, [{"x": value} for value in (*values, None, "new")])


@pytest.mark.parametrize("classic", [False, True])
def test_a_trained_tree(visit, classic):
    chance = random.Random(0)
    pools = {
        "plan": [None, "", "NULL", "basic", "plus"],
        "big": [None, *range(2**62, 2**62 + 6)],
        "price": [None, *(Decimal(cents) / 100 for cents in range(665, 672))],
        "day": [None, *(date(2024, 2, 27) + timedelta(days) for days in range(5))],
    }
    columns = {name: chance.choices(pool, k=600) for name, pool in pools.items()}
    rows = rows_of(columns)
    labels = [sum(pools[name].index(row[name]) for name in pools) // 4 for row in rows]
    tree = train_in_memory({**columns, "y": labels}, "y", classic=classic)
    assert tree.leaves > 10
    assert_same_answers(visit, tree, [*rows[:100], {**rows[0], "plan": "new", "big": 5}])


@pytest.mark.parametrize("model", MODELS)
def test_the_form_gives_the_answer_of_the_whole_model(visit, model):
    rows, options = orders(600), options_of(model)
    if model == "boosted six":
        options |= {"class_weight": "balanced", "positive": "rail", "threshold": 0.2}
    task = "regression" if options["target"] == "total" else None
    tree = model_in_memory(
        {name: [row[name] for row in rows] for name in COLUMNS}, task=task, **options
    )
    page = visit(tree_html(tree, title="model"))
    for row in orders(25, seed=1):
        page.evaluate(
            FILL_IN,
            [{name: str("NULL" if row[name] is None else row[name]) for name in tree.columns}],
        )
        label, confidence, *_ = score_of(tree, row)
        verdict = page.locator(".verdict")
        assert verdict.inner_text() == tree.words(label)
        assert not tree.boosting or float(verdict.get_attribute("data-value")) == (
            confidence or label
        )
