"""How the grower uses its CountSource."""

import pytest

from id3sql.errors import Id3sqlError
from id3sql.learn import histogram, subtraction
from id3sql.learn.classification import grow
from id3sql.learn.counts import Counts
from id3sql.tree import Settings
from id3sql.tree.serialization import to_document
from tests.learn.tables import as_lists, mixed_table
from tests.memory import prepare, train_in_memory


def grow_watched(table, **options):
    settings = Settings(**options)
    counter, *rest = prepare(table, "y", settings)
    counter.counted.clear()
    return grow(counter, *rest, settings), counter


@pytest.mark.parametrize("classes", [2, 7])
@pytest.mark.parametrize(
    "options",
    [{}, {"classic": True}, {"max_leaves": 9}, {"class_weight": "balanced", "criterion": "gini"}],
)
@pytest.mark.parametrize(("counted", "kept", "searched"), [(1, 0, 1), (300, 400, 200), (1, 9e9, 1)])
def test_budgets_never_change_the_tree(monkeypatch, classes, options, counted, kept, searched):
    table = mixed_table(1, rows=500, classes=classes, noise=0.2)
    expected = to_document(train_in_memory(table, "y", **options))
    monkeypatch.setattr(subtraction, "COUNTED_AT_ONCE", counted)
    monkeypatch.setattr(subtraction, "KEPT_FOR_SUBTRACTION", kept)
    monkeypatch.setattr(subtraction, "SEARCHED_AT_ONCE", searched)
    monkeypatch.setattr(histogram, "_ENTRIES_AT_ONCE", searched)
    assert to_document(train_in_memory(table, "y", **options)) == expected


def test_row_order_never_changes_the_tree():
    table = mixed_table(2, rows=800, classes=3)
    backwards = {name: values[::-1] for name, values in table.items()}
    assert train_in_memory(table, "y") == train_in_memory(backwards, "y")


def test_a_level_takes_one_move_and_counts_at_most_half_the_rows():
    tree, counter = grow_watched(mixed_table(3, rows=4000, classes=3), max_depth=4)
    assert tree.depth == 4
    assert counter.moves == len(counter.counted) == 3
    assert all(rows <= 2000 for rows, _ in counter.counted)


def test_pure_children_are_neither_moved_nor_counted():
    tree, counter = grow_watched(as_lists(x=range(100), y=[x < 40 for x in range(100)]))
    assert (tree.leaves, counter.moves, counter.counted) == (2, 0, [])


def test_a_count_stays_within_its_budget(monkeypatch):
    monkeypatch.setattr(subtraction, "COUNTED_AT_ONCE", 400)
    _, counter = grow_watched(mixed_table(4, rows=4000, classes=3))
    assert len(counter.counted) > counter.moves
    assert max(entries for _, entries in counter.counted) <= 400


def test_max_leaves_saves_counting():
    table = mixed_table(5, rows=4000, classes=7)
    assert grow_watched(table, max_leaves=4)[1].moves < grow_watched(table)[1].moves / 2


@pytest.mark.parametrize(
    "spoil",
    [
        lambda keys, rows: (keys[1:], rows[1:]),
        lambda keys, rows: (keys, rows * 2),
        lambda keys, rows: (keys + 10**6, rows),
        lambda keys, rows: (keys[:0], rows[:0]),
    ],
)
@pytest.mark.parametrize("kept", [0, 10**6])
def test_counts_that_do_not_add_up_are_an_error(monkeypatch, spoil, kept):
    monkeypatch.setattr(subtraction, "KEPT_FOR_SUBTRACTION", kept)
    counter, *rest = prepare(mixed_table(6, rows=500, classes=2), "y", Settings())
    count = counter.count
    counter.count = lambda nodes, rows: Counts(*spoil(*count(nodes, rows)))
    with pytest.raises(Id3sqlError, match="do not add up"):
        grow(counter, *rest, Settings())
