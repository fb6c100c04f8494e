"""The promises, for regression and boosted models."""

import math
import random
from collections import Counter, defaultdict
from decimal import Decimal
from fractions import Fraction
from statistics import pstdev

import pytest
import sqlalchemy as sa
from hypothesis import given, settings
from hypothesis import strategies as st

import id3sql
from id3sql.counting.counter import SqlCountSource
from tests.awkward import examples, shape
from tests.conftest import ENGINES
from tests.memory_sums import model_in_memory
from tests.orders import COLUMNS, MODELS, claims_table, options_of, orders, orders_table, score_of
from tests.servers.database import SQLiteDatabase

ON_SQLITE = pytest.mark.engines("sqlite")
AMOUNTS = [
    (sa.Numeric(22, 2), lambda n: Decimal(round(n * 1999)) / 100),
    (sa.BigInteger(), lambda n: round(n * 10**15)),
    (sa.Double(), lambda n: n * 1e-7 - 3e-7),
    (sa.Double(), lambda n: 1e200 if n > 8.2 else n),
]


def exported_scores(db, tree, table):
    return {row[0]: tuple(row[1:]) for row in db.rows(id3sql.to_sql(tree, table).rstrip(";"))}


def with_amounts(example, kind, seed):
    """The example, with an amount in place of each label."""
    chance, (sql_type, form) = random.Random(seed), kind
    means = defaultdict(lambda: chance.randrange(-3, 9))
    example.types[example.target] = sql_type
    example.columns[example.target] = [
        None if each is None else form(means[each] + chance.gauss(0, 0.2))
        for each in example.columns[example.target]
    ]
    return example


@settings(max_examples=14)
@given(example=examples(), kind=st.sampled_from([None, *AMOUNTS]), seed=st.integers(0, 9))
def test_every_engine_and_path_gives_the_model_and_answers_of_the_rows_in_memory(
    db, from_source, example, kind, seed
):
    options = {"boost": seed % 3 or 3 * (kind is None)}
    if kind:
        example, options["task"] = with_amounts(example, kind, seed), "regression"
    table = example.create(db, reverse=seed > 4)
    expected = shape(model_in_memory(example.columns, example.target, **options))
    assert shape(id3sql.train(table, example.target, **options)) == expected
    assert shape(from_source(table, example.target, **options)) == expected

    # Half of the rows, so that the other half has values that the model never saw.
    tree = id3sql.train(table.filter("id % 2 = 0"), example.target, **options)
    assert id3sql.Tree.from_dict(tree.to_dict()) == tree
    first = 0 if kind else 1  # a label comes back as its driver likes
    in_sql = {key: score[first:] for key, score in exported_scores(db, tree, table).items()}
    assert in_sql == {row["id"]: score_of(tree, row)[first:] for row in table.rows()}


@pytest.mark.engines(*ENGINES)
@pytest.mark.parametrize("model", MODELS)
def test_a_deeper_model_is_the_same_everywhere(db, from_source, model):
    rows, options = orders(1200), options_of(model)
    table = orders_table(db, rows)
    tree = id3sql.train(table, **options)
    columns = {name: [row[name] for row in rows] for name in COLUMNS}
    assert shape(tree) == shape(model_in_memory(columns, task=tree.task, **options))
    assert bool(tree.boosting) == ("boost" in options)
    assert db.name in ("postgresql", "trino") or shape(from_source(table, **options)) == shape(tree)
    assert exported_scores(db, tree, table) == {row["id"]: score_of(tree, row) for row in rows}
    assert sorted(tree.predict_many(table.rows())) == sorted(map(tree.predict, rows))
    reached = Counter(tree.locate(row).id for row in rows)
    assert reached == {each.id: each.rows for each in tree.places if not each.children}


@pytest.mark.engines("mysql", "postgresql", "trino")
@pytest.mark.parametrize("model", ["boosted amounts", "boosted two"])
def test_a_sample_gives_one_model_on_any_engine_with_any_connections(db, tmp_path, model):
    rows, options = orders(21_000), options_of(model, sample=4000, max_depth=4, boost=2)
    other = SQLiteDatabase(tmp_path / "other.db")
    expected = id3sql.train(orders_table(other, rows), connections=1, **options)
    other.close()
    assert shape(id3sql.train(orders_table(db, rows), **options)) == shape(expected)
    assert (expected.rows, expected.training.sample_rows < 6000) == (21_000, True)


