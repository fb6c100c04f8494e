"""What a new user meets: help, slips, and what they are told."""

import json
import re
import signal
import sys

import pytest
import sqlalchemy as sa

import id3sql
from id3sql.cli import main
from tests.shop import Shop

on_sqlite = pytest.mark.engines("sqlite")


@pytest.fixture
def run(monkeypatch, capsys):
    """Runs a command in this process, and gives its output and its messages."""
    for name in ("ID3SQL_DB", "ID3SQL_STORE"):
        monkeypatch.delenv(name, raising=False)
    handler = signal.getsignal(signal.SIGTERM)

    def run(*args, code=0):
        monkeypatch.setattr(sys, "argv", ["id3sql", *map(str, args)])
        with pytest.raises(SystemExit) as ended:
            main()
        printed = capsys.readouterr()
        assert (ended.value.code or 0) == code, printed.err
        return printed

    yield run
    signal.signal(signal.SIGTERM, handler)


@pytest.fixture
def shop(db, run, monkeypatch):
    monkeypatch.setenv("ID3SQL_DB", db.url)
    return Shop(db)


def test_help_and_version(run):
    assert run("--version").out == f"id3sql {id3sql.__version__}\n"
    for group, command in (("models", "promote"), ("schedule", "resume"), ("db", "upgrade")):
        assert command in run(group).out
    assert "[OPTIONS] MODEL [COL=VALUE...]\n" in run("predict", "-h").out
    for command in ("show", "train", "models diff", "models list", "schedule add", "schedule runs"):
        assert not re.search(r"[{<]|\[\[", run(*command.split(), "-h").out)


def test_a_misplaced_option_is_shown_its_place(run):
    for args in (("--db", "sqlite://", "models", "list"), ("models", "--db=sqlite://", "list")):
        assert "after the command, as in `id3sql models list --db" in run(*args, code=2).err
    assert run("--zzz", code=2).err == "Error: No such option: --zzz. See --help.\n"


@pytest.mark.parametrize("password", ["s3cret", "s3cret@x/y z", "s3cret'\\", "s3cret'\"\n"])
def test_a_password_in_a_repeated_argument_is_masked(run, password):
    for url in (f"mysql://app:{password}@host/shop", f"mysql://host/shop?password={password}"):
        for args in (("db", "check", url), (url,)):
            said = "".join(run(*args, "--json", code=2))
            assert "s3cret" not in said
            assert "host/shop" in said


@pytest.mark.engines("mysql")
def test_a_refused_login_reads_whole(db, run):
    url = sa.make_url(db.user("SELECT"))
    for wrong in (url.set(password="s3cret"), url.set(database="missing")):
        said = run("models", "list", "--db", wrong.render_as_string(False), code=1).err
        assert f"{wrong.database}: Access denied for user '{url.username}'@" in said
        assert not re.search(rf"\*\*\*|\.md|{wrong.password}", said)


@pytest.mark.engines("mysql", "postgresql")
def test_a_reader_is_led_to_another_store_though_one_exists(shop, run):
    reader = shop.db.user("SELECT")
    said = run("train", "customers", "--target", "churned", "--db", reader, code=1).err
    assert "--store sqlite:///models.db" in said


@on_sqlite
def test_show_follows_the_files_name(shop, run, tmp_path):
    for name, start in (("t.SVG", "<svg"), ("t.json", "{"), ("t.sql", "SELECT"), ("t.txt", "chu")):
        run("show", "churn", "-o", tmp_path / name)
        assert (tmp_path / name).read_text(encoding="utf-8").startswith(start)
    run("show", "churn", "-o", tmp_path / "t.svg", "--format", "rules")
    assert (tmp_path / "t.svg").read_text(encoding="utf-8").startswith("IF")
    assert "--format" in run("show", "churn", "-o", tmp_path / "t.png", code=2).err
    assert not (tmp_path / "t.png").exists()


@on_sqlite
def test_show_cuts_a_tree_off(shop, run):
    for form in ("text", "svg"):
        assert "leaves below" in run("show", "churn", "--format", form, "--max-depth", 1).out
    for form in ("rules", "sql"):
        run("show", "churn", "--format", form, "--max-depth", 1, code=2)


@on_sqlite
def test_predict_points_out_slips(shop, run):
    row = ("predict", "churn", "plan=monthly")
    assert "Did you mean 'tenure'?" in run(*row, "tenure=1", "Tenure=4", code=2).err
    assert "write tenure=NULL." in run(*row, code=2).err
    assert run(*row, "tenure=1").err == ""
    assert run(*row, "tenure=1", "zip=1").err == "Note: The tree does not use 'zip'.\n"
    answer = json.loads(run("predict", "churn", "plan=Yearly", "tenure=1", "--json").out)
    assert answer["notes"] == ["The tree knows no 'Yearly' in 'plan'. Did you mean 'yearly'?"]


@on_sqlite
def test_a_real_column_is_no_slip_for_a_used_one(shop, run):
    source = "SELECT *, id % 2 AS plan_b FROM customers"
    run("train", source, "--key", "id", "--target", "churned", "--name", "m", "--max-depth", 1)
    assert "does not use 'plan_b'" in run("predict", "m", "plan=yearly", "plan_b=1").err


@on_sqlite
def test_the_summary_explains_its_labels(shop, run):
    train = ("train", "customers", "--target")
    summary = run(*train, "churned", "--threshold", 0.3, "--class-weight", "yes=2.5,no=1").out
    assert "Threshold: predicts yes from a probability of 0.3." in summary
    assert "Class weights: no=1, yes=2.5." in summary
    numbers = run(*train, "tenure", "--task", "classification").out
    assert re.search(r"\[600 rows: 5 \(2.7%\), ", numbers)
    assert "Threshold" not in numbers


@on_sqlite
def test_json_is_an_object_with_one_meaning_for_a_name(shop, run):
    def document(*args):
        return json.loads(run(*args, "--json").out)

    shop.schedule(every="1d")
    shop.train(max_depth=1)
    assert document("schedule", "list")["schedules"][0]["scores_table"] == "scores"
    assert document("schedule", "runs")["runs"][0]["scores_table"] == "scores"
    assert document("worker", "--once") == {"ticks": []}
    assert document("models", "diff", "churn")["table"] == "customers"
    plan = document("train", "customers", "--target", "churned", "--dry-run")
    assert (plan["class_count"], "classes" in plan) == (2, False)
