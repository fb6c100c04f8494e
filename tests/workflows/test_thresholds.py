"""Choosing a threshold, and making it a version."""

import json
from pathlib import Path

import pytest

import id3sql
from id3sql.evaluation.stored import stored_evaluations
from id3sql.workflows import models
from tests.awkward import shape
from tests.support import run_cli

pytestmark = pytest.mark.engines("sqlite")


@pytest.mark.parametrize(
    ("target", "positive"), [("churned", None), ("churned", "no"), ("plan", "monthly")]
)
def test_a_new_threshold_gives_the_tree_and_figures_of_training_with_it(shop, target, positive):
    options = {"holdout": 0.3, "cv": 3}
    shop.train(target, **options)
    version = models.threshold(shop.store, "churn", 0.2, positive=positive)
    assert (version.number, version.is_live) == (2, False)
    moved = shop.store.load("churn@2")
    trained = id3sql.train(shop.table, target, threshold=0.2, positive=positive, **options)
    assert (shape(moved), moved.settings) == (shape(trained), trained.settings)
    assert moved.training.notes == trained.training.notes
    ours, theirs = stored_evaluations(moved), stored_evaluations(trained)
    assert len(ours) == (2 if target == "churned" else 1)
    for mine, expected in zip(ours, theirs, strict=False):
        assert (mine.confusion, mine.auc) == (expected.confusion, pytest.approx(expected.auc))
    tried = id3sql.evaluate(shop.store.load("churn"), shop.table, threshold=0.2, positive=positive)
    assert tried == id3sql.evaluate(trained, shop.table)


def test_a_model_of_format_1_keeps_its_probabilities(shop):
    golden = Path(__file__).parents[1] / "store" / "golden" / "model-format-1.json"
    models.import_file(shop.store, golden, "old")
    models.threshold(shop.store, "old", 0.7)
    old, new = shop.store.load("old@1"), shop.store.load("old@2")
    assert [each.probabilities for each in new.places] == [
        each.probabilities for each in old.places
    ]
    assert [each.label for each in new.places] == [
        each.probabilities[1] >= 0.7 for each in old.places
    ]


@pytest.mark.parametrize("threshold", [0.01, 0.99])
@pytest.mark.parametrize("holdout", [None, 0.3])
def test_the_gate_judges_the_model_and_not_its_threshold(shop, threshold, holdout):
    shop.train(holdout=holdout)
    shop.train(holdout=holdout, threshold=threshold)
    assert "thresholds differ" in models.promote(shop.store, "churn").verdict.note
    shop.train(holdout=holdout, features=["age"], threshold=0.4)
    with pytest.raises(id3sql.RefusedError, match="AUC"):
        models.promote(shop.store, "churn")


def test_the_cheapest_threshold_comes_with_the_command_that_sets_it(shop):
    shop.train()
    command = "evaluate", "churn", "customers", "--db", shop.db.url, "--cost"
    advice = run_cli(*command, "miss=5,alert=1").stdout.partition("To use it: id3sql ")[2]
    run_cli(*advice.split(), "--db", shop.db.url, check=True)
    models.promote(shop.store, "churn")
    cost = json.loads(run_cli(*command, "miss=5,alert=1", "--json").stdout)["cost"]
    assert cost["total"] == cost["total_now"] < cost["total_with_no_alerts"]
    for wrong in ("miss=5", "miss=5,alert=0", "miss=much,alert=1", "5", "miss=nan,alert=1"):
        refused = run_cli(*command, wrong)
        assert (refused.returncode, "--cost" in refused.stderr) == (2, True)


def test_a_threshold_that_flags_nobody_says_so_and_the_gate_says_what_it_compared(shop):
    shop.train()
    saved = run_cli("models", "threshold", "churn", "0.999", "--db", shop.db.url).stdout
    assert "It flags 0 of 2,000 training rows" in saved
    assert "no alert" in saved
    assert "compared with none" in run_cli("models", "promote", "churn", "--db", shop.db.url).stdout


def test_held_out_rows_are_those_within_the_training_filter(shop):
    tree = shop.train(holdout=0.3, where="plan = 'monthly'")
    assert id3sql.evaluate(tree, shop.table, held_out=True) == stored_evaluations(tree)[0]
