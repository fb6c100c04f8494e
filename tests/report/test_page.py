import subprocess
import sys
from dataclasses import replace

from id3sql.evaluation.evaluate import training_evaluation
from id3sql.evaluation.metrics import Basis
from id3sql.report.page.html import tree_html
from id3sql.tree import Feature, Kind, Prediction, Training
from tests.report.trees import MARKUP, ages, awkward, key, one_of, random_tree, tennis, tree_of


def page_of(tree, **options):
    return tree_html(tree, title="model", **options)


def listed(page, selector="[role=treeitem]"):
    script = "rows => rows.map(row => Number(row.dataset.node))"
    return page.locator(selector).evaluate_all(script)


def rule_ids(page):
    return [int(text) for text in page.locator("#rule-rows button").all_inner_texts()]


def test_figures_say_which_rows_they_are_from():
    assert "Measured on <strong>training rows" in page_of(tennis())
    held_out = replace(training_evaluation(tennis()), basis=Basis.HOLDOUT)
    stored = tennis(training=Training(evaluations=(held_out.to_dict(),)))
    assert "Measured on <strong>held-out rows" in page_of(stored)
    given = replace(held_out, basis=Basis.CROSS_VALIDATION)
    assert "Measured on <strong>cross-validation" in page_of(stored, evaluation=given)


def test_text_reports_load_no_template_engine():
    script = "import sys, id3sql.report.summary; sys.exit('jinja2' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


def test_the_page_has_the_figures(visit):
    page = visit(page_of(ages()))
    cells = page.locator("#confusion :is(.right, .wrong)").all_inner_texts()
    assert [cell.split()[0] for cell in cells] == ["7", "1", "2", "299"]
    assert page.locator("#roc polyline").count() == 1
    assert page.inner_text("#importances tr").split() == ["age", "100%"]


def test_markup_in_the_data_stays_text(visit):
    training = Training(left_out={MARKUP[2]: MARKUP[1]}, giveaways=MARKUP, notes=MARKUP)
    page = visit(tree_html(awkward(training=training), title="</title><!--" + MARKUP[1]))
    page.select_option("#column-0", label="</svg>")
    assert page.evaluate("window.ran") is None
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)
    assert page.title() == "</title><!--" + MARKUP[1]
    for part in ("#outline", "#rules", "#confusion", "#roc", "#answer", "#notes"):
        assert MARKUP[1] in page.inner_text(part)


def test_the_tree_folds_by_mouse_and_keyboard(visit):
    page = visit(page_of(tennis()))
    assert listed(page) == list(range(8))
    page.click("#node-2")
    assert listed(page) == [0, 1, 2, 5, 6, 7]
    for pressed in ("End", "ArrowLeft", "ArrowLeft", "ArrowUp", "ArrowRight", "ArrowRight"):
        page.keyboard.press(pressed)
    assert listed(page) == [0, 1, 2, 3, 4, 5]
    assert page.get_attribute("#outline", "aria-activedescendant") == "node-3"
    assert "outlook = rainy and windy = FALSE" in page.inner_text("#selection")
    page.click("#fold-all")
    assert listed(page) == [0, 1, 2, 5]
    page.click("#unfold-level")
    assert listed(page) == list(range(8))


def test_rules_sort_search_and_lead_to_the_tree(visit):
    page = visit(page_of(tennis()))
    assert rule_ids(page) == [1, 3, 6, 4, 7]
    page.get_by_role("button", name="Training rows").press("Enter")
    assert rule_ids(page) == [4, 7, 3, 6, 1]
    page.fill("#search", "SUNNY")
    assert rule_ids(page) == [7, 6]
    page.fill("#search", "sunny and yes")
    assert page.inner_text("#rule-count") == "1 of 5 rules"
    page.click("#fold-all")
    page.click("#rule-rows button")
    assert listed(page, "[aria-selected=true]") == [7]


def test_search_finds_a_value_deep_in_a_long_list(visit):
    values = tuple(f"v{number:03}" for number in range(100))
    root = key(
        "x",
        (one_of(*values[1:]), Prediction("no", (9, 1))),
        (one_of(values[0]), Prediction("yes", (0, 4))),
    )
    page = visit(page_of(tree_of(root, Feature("x", Kind.TEXT, values))))
    assert "v077" not in page.inner_text("#rule-rows")
    page.fill("#search", "v077")
    assert rule_ids(page) == [1]
    assert "v077" in page.inner_text("#rule-rows")


def test_the_form_lights_a_path_step_by_step(visit):
    page = visit(page_of(tennis()))
    page.click("#fold-all")
    page.get_by_label("outlook").select_option(label="sunny")
    assert "Give a value for humidity" in page.inner_text("#answer")
    page.get_by_label("humidity").select_option(label="normal")
    assert listed(page, ".lit") == [0, 5, 7]
    assert page.inner_text(".verdict") == "yes"
    page.get_by_role("button", name="Clear").click()
    assert listed(page, ".lit") == []


def test_a_tree_of_one_leaf_and_one_class(visit):
    page = visit(page_of(tree_of(Prediction("no", (4,)), classes=("no",))))
    assert page.inner_text(".verdict") == "no"
    assert "all rows" in page.inner_text("#rule-rows")


def test_a_big_tree_opens_folded_and_draws_only_what_is_in_view(visit):
    tree = random_tree(2000, classes=50)
    page = visit(page_of(tree))
    assert len(listed(page)) < 20
    page.click("#unfold-all")
    page.press("#outline", "End")
    assert listed(page, "[aria-selected=true]") == [tree.places[-1].id]
    assert len(listed(page)) < 100
    page.get_by_label("x", exact=True).fill("1234")
    assert listed(page, ".lit")[-1] == tree.locate({"x": 1234}).id
    page.click("#more-rules")
    assert len(rule_ids(page)) == 50
    assert page.locator("#mistakes tbody tr").count() == 15
