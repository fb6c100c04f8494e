"""Where a class is found."""

import csv
import io
import json

import pytest
import sqlalchemy as sa
from scipy.stats import binomtest

import id3sql
from id3sql.report.segments import segments_text
from id3sql.report.summary import summary_text
from id3sql.workflows import models
from tests.payments import payments, payments_table
from tests.support import run_cli

ON_SQLITE = pytest.mark.engines("sqlite")
FIGURES = "node_id, rule_text, row_count, rate, rate_low, rate_high, lift, share"


@pytest.fixture
def table(db):
    return payments_table(db, payments(12_000))


@ON_SQLITE
@pytest.mark.parametrize("holdout_last", [None, "id"])
def test_the_figures_are_those_of_the_rows(table, holdout_last):
    tree = id3sql.train(table, "status", holdout_last=holdout_last)
    rows = list(table.rows(where="id > 9600" if holdout_last else None))
    stops = [(tree.locate(row).id, row["status"] == "failed") for row in rows]
    positives = sum(hit for _, hit in stops)
    found = id3sql.segments(tree, top=100)
    assert (found.positive, found.rows, found.is_held_out) == (
        "failed",
        len(rows),
        bool(holdout_last),
    )
    excesses = {}
    for node_id in dict(stops):
        hits = [hit for at, hit in stops if at == node_id]
        excesses[node_id] = sum(hits) - len(hits) * positives / len(rows)
    ranked = sorted(excesses, key=excesses.get, reverse=True)
    assert [each.node_id for each in found] == [at for at in ranked if excesses[at] > 0]
    for each in found:
        hits = [hit for at, hit in stops if at == each.node_id]
        rate = sum(hits) / len(hits)
        interval = binomtest(sum(hits), len(hits)).proportion_ci(method="wilson")
        expected = (len(hits), rate, *interval, rate * len(rows) / positives, sum(hits) / positives)
        figures = (each.rows, each.rate, each.rate_low, each.rate_high, each.lift, each.share)
        assert figures == pytest.approx(expected)
    assert [each.rows >= 150 for each in id3sql.segments(tree, min_rows=150)] == [True] * sum(
        each.rows >= 150 for each in found
    )
    assert id3sql.segments(id3sql.Tree.from_dict(tree.to_dict()), top=100) == found


def test_the_view_and_the_command_give_the_same(db, table):
    store = id3sql.Store(db.url)
    for holdout in (0.3, None):
        store.save("m", id3sql.train(table, "status", holdout=holdout))
    printed = json.loads(run_cli("segments", "m", "--json", "--db", db.url).stdout)["segments"]
    names = FIGURES.replace("rule_text", "rule").replace("row_count", "rows").split(", ")
    viewed = db.rows(f"SELECT {FIGURES} FROM id3sql_segments WHERE is_live = 1 ORDER BY ranking")
    assert viewed == [tuple(each[name] for name in names) for each in printed] != []
    models.delete(store, "m@2")
    assert db.rows("SELECT DISTINCT version FROM id3sql_segment_figures") == [(1,)]
    db.execute("DELETE FROM id3sql_segment_figures")  # as after a DBA's script
    store.upgrade()
    assert db.rows(f"SELECT {FIGURES} FROM id3sql_segments ORDER BY ranking") == viewed


@ON_SQLITE
def test_a_rare_class_leads_the_summary(table):
    summary = summary_text(id3sql.train(table, "status"))
    assert summary.split("\n\n")[1].startswith("status is failed in 1.")
    assert "Train with --positive failed." in summary
    assert "Train with" not in summary_text(id3sql.train(table, "status", positive="failed"))


@ON_SQLITE
def test_no_cell_of_the_csv_is_a_formula(db):
    rows = [(n, n % 2, '+1,"x' if n % 2 else "no") for n in range(100)]
    db.create("t", {"id": sa.Integer, "=cmd()": sa.Integer, "y": sa.Text}, rows)
    id3sql.Store(db.url).save("m", id3sql.train(id3sql.Table(db.url, "t"), "y"))
    command = "segments", "m", "--format", "csv", "--db", db.url, "--positive"
    [row] = csv.DictReader(io.StringIO(run_cli(*command, '+1,"x').stdout))
    assert (row["rule"], row["rows"], row["positive"]) == ("'=cmd() >= 1", "50", "'+1,\"x")
    wrong = run_cli(*command, "nno")
    assert (wrong.returncode, "Did you mean 'no'?" in wrong.stderr) == (2, True)


@ON_SQLITE
def test_segments_that_are_too_small_are_not_denied(table):
    found = id3sql.segments(id3sql.train(table, "status"), min_rows=5000)
    assert "Lower --min-rows to see" in segments_text(found)
    with pytest.raises(id3sql.UsageError, match=r"Choose from .*weekday\(created_at\)"):
        id3sql.train(table, "status", exclude=["dayofweek(created_at)"])
