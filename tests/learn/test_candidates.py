"""The vectorised search against the plain one."""

import collections
import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from id3sql.tree import Key, Tree
from id3sql.tree.serialization import to_document
from tests.learn import oracle
from tests.learn.tables import mixed_table, mixed_tables
from tests.memory import rows_of, train_in_memory

COLUMNS = {"size": False, "colour": True, "rate": False, "flag": True}
"""Whether each is categorical."""


def rows_by_place(tree, table):
    found = collections.defaultdict(list)
    for row in rows_of(table):
        place = tree.locate(row)
        assert not isinstance(place.node, Key)
        while place:
            found[place].append(row)
            place = place.parent
    return found


@settings(max_examples=40)
@given(
    mixed_tables,
    st.sampled_from(["gain", "gini"]),
    st.sampled_from([1, 1, 6]),
    st.sampled_from([None, 7.3]),
)
def test_every_node_has_the_plain_searchs_counts_and_gains(table, criterion, least, weight):
    weights = weight and {min(table["y"]): weight}
    tree = train_in_memory(
        table, "y", criterion=criterion, min_samples_leaf=least, class_weight=weights, prune=False
    )
    assert Tree.from_dict(to_document(tree)) == tree
    for place, rows in rows_by_place(tree, table).items():
        labels = [row["y"] for row in rows]
        assert place.node.counts == tuple(map(labels.count, tree.classes))
        assert len(rows) >= least
        expected = {}
        for column, categorical in COLUMNS.items() if len(set(labels)) > 1 else ():
            splits = oracle.two_way_splits(
                rows, column, categorical=categorical, classes=len(tree.classes)
            )
            if allowed := [parts for parts in splits if min(map(len, parts)) >= least]:
                expected[column] = max(oracle.gain(each, criterion, weights)[0] for each in allowed)
        assert dict(place.node.gains) == pytest.approx(expected, abs=1e-6)


@settings(max_examples=25)
@given(mixed_tables, st.sampled_from(["gain", "gini", "gain-ratio"]))
def test_a_split_gains_what_its_key_says(table, criterion):
    tree = train_in_memory(table, "y", criterion=criterion, prune=False)
    rows = rows_by_place(tree, table)
    for place in tree.places:
        if len(place.children) == 2:
            fall, spread = oracle.gain([rows[child] for child in place.children], criterion)
            expected = fall / spread if criterion == "gain-ratio" else fall
            assert place.node.gains[place.node.column] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("seed", range(5))
def test_with_two_classes_no_subset_of_categories_gains_more(seed):
    table = mixed_table(seed, rows=200, classes=2, noise=0.5)
    groups = list(oracle.grouped(rows_of(table), "colour").values())

    def gain_of(sides):
        parts = [itertools.compress(groups, [side == at for side in sides]) for at in (0, 1)]
        return oracle.gain([list(itertools.chain(*part)) for part in parts])[0]

    subsets = list(itertools.product((0, 1), repeat=len(groups)))[1:-1]
    found = train_in_memory(table, "y", max_depth=0).root.gains["colour"]
    assert found == pytest.approx(max(map(gain_of, subsets)), abs=1e-6)


@settings(max_examples=30)
@given(mixed_tables)
def test_classic_is_plain_id3(table):
    def nested(node):
        if not isinstance(node, Key):
            return node.label
        return node.column, {
            None if each.null else each.values[0]: nested(each.child) for each in node.relations
        }

    tree = train_in_memory(table, "y", classic=True)
    assert nested(tree.root) == oracle.id3(rows_of(table), list(COLUMNS))