@pytest.mark.engines(*ENGINES)
def test_means_and_spreads_of_money_are_exact(db):
    rows = orders(800)
    tree = id3sql.train(orders_table(db, rows), **options_of("regression"))
    amounts = defaultdict(list)
    for row in rows:
        amounts[tree.locate(row)].append(Fraction(row["total"]))
    for place, found in amounts.items():
        assert place.node.amounts.mean == float(sum(found) / len(found))
        assert place.node.amounts.spread == pytest.approx(pstdev(found), rel=1e-14)


@pytest.mark.parametrize("outlier", [1e6, -1e18, 1e299])
def test_one_outlier_shows_in_its_leafs_mean_but_sways_no_prediction(db, outlier):
    chance = random.Random(0)
    rows = [(at, at % 4, 10.0 * (at % 4) + chance.random()) for at in range(400)]
    db.create("t", {"id": sa.Integer, "x": sa.Integer, "y": sa.Double}, [*rows, (400, 3, outlier)])
    table = id3sql.Table(db.url, "t")
    tree = id3sql.train(table, "y")
    assert [tree.predict({"x": x}) for x in range(3)] == pytest.approx([0.5, 10.5, 20.5], abs=0.5)
    assert tree.predict({"x": 3}) == pytest.approx(30.5, abs=1.5)
    assert tree.locate({"x": 3}).node.amounts.mean == pytest.approx(30.5 + outlier / 101, rel=1e-4)
    assert "far outside" in " ".join(tree.training.notes)
    assert id3sql.evaluate(tree, table, where="x < 3").rmse < 0.5
    assert id3sql.evaluate(tree, table).rmse == pytest.approx(abs(outlier) / 20.1, rel=0.01)


@ON_SQLITE
def test_an_infinite_amount_is_refused(db):
    db.create(
        "t", {"id": sa.Integer, "y": sa.Double}, [*((n, n) for n in range(40)), (40, math.inf)]
    )
    with pytest.raises(id3sql.Id3sqlError, match="'y' has values that are infinite"):
        id3sql.train(id3sql.Table(db.url, "t"), "y")


@ON_SQLITE
@pytest.mark.parametrize(
    ("values", "options", "task"),
    [
        (range(20), {}, "classification"),
        (range(21), {}, "regression"),
        ([1] * 1500 + [*range(40)], {}, "regression"),
        ([1] * 22_000 + [*range(1100)], {}, "regression"),
        (range(21), {"task": "classification"}, "classification"),
        (range(21), {"positive": 3}, "classification"),
        (range(21), {"categorical": ["y"]}, "classification"),
        (range(2), {"task": "regression"}, "regression"),
    ],
)
def test_a_number_with_many_values_is_an_amount(db, values, options, task):
    rows = [
        (at, value // 3, value) for at, value in enumerate([*values] * (1 + 100 // len(values)))
    ]
    db.create("t", dict.fromkeys(("id", "x", "y"), sa.Integer), rows)
    table = id3sql.Table(db.url, "t")
    tree = id3sql.train(table, "y", **options)
    assert (tree.task, tree.settings.task, tree.rows) == (task, task, len(rows))
    assert id3sql.plan_training(table, "y", **options).task == task
    is_told = any("regression tree" in note for note in tree.training.notes)
    assert is_told == (task == "regression" and not options)


@ON_SQLITE
def test_a_price_list_is_learned_exactly_and_noise_is_not(db):
    chance = random.Random(0)
    prices = {f"p{n}": chance.randrange(100, 99_999) / 100 for n in range(60)}
    rows = [
        (at, name, price, chance.gauss(0, 1))
        for at, (name, price) in enumerate([*prices.items()] * 8)
    ]
    db.create("t", {"id": sa.Integer, "p": sa.String(9), "y": sa.Double, "noise": sa.Double}, rows)
    table = id3sql.Table(db.url, "t")
    tree = id3sql.train(table, "y", boost=5)
    assert {name: tree.predict({"p": name}) for name in prices} == prices
    assert (tree.boosting, tree.training.giveaways) == (None, ("p",))
    noise = id3sql.train(table, "noise", boost=5)
    assert (noise.leaves, noise.boosting) == (1, None)


@ON_SQLITE
@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"target": "late", "task": "regression"}, "needs numbers, but 'late' is text"),
        ({"target": "total", "task": "regression", "classic": True}, "--classic is about classes"),
        ({"target": "total", "task": "amount"}, "--task"),
        ({"target": "total", "boost": 101}, "--boost must be a whole number, from 0 to 100"),
        ({"target": "total", "task": "classification", "boost": 1}, "up to 32 classes"),
    ],
)
def test_options_that_do_not_fit_are_refused(db, options, words):
    with pytest.raises(id3sql.UsageError, match=words):
        id3sql.train(orders_table(db, orders(50)), **options)


