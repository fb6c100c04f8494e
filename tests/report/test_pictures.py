import itertools
import shutil
import subprocess
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from id3sql.report.dot import tree_dot
from id3sql.report.legend import Legend
from id3sql.report.svg import notebook_svg, tree_svg
from id3sql.tree import Feature, Kind, Prediction
from tests.report.trees import ages, awkward, key, one_of, random_tree, tennis, tree_of


def texts(svg):
    return [each.text for each in ElementTree.fromstring(svg).iterfind(".//{*}text")]


def nodes(svg):
    return ElementTree.fromstring(svg).findall(".//{*}g[@data-node]")


def named(name, values):
    """One split, whose column and classes are all named after `name`."""
    classes = (name, name + "2")
    root = key(
        name,
        (one_of(*values, null=True), Prediction(classes[0], (3, 1))),
        (one_of(other=True), Prediction(classes[1], (1, 3))),
    )
    return tree_of(root, Feature(name, Kind.TEXT, tuple(values)), classes=classes, target=name)


def long_words():
    return named("W" * 300, [f"WIDE value {number} 年龄年龄年龄" for number in range(1000)])


def test_every_node_and_edge_is_labelled():
    svg = tree_svg(ages())
    assert len(nodes(svg)) == 5
    expected = {"age < 30", "age >= 30 or NULL", "age < 50", "age >= 50 or NULL", "age?"}
    assert expected | {"8 rows", "no 75%, yes 25%", "no", "yes"} <= set(texts(svg))


def test_a_cut_picture_says_so():
    svg = tree_svg(tennis(), max_depth=1)
    assert len(nodes(svg)) == 4
    assert texts(svg).count("+ 2 leaves below") == 2
    assert "Showing 4 of 8 nodes" in " ".join(texts(svg))


def test_a_notebook_shows_a_small_tree_whole():
    svg = tennis()._repr_svg_()
    assert len(nodes(svg)) == 8
    assert "Showing" not in svg


@pytest.mark.parametrize(("widest", "cut"), [(3, "leaves below"), (1000, "more branches")])
def test_a_notebook_shows_the_top_of_a_big_tree(widest, cut):
    svg = notebook_svg(random_tree(1000, widest=widest))
    assert len(nodes(svg)) <= 21
    assert len(svg) < 40_000
    assert cut in svg


def test_a_long_list_of_values_keeps_its_null():
    shown = " ".join(texts(tree_svg(long_words())))
    assert "994 more) or NULL" in shown


def test_many_classes_share_grey():
    tree = random_tree(50, classes=30)
    legend = Legend(tree)
    assert len({colour for _, colour in legend.entries}) == len(legend.entries) == 10
    assert legend.entries[-1][0] == "21 others"
    assert sum(share for _, share in legend.bar(tree.places[0])) == pytest.approx(1)


ANY_TEXT = st.text(st.characters(exclude_categories=()) | st.sampled_from("<>&\"']\\\uffff"))


@given(ANY_TEXT, ANY_TEXT)
def test_the_picture_is_well_formed_whatever_the_data(name, value):
    root = ElementTree.fromstring(tree_svg(named(name, [value])).encode())
    tags = {each.tag.split("}")[1] for each in root.iter()}
    assert tags == {"svg", "g", "rect", "path", "text", "title"}


BOXES = """selector => [...document.querySelectorAll(selector)].map(each => {
    const box = each.getBoundingClientRect();
    return [box.left, box.top, box.right, box.bottom];
})"""


@pytest.mark.parametrize("font", ["Helvetica, Arial", "DejaVu Sans, Verdana"])
@pytest.mark.parametrize("make", [awkward, long_words, lambda: random_tree(40, classes=30)])
def test_no_text_overlaps_or_leaves_the_picture(visit, make, font):
    page = visit(tree_svg(make()).replace("Helvetica, Arial", font), "svg")
    [(_, _, width, height)] = page.evaluate(BOXES, "svg")
    for selector in ("text", "[data-node]"):
        boxes = page.evaluate(BOXES, selector)
        assert all(a >= 0 and b >= 0 and c <= width and d <= height for a, b, c, d in boxes)
        for one, other in itertools.combinations(boxes, 2):
            across = min(one[2], other[2]) - max(one[0], other[0])
            down = min(one[3], other[3]) - max(one[1], other[1])
            assert across <= 0 or down <= 1


def test_dot_has_every_node_and_edge():
    dot = tree_dot(ages())
    assert dot.count(" -> ") == 4
    assert "2 -> 4 [label=<age &gt;= 50 or NULL>]" in dot
    assert "<td>8 rows</td></tr><tr><td>no 75%, yes 25%</td>" in dot


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
@pytest.mark.parametrize("value", ["a\\b", "\\N", "a\\", "</svg>", "&amp;", "]]>", "]", "年龄"])
def test_graphviz_draws_values_unchanged(value):
    dot = tree_dot(named(value, [value]))
    drawn = subprocess.run(["dot", "-Tsvg"], input=dot.encode(), capture_output=True, check=True)
    assert {value, f"{value}?"} <= set(texts(drawn.stdout))
