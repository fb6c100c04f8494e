"""The page as an analyst uses it: segments, the slider, filters, on a phone and on paper."""

import random
from dataclasses import replace

import pytest

from id3sql.evaluation.evaluate import training_evaluation
from id3sql.tree import Feature, Kind, Prediction
from tests.counting.test_date_parts import in_memory
from tests.memory import train_in_memory
from tests.payments import payments
from tests.report.test_page import listed, page_of, rule_ids
from tests.report.trees import key, one_of, random_tree, tree_of

CUT_OFF = """selector => [...document.querySelectorAll(selector)].filter(each => {
    const box = each.getBoundingClientRect(), card = each.closest(".card").getBoundingClientRect();
    return box.right > card.right || !box.width || each.scrollWidth > each.clientWidth + 1;
}).map(each => each.textContent)"""


@pytest.fixture(scope="module")
def rare():
    return in_memory(payments(20_000), positive="failed", threshold=0.05)


@pytest.fixture(scope="module")
def deep():
    chance = random.Random(0)
    names = [f"a_rather_long_name_for_column_number_{at}" for at in range(5)]
    columns = {name: [chance.randrange(10**6) for _ in range(900)] for name in names}
    columns["dest"] = chance.choices(["LAX", "SFO", "JFK", "ORD", "ATL"], k=900)
    labels = [
        "Yes" if chance.random() < 0.2 + 0.5 * (dest == "LAX") else "No" for dest in columns["dest"]
    ]
    columns["paperless"] = chance.choices(["Yes", "No"], k=900)
    return train_in_memory(columns | {"y": labels}, "y", prune=False, min_samples_leaf=4)


def test_a_rare_event_leads_with_segments_and_not_with_accuracy(visit, rare):
    page = visit(page_of(rare))
    assert page.locator("main > section").first.get_attribute("id") == "segments"
    assert "weekday(created_at) in (Sat, Sun)" in page.inner_text("#segments .conditions")
    assert page.inner_text(".tiles dt").lower() == "average precision"
    assert "paid 98.8%, failed 1.2%" in page.inner_text("#node-0")


def test_the_slider_starts_at_the_models_threshold_and_gives_each_ones_outcome(visit, rare):
    page, leaves = visit(page_of(rare)), [each for each in rare.places if not each.children]
    flagged = page.locator("#outcomes .figure").first
    assert flagged.inner_text() == f"{training_evaluation(rare).flagged_and_missed[0]:,}"
    for stop in range(int(page.get_attribute("#slider", "max")) + 1):
        page.fill("#slider", str(stop))
        threshold = float(page.inner_text("#threshold-argument"))
        rows = sum(each.rows for each in leaves if each.probabilities[0] >= threshold)
        assert flagged.inner_text() == f"{rows:,}"


def test_the_form_explains_its_label_and_gives_the_reasons_of_explain(visit, rare):
    page, row = visit(page_of(rare)), {"method": "wallet", "created_at": "2027-03-03 02:15"}
    page.get_by_label("method", exact=True).select_option(label=row["method"])
    page.get_by_label("created_at", exact=True).fill(row["created_at"])
    assert page.inner_text(".verdict") == "failed"
    assert "predicts failed from a probability of 0.05" in page.inner_text("#answer")
    assert tuple(page.locator(".reasons li").all_inner_texts()) == rare.explain(row).reasons != ()


def test_each_roc_curve_has_its_own_colour(visit):
    tree = random_tree(60, classes=30)
    evaluation = training_evaluation(tree)
    rarest = sorted(tree.classes, key=lambda label: evaluation.score(label).support)[:6]
    curves = dict.fromkeys(rarest, ((0, 0), (1, 1)))
    page = visit(page_of(tree, evaluation=replace(evaluation, roc=curves)))
    colours = page.locator("#roc polyline").evaluate_all(
        "all => all.map(e => e.getAttribute('stroke'))"
    )
    assert len(set(colours)) == 6


def test_rules_are_found_by_class_column_value_and_rows(visit, deep):
    def found():
        while page.is_visible("#more-rules"):
            page.click("#more-rules")
        return set(rule_ids(page))

    page, leaves = visit(page_of(deep)), [each for each in deep.places if not each.children]
    yes = {each.id for each in leaves if each.label == "Yes"}
    to_sfo = {each.id for each in leaves if "SFO" in each.conditions["dest"].values}
    for typed, expected in [("Yes", yes), ("dest = sfo", to_sfo), ("SFO and yes", to_sfo & yes)]:
        page.fill("#search", typed)
        assert found() == expected != set()
    page.fill("#search", "")
    page.select_option("#filter-class", label="No")
    page.select_option("#filter-column", label="dest")
    page.fill("#filter-value", "SFO")
    page.fill("#filter-rows", "10")
    assert found() == {at for at in to_sfo - yes if deep.places[at].rows >= 10} != set()


def test_a_search_goes_by_what_a_rule_takes_and_not_by_what_it_names(visit):
    values = ("ATL", "JFK", "LAX", "ORD")
    leaf = Prediction("no", (3, 1))
    root = key("dest", (one_of("ATL", "JFK", "ORD"), leaf), (one_of("LAX"), leaf))
    page = visit(
        page_of(tree_of(root, Feature("dest", Kind.TEXT, values, counts=(0, 1, 1, 4, 2, 0))))
    )
    assert "dest not in (LAX)" in page.inner_text("#rule-rows")
    for typed, expected in [("LAX", [2]), ("dest = JFK", [1])]:
        page.fill("#search", typed)
        assert rule_ids(page) == expected


@pytest.mark.parametrize("width", [390, 1280])
def test_every_condition_can_be_read_and_a_chosen_node_comes_into_view(visit, deep, width):
    page = visit(page_of(deep))
    page.set_viewport_size({"width": width, "height": 800})
    page.click("#unfold-all")
    page.get_by_role("button", name="Conditions").click(click_count=2)
    chosen = page.locator("#rule-rows button").first
    chosen.click()
    assert deep.places[int(chosen.inner_text())].depth > 8
    box, view = (page.locator(each).bounding_box() for each in ("[aria-selected=true]", "#outline"))
    assert (
        max(view["y"], 0)
        <= box["y"] + 1
        <= min(view["y"] + view["height"], 800) - box["height"] + 2
    )
    assert page.evaluate(CUT_OFF, ".condition, .pill, .chip, .listing td") == []
    assert page.evaluate("document.documentElement.scrollWidth") == width


def test_all_of_it_is_printed(visit, deep):
    page = visit(page_of(deep))
    page.set_viewport_size({"width": 700, "height": 1000})  # A4, less its margins
    folded = listed(page)
    page.emulate_media(media="print")
    page.locator(f"#node-{deep.places[-1].id}").wait_for()
    assert (listed(page), len(rule_ids(page))) == (list(range(len(deep.places))), deep.leaves)
    assert page.evaluate(CUT_OFF, ".condition, td, th") == []
    clipped = "all => all.filter(each => each.scrollHeight > each.clientHeight + 1).length"
    assert page.locator("#outline, .scroll").evaluate_all(clipped) == 0
    page.emulate_media(media="screen")
    page.locator("#more-rules").wait_for()
    assert listed(page) == folded