@ON_SQLITE
@pytest.mark.parametrize("model", ["boosted amounts", "boosted six"])
@pytest.mark.parametrize(
    "change",
    [
        "DELETE FROM orders WHERE id % 23 = {step} OR items = {step}",
        "UPDATE orders SET items = 13 - items, total = total * 2, channel = 'c'"
        " WHERE id % 9 = {step}",
        "UPDATE orders SET total = NULL, carrier = NULL, distance = NULL WHERE id % 31 = {step}",
    ],
)
def test_a_table_that_is_being_written_still_trains(db, model, change, monkeypatch, from_source):
    table, steps, move = orders_table(db, orders(2000)), iter(range(99)), SqlCountSource.move

    def write_and_move(*arguments):
        db.execute(change.format(step=next(steps)))
        move(*arguments)

    monkeypatch.setattr(SqlCountSource, "move", write_and_move)
    tree = from_source(table, **options_of(model, max_depth=3, boost=2))
    assert id3sql.Tree.from_dict(tree.to_dict()) == tree
    assert len(tree.boosting.trees) == 2


@ON_SQLITE
def test_a_common_amount_far_beyond_the_others_is_predicted_exactly(db):
    rows = [(at, at % 30, 1e9 if at % 30 == 7 else at % 30) for at in range(600)]
    db.create("t", {"id": sa.Integer, "x": sa.Integer, "y": sa.Double}, rows)
    tree = id3sql.train(id3sql.Table(db.url, "t"), "y")
    assert [tree.predict({"x": x}) for x in (6, 7, 8)] == pytest.approx([6, 1e9, 8], rel=1e-6)


@ON_SQLITE
@pytest.mark.parametrize(
    ("target", "boost", "figure"), [("amount", 0, "r2"), ("amount", 20, "r2"), ("fraud", 10, "auc")]
)
def test_a_column_of_many_random_values_does_no_harm(db, target, boost, figure):
    table, inputs = claims_table(db, 20_000), ["kind", "age", "insured"]
    trees = [
        id3sql.train(table, target, features=features, holdout=0.5, boost=boost)
        for features in (inputs, [*inputs, "agent"])
    ]
    without, with_noise = (tree.training.evaluations[0][figure] for tree in trees)
    assert with_noise > without - 0.02
    assert trees[1].importances.get("agent", 0) < 0.02


@ON_SQLITE
def test_outliers_get_no_leaf_and_no_importance(db):
    table = claims_table(db, 20_000, outliers=3)
    tree = id3sql.train(table, "amount", exclude=["fraud"])
    assert id3sql.evaluate(tree, table, where="amount < 1e7").r2 > 0.25
    assert tree.importances.get("agent", 0) < 0.02


@ON_SQLITE
@pytest.mark.parametrize(
    ("boost", "words"), [(0, "guessing the mean does better"), (20, "tree does better alone")]
)
def test_a_note_says_when_something_simpler_does_better(db, boost, words):
    """The latest rows, which are held out, lack the pattern of the others."""
    chance = random.Random(0)
    rows = [
        (at, x, z, (1000 * x * bool(boost) + 50 * z * (at < 800) + chance.random()))
        for at in range(1000)
        for x, z in [(chance.randrange(2), chance.randrange(10))]
    ]
    db.create("t", {"id": sa.Integer, "x": sa.Integer, "z": sa.Integer, "y": sa.Double}, rows)
    table = id3sql.Table(db.url, "t")
    tree = id3sql.train(table, "y", holdout_last="id", boost=boost, max_leaves=2 if boost else 9)
    assert words in " ".join(tree.training.notes)
