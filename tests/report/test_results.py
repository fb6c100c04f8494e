"""Results in Python: printed, and in a notebook."""

import re
import sys
from html import escape
from pathlib import Path

import nbformat
import pandas as pd
import pytest
from nbclient import NotebookClient

import id3sql
from tests.orders import options_of, orders, orders_table
from tests.support import run_cli

ROOT = Path(__file__).resolve().parents[2]


@pytest.mark.engines("sqlite")
@pytest.mark.parametrize("model", ["regression", "boosted two"])
def test_a_result_prints_what_its_command_does(db, model, monkeypatch, capsys):
    table, store = orders_table(db, orders(600)), id3sql.Store(db.url)
    store.save("m", tree := id3sql.train(table, **options_of(model)))
    store.save("m", id3sql.train(table, **options_of(model, max_depth=1)))
    id3sql.schedules.add(store, "m", table, into="s", every="1d")
    results = {
        "evaluate m orders": id3sql.evaluate(tree, table),
        "drift m orders": id3sql.drift(tree, table),
        "segments m": id3sql.segments(tree),
        "train orders --target late --dry-run": id3sql.plan_training(table, "late"),
        "models list": id3sql.models.list(store),
        "models diff m": id3sql.models.diff(store, "m"),
        "schedule list": id3sql.schedules.list(store),
        "schedule check": id3sql.schedules.check(store),
        "schedule runs": id3sql.schedules.runs(store),
    }
    for command, result in results.items():
        assert run_cli(*command.split(), "--db", db.url).stdout == f"{result}\n"
        assert escape(str(result)) in result._repr_html_()
    assert str(id3sql.score(store, "m", table, into="s")).startswith("Scored 600 rows with m@1")
    assert "Column importance" in id3sql.render(tree, "summary")


def test_users_text_stays_text_in_a_notebook():
    evil = "<script>$x$"
    frame = pd.DataFrame({evil: [evil, "b", "c"] * 40, "y": [evil, "n", "o"] * 40})
    table = id3sql.Table.from_frame(frame)
    tree = id3sql.train(table, "y")
    found = id3sql.segments(tree, positive=evil)
    for result in (tree, found, id3sql.evaluate(tree, table), id3sql.drift(tree, table)):
        assert escape(evil) in result._repr_html_() and "<script" not in result._repr_html_()


def test_the_example_notebook_runs_draws_and_shows_progress(tmp_path, monkeypatch):
    notebook, shown = nbformat.read(ROOT / "examples/churn.ipynb", as_version=4), []
    (tmp_path / "telco-churn.csv.gz").symlink_to(ROOT / "examples/telco-churn.csv.gz")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")

    class Client(NotebookClient):
        def process_message(self, message, *args):
            shown.append(message["content"].get("data", {}).get("text/html", ""))
            return super().process_message(message, *args)

    arguments = ["--HistoryManager.enabled=False"]
    Client(notebook, timeout=120, extra_arguments=arguments).execute(cwd=str(tmp_path))
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    left = "".join(output.get("data", {}).get("text/html", "") for output in outputs)
    assert "<progress value=" in "".join(shown) and "<progress" not in left
    assert re.search("<svg.*all rows.*decile 10.*Population stability", left, re.DOTALL)
    assert not [output for output in outputs if output.get("name") == "stderr"]
