"""What the default recipe makes of tables with known answers."""

import pickle
from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import pytest

from id3sql.errors import Id3sqlError
from id3sql.learn.classification import grow
from id3sql.learn.counts import Layout
from id3sql.tree import Feature, Key, Kind, Prediction, Settings, Tree
from id3sql.tree.serialization import to_document
from tests.learn import oracle
from tests.learn.tables import as_lists, mixed_table
from tests.memory import MemoryCounter, prepare, rows_of, train_in_memory


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def ranges(key):
    return [(each.at_least, each.below, each.null) for each in key.relations]


def accuracy(tree, table):
    return np.mean(np.array(list(tree.predict_many(rows_of(table)))) == table["y"])


@pytest.mark.parametrize(
    ("table", "label"),
    [
        ({"x": [1], "y": [0]}, 0),
        ({"x": [1, 2, 3], "y": list("aaa")}, "a"),
        ({"x": [None] * 5, "y": list("abbab")}, "b"),
        ({"x": [1] * 4, "y": list("bbaa")}, "a"),
        ({"y": [1, 0, 1]}, 1),
    ],
)
def test_tables_with_nothing_to_split_give_a_leaf(table, label):
    tree = train_in_memory(table, "y")
    assert isinstance(tree.root, Prediction)
    assert (tree.root.label, type(tree.root.label), tree.features) == (label, type(label), {})


def test_no_rows_is_an_error():
    with pytest.raises(Id3sqlError, match="no rows"):
        train_in_memory({"x": [1], "y": [None]}, "y")


@pytest.mark.parametrize("options", [{}, {"class_weight": "balanced"}])
def test_a_class_with_no_rows_changes_nothing(options):
    table, settings = mixed_table(0, rows=400, classes=2), Settings(**options)
    counter, layout, _, target = prepare(table, "y", settings)
    layout = Layout(layout.features, 3)
    counter = MemoryCounter(layout, counter.codes, counter.classes)
    target = replace(target, values=(0, 1, 2), counts=(*target.counts, 0))
    tree = grow(counter, layout, counter.count(range(1, 2), 400), target, settings)
    expected = train_in_memory(table, "y", **options)
    assert [each.node.counts for each in tree.places] == [
        (*each.node.counts, 0) for each in expected.places
    ]


@pytest.mark.parametrize("copies", [1, 5, 100])
def test_categorical_codes_take_one_split(copies):
    table = {"code": [1, 2, 3] * copies, "y": list("ABA") * copies}
    root = train_in_memory(table, "y", categorical=["code"]).root
    assert [(each.values, each.child.label) for each in root.relations] == [
        ((1, 3), "A"),
        ((2,), "B"),
    ]


def test_the_first_of_two_identical_columns_wins():
    table = mixed_table(0, rows=600, classes=3)
    twins = table | {f"{name}2": table[name] for name in ("size", "colour", "rate")}
    assert list(train_in_memory(twins, "y").features)[-1][-1] != "2"


def test_of_tied_thresholds_the_lowest_wins():
    table = {"x": [1, 2, 3] * 20, "y": list("aba") * 20}
    root = train_in_memory(table, "y", max_depth=1, prune=False).root
    assert ranges(root) == [(None, 2, False), (2, None, False)]


