"""Tables with no noise are fitted exactly, and a limit that prevents it is named."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from id3sql.tree import Key
from tests.learn.tables import as_lists, mixed_table, mixed_tables
from tests.memory import rows_of, train_in_memory


def is_exact(tree, table):
    return list(tree.predict_many(rows_of(table))) == table["y"]


def one_hot(sizes):
    values = np.repeat(np.arange(len(sizes)), sizes)
    return as_lists(**{f"c{at}": (values == at) * 1 for at in range(len(sizes))}, y=values)


@settings(max_examples=15)
@given(
    seed=st.integers(0, 10**6),
    values=st.sampled_from([30, 100, 600]),
    classes=st.sampled_from([3, 100, 600]),
    rows=st.sampled_from([(2, 2), (5, 5), (1, 9)]),
    form=st.sampled_from([str, int]),
)
def test_a_lookup_table_is_fitted_exactly(seed, values, classes, rows, form):
    rng = np.random.default_rng(seed)
    product = np.repeat(np.arange(values), rng.integers(*rows, values, endpoint=True))
    labels = rng.integers(0, classes, values)[product]
    table = as_lists(junk=rng.random(len(product)), product=product.astype(form), y=labels)
    tree = train_in_memory(table, "y")
    assert is_exact(tree, table)
    assert tree.training.notes == ()


@pytest.mark.parametrize("sizes", [[10] * 40, [10] * 110, [2] * 110, [2000] * 3 + [3] * 57])
def test_one_hot_columns_are_fitted_exactly(sizes):
    table = one_hot(sizes)
    assert is_exact(train_in_memory(table, "y"), table)


def test_a_staircase_of_small_classes_is_fitted_exactly():
    table = as_lists(x=np.sort(np.random.default_rng(0).random(1200)), y=np.arange(1200) // 3)
    assert is_exact(train_in_memory(table, "y"), table)


def test_values_that_mostly_stand_alone_determine_nothing():
    rng = np.random.default_rng(0)
    table = as_lists(x=[*[0] * 400, *rng.random(100)], y=[*[0] * 400, *rng.integers(0, 2, 100)])
    assert train_in_memory(table, "y").leaves == 2


@pytest.mark.parametrize("rows", [100, 1000, 10_000])
@pytest.mark.parametrize("shares", [(1, 1), (9, 1), (1, 1, 1)])
def test_pure_noise_stays_one_leaf(rows, shares):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        numbers = {f"n{at}": rng.random(rows) for at in range(4)}
        texts = {f"t{size}": rng.integers(0, size, rows).astype(str) for size in (2, 5, 40)}
        labels = rng.choice(len(shares), rows, p=np.array(shares) / sum(shares))
        assert train_in_memory(as_lists(**numbers, **texts, y=labels), "y").leaves == 1


def test_no_prune_splits_four_rows_of_an_exclusive_or():
    table = {"a": [0, 1, 0, 1], "b": [0, 0, 1, 1], "y": [0, 1, 1, 0]}
    tree = train_in_memory(table, "y", prune=False)
    assert (tree.leaves, is_exact(tree, table)) == (4, True)


@settings(max_examples=20)
@given(mixed_tables)
def test_no_prune_stops_only_where_rows_cannot_be_told_apart(table):
    tree = train_in_memory(table, "y", prune=False)
    seen = {}
    for row in rows_of(table):
        place, _ = tree.locate(row), row.pop("y")
        assert place.node.counts[tree.classes.index(place.label)] == max(place.node.counts)
        if max(place.node.counts) < place.rows:
            assert seen.setdefault(place.id, row) == row


@pytest.mark.parametrize(
    ("options", "start"),
    [
        ({}, "The depth limit of 128 stopped growth"),
        ({"max_depth": 5}, "--max-depth 5 stopped growth"),
        ({"max_depth": 0}, "--max-depth 0 stopped growth"),
        ({"max_leaves": 9}, "--max-leaves 9 stopped growth"),
        ({"min_samples_leaf": 400}, "--min-samples-leaf 400 stopped growth"),
        ({"min_samples_leaf": 6}, "--min-samples-leaf 6 stopped growth"),
        ({"min_gain": 0.5}, "--min-gain 0.5 stopped growth"),
    ],
)
def test_a_limit_that_stops_growth_is_named(options, start):
    [note] = train_in_memory(one_hot([5] * 140), "y", **options).training.notes
    assert note.startswith(start)


def test_a_limit_that_is_never_met_is_not_named():
    table = mixed_table(0, rows=3000, classes=2)
    limits = {"max_depth": 30, "max_leaves": 500, "min_samples_leaf": 2}
    assert train_in_memory(table, "y", **limits).training.notes == ()


@settings(max_examples=25)
@given(mixed_tables, st.booleans())
def test_a_threshold_changes_labels_and_no_probability(table, classic):
    plain = train_in_memory(table, "y", classic=classic)
    moved = train_in_memory(table, "y", classic=classic, positive=plain.classes[0], threshold=0.3)
    assert [at.probabilities for at in moved.places] == [at.probabilities for at in plain.places]
    for place in moved.places:
        assert (place.label == plain.classes[0]) == (place.probabilities[0] >= 0.3)


@settings(max_examples=25)
@given(mixed_tables)
def test_probabilities_are_shrunk_by_one_strength_and_give_the_labels(table):
    tree, strengths = train_in_memory(table, "y"), []
    for place in tree.places:
        chances = place.probabilities
        assert sum(chances) == pytest.approx(1)
        assert len(chances) == 1 or all(0 < each < 1 for each in chances)
        assert place.confidence == max(chances)
    top = tree.places[0]
    for child in top.children if isinstance(top.node, Key) and len(top.children) == 2 else ():
        for at, rows in enumerate(child.node.counts):
            if abs(step := rows / child.rows - top.probabilities[at]) > 0.01:
                moved = child.probabilities[at] - top.probabilities[at]
                strengths.append(round((step / moved - 1) * top.rows, 6))
    assert len(set(strengths)) <= 1
    assert all(2 <= each <= 62 for each in strengths)


def test_noise_among_twenty_classes_stays_one_leaf():
    for seed in range(6):
        rng = np.random.default_rng(seed)
        numbers = {f"n{at}": rng.random(6000) for at in range(10)}
        table = as_lists(**numbers, y=rng.integers(0, 20, 6000).astype(str))
        assert train_in_memory(table, "y").leaves == 1
