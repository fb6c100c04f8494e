import pytest

from id3sql.errors import Id3sqlError
from id3sql.tree import MAX_DEPTH, Key
from tests.learn.tables import public_table
from tests.memory import train_in_memory
from tests.support import shared_data

SETS = [
    "breast-cancer.csv",
    "car.csv",
    "contact-lenses.csv",
    "kr-vs-kp.csv.gz",
    "mushroom.csv.gz",
    "nursery.csv.gz",
    "play-tennis.csv",
    "splice.csv.gz",
    "tic-tac-toe.csv",
    "vote.csv",
]
PEOPLE = {
    "income": ["High", "Low", "Medium", "Low", "High", "Low"],
    "status": ["Single", "Married", "Divorced", "Single", "Married", "Divorced"],
    "age": [30, 35, 40, 25, 50, 45],
    "class": list("ABACBA"),
}


def weka_lines(key, depth=0):
    for each in sorted(key.relations, key=lambda each: each.values or ("?",)):
        test = f"{'|  ' * depth}{key.column} = {'?' if each.null else each.values[0]}"
        if isinstance(each.child, Key):
            yield test
            yield from weka_lines(each.child, depth + 1)
        else:
            yield f"{test}: {each.child.label}"


def weka_tree(name):
    lines = shared_data(f"weka-id3/{name.split('.')[0]}.txt").read_text().splitlines()
    return [line for line in lines if not line.endswith(": null")]


@pytest.mark.parametrize("name", SETS)
def test_classic_equals_weka(name):
    tree = train_in_memory(*public_table(name), classic=True)
    assert list(weka_lines(tree.root)) == weka_tree(name)


@pytest.mark.parametrize("classic", [True, False])
@pytest.mark.parametrize("extra", [{}, {"day": [f"D{day}" for day in range(14)]}])
def test_tennis(classic, extra):
    table, target = public_table("play-tennis.csv")
    tree = train_in_memory(extra | table, target, classic=classic)
    if classic and extra:
        assert tree.root.column == "day"
    else:
        assert list(weka_lines(tree.root)) == weka_tree("play-tennis")
    expected = {"outlook": 0.247, "humidity": 0.152, "windy": 0.048}
    assert {name: round(tree.root.gains[name], 3) for name in expected} == expected


def test_six_people():
    tree = train_in_memory(PEOPLE, "class", classic=True, bins={"age": ["30", "50"]})
    assert [round(gain, 3) for gain in tree.root.gains.values()] == [0.333, 1.126, 0.918]
    assert tree.root.column == "status"
    assert tree.root.relations[-1].child.column == "income"
    assert list(tree.features) == ["income", "status"]
    people = [("High", "Single"), ("Low", "Single"), ("High", "Married"), ("Medium", "Divorced")]
    assert [tree.predict({"income": a, "status": b}) for a, b in people] == list("ACBA")


def test_min_gain_can_leave_one_leaf_with_its_gains():
    tree = train_in_memory(PEOPLE, "class", classic=True, bins={"age": [30, 50]}, min_gain=1.2)
    assert (tree.root.label, tree.root.gains["status"]) == ("A", 1.125815)


def test_bands_with_no_rows_get_no_relation():
    table = {"age": [10, 20, 60, None], "y": list("aabc")}
    root = train_in_memory(table, "y", classic=True, bins={"age": [30, 50]}).root
    found = [(each.at_least, each.below, each.null) for each in root.relations]
    assert found == [(None, 30, False), (50, None, False), (None, None, True)]


def test_a_tree_too_deep_is_refused():
    rows = MAX_DEPTH + 2
    table = {f"c{at}": [row == at for row in range(rows)] for at in range(rows - 1)}
    table["y"] = [row == rows - 1 for row in range(rows)]
    with pytest.raises(Id3sqlError, match="--max-depth"):
        train_in_memory(table, "y", classic=True)
    assert train_in_memory(table, "y", classic=True, max_depth=MAX_DEPTH).depth == MAX_DEPTH
