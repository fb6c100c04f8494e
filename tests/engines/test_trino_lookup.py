"""The lists that stand in for a large CASE lead each row where Python does."""

from bisect import bisect_right

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import id3sql
from id3sql.engines.trino.lookup import lookup_tables
from id3sql.sql.case import node_steps
from tests.awkward import examples


def follow(walk, codes):
    fork = 1
    for _ in range(walk.depth):
        if fork > 0:
            key = fork * walk.width + codes[walk.tested[fork - 1] - 1]
            fork = walk.moves[bisect_right(walk.starts, key) - 1]
    assert fork < 0
    return walk.results[-fork - 1]


@pytest.mark.engines("sqlite")
@settings(max_examples=40)
@given(examples(), st.sampled_from([{"classic": True}, {"prune": False}]))
def test_a_walk_ends_where_python_does(db, example, options):
    table = example.create(db)
    # Half of the rows are new to the tree, and may match no Relation.
    tree = id3sql.train(table.filter("id % 2 = 0"), example.target, **options)
    assume(tree.leaves > 1)
    with table.open() as reader:
        source = reader.source
        steps = node_steps(tree.root, tree.features, range(len(tree.places)))
        walk = lookup_tables(source.dialect, source.columns_for(tree), steps)
        coded = reader.session.rows(source.select([source.key[0].raw, *walk.codes]))
    expected = {row["id"]: tree.locate(row).id for row in table.rows()}
    assert {key: follow(walk, codes) for key, *codes in coded} == expected