@pytest.mark.parametrize("rows", [30, 300, 10_000])
@pytest.mark.parametrize("noise", [0, 0.03, 0.3])
def test_identifiers_are_not_chosen(rng, rows, noise):
    a, b = rng.random((2, rows))
    table = as_lists(
        email=[f"{number}@example.com" for number in rng.permutation(rows)],
        note=rng.integers(0, rows // 2, rows).astype(str),
        a=a,
        b=b,
        y=(a > b) ^ (rng.random(rows) < noise),
    )
    assert set(train_in_memory(table, "y").features) <= {"a", "b"}


@pytest.mark.parametrize("classes", [2, 26])
def test_pure_noise_grows_next_to_nothing(rng, classes):
    columns = {f"x{at}": rng.random(2000) for at in range(20)}
    table = as_lists(**columns, y=rng.integers(0, classes, 2000))
    assert train_in_memory(table, "y").leaves <= 2


def test_a_noisy_rule_among_many_columns_is_found_and_no_more(rng):
    columns = {f"x{at}": rng.integers(0, 2, 600) for at in range(40)}
    labels = (columns["x7"] & columns["x20"]) ^ (rng.random(600) < 0.15)
    tree = train_in_memory(as_lists(**columns, y=labels), "y")
    assert list(tree.features) == ["x7", "x20"]


def test_columns_that_only_work_together_are_found():
    table = {"a": [0, 0, 1, 1] * 50, "b": [0, 1, 0, 1] * 50, "y": [0, 1, 1, 0] * 50}
    assert accuracy(train_in_memory(table, "y"), table) == 1
    assert train_in_memory(table, "y", max_leaves=2).leaves == 1


def test_a_rare_class_segment_is_found_though_no_label_changes(rng):
    region, age = rng.integers(0, 25, 30_000), rng.integers(18, 90, 30_000)
    labels = rng.random(30_000) < np.where(region == 3, 0.25, 0.02)
    tree = train_in_memory(as_lists(age=age, region=region.astype(str), y=labels), "y")
    assert {each.label for each in tree.places} == {0}
    assert tree.leaves == 2
    assert tree.predict_proba({"region": "3"})[1] == pytest.approx(0.25, abs=0.03)


def test_many_classes_are_halved_not_peeled(rng):
    codes = rng.integers(0, 120, 5000)
    table = as_lists(code=codes.astype(str), y=codes % 60)
    assert accuracy(train_in_memory(table, "y", max_depth=8), table) == 1


def test_null_goes_to_the_better_side_or_stands_alone():
    x = [*range(100), *[None] * 20]
    low = [value is not None and value < 50 for value in x]
    root = train_in_memory({"x": x, "y": low}, "y").root
    assert ranges(root) == [(None, 50, False), (50, None, True)]
    root = train_in_memory({"x": x, "y": [value is None for value in x]}, "y").root
    assert [(each.values, each.null) for each in root.relations] == [(None, False), ((), True)]


def test_values_that_a_node_never_saw_match_no_relation():
    tree = train_in_memory({"x": list("aab") * 9, "y": [1, 1, 0] * 9}, "y")
    assert [tree.explain({"x": value}).unmatched for value in ("c", None)] == ["x", "x"]


def test_rare_values_are_an_ordinary_category():
    common = [f"v{number}" for number in range(1000)] * 10
    rare = [f"r{number}" for number in range(3000)]
    tree = train_in_memory({"x": common + rare, "y": [0] * len(common) + [1] * len(rare)}, "y")
    assert (tree.predict({"x": "v1"}), tree.predict({"x": "new"})) == (0, 1)


def test_tests_of_one_column_merge_into_one_key():
    x = [*range(100), *[None] * 20]
    labels = ["d" if value is None else "abca"[value // 25] for value in x]
    tree = train_in_memory({"x": x, "y": labels}, "y")
    cuts = [None, 25, 50, 75, None]
    assert ranges(tree.root)[:4] == [(*cuts[at : at + 2], False) for at in range(4)]
    assert [each.child.label for each in tree.root.relations] == list("abcad")


def test_a_long_staircase_merges_into_keys_of_readable_size():
    table = as_lists(x=np.arange(2000) // 10, y=np.arange(2000) // 50 % 5)
    tree = train_in_memory(table, "y")
    assert accuracy(tree, table) == 1
    assert max(len(place.children) for place in tree.places) == 12
    assert Tree.from_dict(to_document(tree)) == tree


@pytest.mark.parametrize(
    ("form", "expected"),
    [(int, 100), (lambda days: date(2023, 9, 20) + timedelta(days), date(2024, 1, 1))],
)
def test_a_threshold_is_round_and_near_the_middle_of_its_gap(form, expected):
    inner, outer = list(range(40, 171)), [*range(40), *range(171, 211)] * 3
    table = {
        "group": ["inner"] * len(inner) + ["outer"] * len(outer),
        "x": list(map(form, inner + outer)),
        "y": ["c"] * len(inner) + ["a" if value < 40 else "b" for value in outer],
    }
    options = {"max_depth": 2, "class_weight": {"c": 2}, "exclude": ["month(x)"]}
    root = train_in_memory(table, "y", **options).root
    assert root.relations[1].child.relations[0].below == expected


def test_the_last_level_cuts_where_the_label_turns():
    x = np.arange(3000) // 100
    chance = np.select([x < 10, x < 20], [0, 0.45], 0.7)
    table = as_lists(
        part=[0] * 3000 + [1] * 3000,
        x=[*x, *x],
        y=[*(np.arange(3000) % 100 < chance * 100).astype(int), *[2] * 3000],
    )
    below = train_in_memory(table, "y", max_depth=2).root.relations[0].child
    assert below.relations[0].below == 20
    below = train_in_memory(table, "y").root.relations[0].child
    assert [each.below for each in below.relations] == [10, 20, None]


@pytest.mark.parametrize("classic", [False, True])
@pytest.mark.parametrize("limit", [1, 2, 3, 7, 20])
def test_limits_hold(classic, limit):
    table = mixed_table(7, rows=1500, classes=4)
    assert train_in_memory(table, "y", classic=classic, max_depth=limit - 1).depth < limit
    tree = train_in_memory(table, "y", classic=classic, max_leaves=limit)
    assert tree.leaves <= limit if classic else tree.leaves == limit
    assert Tree.from_dict(to_document(tree)) == tree
    tree = train_in_memory(table, "y", classic=classic, min_samples_leaf=limit)
    assert min(place.rows for place in tree.places) >= limit


@pytest.mark.parametrize("limit", [3, 5, 8])
def test_max_leaves_keeps_the_best_subtree(limit):
    rng = np.random.default_rng(limit)
    bits = rng.integers(0, 2, (4, 3000))
    chances = rng.random(16)[np.array([1, 2, 4, 8]) @ bits]
    table = as_lists(**dict(zip("abcd", bits, strict=True)), y=rng.random(3000) < chances)

    def worth(node):
        labels = [{"y": at} for at, rows in enumerate(node.counts) for _ in range(rows)]
        rows, entropy = oracle.impurity(labels, "gain", {})
        return max(node.counts) - rows * entropy

    def subtrees(node):
        """Each as its leaves and its worth."""
        found = [(1, worth(node))]
        if isinstance(node, Key):
            left, right = (subtrees(each.child) for each in node.relations)
            found += [(a + b, x + y) for a, x in left for b, y in right if a + b <= limit]
        return found

    best = max(total for _, total in subtrees(train_in_memory(table, "y").root))
    tree = train_in_memory(table, "y", max_leaves=limit)
    assert sum(worth(at.node) for at in tree.places if not at.children) == pytest.approx(best)


def test_min_gain_holds_at_every_key():
    table = mixed_table(8, rows=1500, classes=7)
    keys = [at.node for at in train_in_memory(table, "y", min_gain=0.05).places if at.children]
    assert min(key.gains[key.column] for key in keys) >= 0.05


def test_pruning_takes_leaves_and_helps_on_new_rows(rng):
    def noisy():
        columns = {f"x{at}": rng.integers(0, 3, 2000) for at in range(15)}
        return as_lists(**columns, y=(columns["x0"] > columns["x1"]) ^ (rng.random(2000) < 0.2))

    table, fresh = noisy(), noisy()
    pruned, full = (train_in_memory(table, "y", prune=prune) for prune in (True, False))
    assert pruned.leaves < full.leaves
    assert accuracy(pruned, fresh) > accuracy(full, fresh)


def test_gain_ratio_prefers_the_column_with_fewer_values():
    table = {"many": list("abcdefgh"), "few": list("aaaabbbb"), "y": list("aaaabbbb")}
    assert train_in_memory(table, "y", classic=True).root.column == "many"
    assert train_in_memory(table, "y", classic=True, criterion="gain-ratio").root.column == "few"


def test_gain_ratio_passes_over_gains_under_the_average():
    labels = np.arange(64)
    table = as_lists(coarse=labels // 8, fine=labels // 2, y=labels)
    assert train_in_memory(table, "y", classic=True, criterion="gain-ratio").root.column == "fine"


def test_weights_shape_labels_but_not_counts_and_their_scale_is_nothing(rng):
    x, junk = rng.random((2, 4000))
    table = as_lists(x=x, junk=junk, y=rng.random(4000) < np.where(x > 0.8, 0.2, 0.01))
    light, heavy = (
        train_in_memory(table, "y", class_weight={"0": scale, "1": 20 * scale})
        for scale in (0.001, 1000)
    )
    assert light.root == heavy.root
    assert light.root.counts == (4000 - sum(table["y"]), sum(table["y"]))
    assert [light.predict({"x": value, "junk": 0.5}) for value in (0.4, 0.9)] == [0, 1]
    assert light.leaves < 6


def test_a_tree_pickles_with_its_gains():
    tree = train_in_memory(mixed_table(0, rows=200, classes=2), "y")
    assert to_document(pickle.loads(pickle.dumps(tree))) == to_document(tree)


def test_user_bins_may_be_infinite():
    table = {"x": [1.0, 9.0] * 30, "y": [0, 1] * 30}
    tree = train_in_memory(table, "y", bins={"x": [-np.inf, 3, 5, 7, np.inf]})
    assert tree.features["x"] == Feature(
        "x", Kind.FLOAT, None, (-np.inf, 3, 5, 7, np.inf), (0, 0, 30, 0, 0, 30, 0)
    )
    assert tree.root.relations[0].below == 5
