"""The life of a regression or boosted model: stored, shown, gated, diffed and watched."""

import json

import pytest

import id3sql
from id3sql.evaluation.stored import stored_evaluations
from id3sql.report.models import difference_text, verdict_text
from id3sql.workflows import models
from tests.orders import INPUTS, MODELS, claims_table, options_of, orders, orders_table
from tests.support import run_cli

ON_SQLITE = pytest.mark.engines("sqlite")
EACH_MODEL = pytest.mark.parametrize("model", MODELS)


def trained(db, model, **options):
    table, store = orders_table(db, orders(900)), id3sql.Store(db.url)
    store.save("m", tree := id3sql.train(table, **options_of(model, **options)))
    return table, store, tree


@pytest.mark.parametrize("model", ["boosted amounts", "boosted six"])
def test_it_comes_back_whole_from_the_store_and_from_a_file(db, tmp_path, model):
    _, store, tree = trained(db, model, holdout=0.2)
    models.export_file(store, "m", tmp_path / "copy.json")
    models.import_file(store, tmp_path / "copy.json")
    assert store.load("m").to_dict() == store.load("copy").to_dict() == tree.to_dict()
    stored = db.rows("SELECT node_id, rate FROM id3sql_segments WHERE model = 'm' ORDER BY ranking")
    assert stored[:10] == [(each.node_id, each.rate) for each in id3sql.segments(tree)]


@ON_SQLITE
@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda d: d["boosting"]["starts"].pop(), "each node needs one"),
        (lambda d: d["boosting"]["trees"][0].update(scores=[1.5]), "scores must be 1 whole"),
        (lambda d: d["boosting"]["trees"][0].update(column="gone"), "not among the features"),
        (lambda d: d["root"].update(mean="1; DROP"), "is no amount"),
        (lambda d: d["regression"].update(reach=0), "is no amount"),
        (lambda d: d.update(classes=[1]), "no classes"),
    ],
)
def test_a_damaged_export_is_refused(db, spoil, words):
    document = trained(db, "boosted amounts", max_depth=2, boost=1)[2].to_dict()
    spoil(document)
    with pytest.raises(id3sql.Id3sqlError, match=words):
        id3sql.Tree.from_dict(document)


@ON_SQLITE
@EACH_MODEL
def test_every_format_says_whether_there_are_more_trees(db, model):
    tree = trained(db, model)[2]
    for form in ("text", "rules", "gains", "dot", "svg", "html"):
        shown = id3sql.render(tree, form)
        assert ("This is the readable" in shown, "spread" in shown.partition("<script>")[0]) == (
            bool(tree.boosting),
            bool(tree.regression),
        )


@ON_SQLITE
@EACH_MODEL
@pytest.mark.parametrize("holdout", [None, 0.3])
def test_the_gate_keeps_a_worse_model_out_and_lets_a_retrained_one_in(db, model, holdout):
    table, store, tree = trained(db, model, holdout=holdout)
    store.save("m", id3sql.train(table, **options_of(model, holdout=holdout, features=["channel"])))
    with pytest.raises(id3sql.RefusedError, match="clearly worse"):
        models.promote(store, "m")
    orders_table(db, orders(1000))
    promotion = models.retrain(store, "m")
    assert (promotion.version.is_live, store.load("m").settings) == (True, tree.settings)
    assert "(not judged)" in verdict_text(promotion.verdict, "old", "new")
    json.dumps(promotion.to_dict(), allow_nan=False)


@ON_SQLITE
def test_a_model_keeps_its_task_as_its_table_changes(db):
    table, store = orders_table(db, orders(300)), id3sql.Store(db.url)
    store.save("m", id3sql.train(table, "items", features=["total"]))
    db.execute("UPDATE orders SET items = id WHERE id < 40")
    models.retrain(store, "m", force=True)
    assert (store.load("m").task, len(store.load("m").classes)) == ("classification", 40)


@pytest.mark.engines("sqlite", "mysql")
@EACH_MODEL
def test_diff_and_drift_count_the_answers_of_the_whole_model(db, model):
    table, store, old = trained(db, model)
    store.save("m", new := id3sql.train(table, **options_of(model, max_depth=3)))
    pairs = [(old.predict(row), new.predict(row)) for row in table.rows()]
    difference = models.diff(store, "m")
    assert (difference.rows, difference.rows_changed) == (900, sum(a != b for a, b in pairs))
    assert "change prediction" in difference_text(difference)
    if old.regression:
        moved = sum(abs(a - b) for a, b in pairs) / 900
        assert difference.to_dict()["mean_absolute_change"] == pytest.approx(moved)
    same = id3sql.drift(old, table)
    assert (same.level, {was - now for was, now in same.mix.values()}) == ("stable", {0})
    assert id3sql.drift(old, table, where="items < 3 AND distance < 20").predictions.level == "far"


@ON_SQLITE
def test_a_new_threshold_moves_the_labels_and_figures_of_the_sum(db):
    table, store, _ = trained(db, "boosted two", holdout=0.3)
    models.threshold(store, "m", 0.3)
    moved = store.load("m@2")
    expected = id3sql.train(table, **options_of("boosted two", holdout=0.3, threshold=0.3))
    assert (moved, moved.boosting.predicted) == (expected, expected.boosting.predicted)
    assert [e.confusion for e in stored_evaluations(moved)] == [
        e.confusion for e in stored_evaluations(expected)
    ]


@ON_SQLITE
def test_the_commands_speak_of_amounts(db):
    orders_table(db, orders(900))

    def run(*args):
        return run_cli(*args, "--db", db.url)

    summary = run(
        "train", "orders", "--target", "total", "--features", ",".join(INPUTS), "--boost", 2
    ).stdout
    assert "so this is a regression tree" in summary
    assert "R² of the whole sum" in summary
    assert "guessing the training mean" in run("evaluate", "orders", "orders").stdout
    assert "total has a mean of" in run("segments", "orders").stdout
    row = "channel=shop", "items=9", "distance=4", "placed=2026-03-01"
    assert "What raised total" in run("predict", "orders", *row).stdout
    assert "predicts an amount" in run("models", "threshold", "orders", 0.3).stderr


def test_a_few_outliers_do_not_let_a_useless_model_through_the_gate(db):
    table, store = claims_table(db, 8000, outliers=8), id3sql.Store(db.url)
    for features in (["kind", "insured"], ["age"]):
        store.save("m", id3sql.train(table, "amount", features=features, holdout=0.7))
    with pytest.raises(id3sql.RefusedError, match=r"clearly worse on .* neither version"):
        id3sql.models.promote(store, "m@2")
