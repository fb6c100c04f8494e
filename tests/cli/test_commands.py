"""`train`, `show`, `predict` and `evaluate`, as whole processes."""

import json
import os
import pty
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress

import pytest
import sqlalchemy as sa

from tests.slow import SLOW_SELECT, running_slow_queries, wait_until
from tests.support import run_cli

ROWS = [
    (at, ["basic", "don't\\", None][at % 3], at % 50, "ja" if at % 50 > at % 3 * 20 else "né")
    for at in range(3000)
]
COLUMNS = {"id": sa.Integer, "plan": sa.String(10), "age": sa.Integer, "churned": sa.String(5)}
TRAIN = ("train", "customers", "--target", "churned")


@pytest.fixture
def cli(db):
    db.create("customers", COLUMNS, ROWS)

    def run(*args, exit_code=0):
        done = run_cli(*args, env={"ID3SQL_DB": db.url})
        assert done.returncode == exit_code, done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run


def test_train_then_read_the_model(cli):
    trained = cli(*TRAIN, "--holdout", "0.2", "--json", "--show-sql")
    facts = json.loads(trained.stdout)
    assert (facts["model"], facts["version"], facts["leaves"]) == ("customers", 1, 6)
    assert {"rows", "depth", "queries", "seconds"} <= set(facts)
    assert "GROUP BY" in trained.stderr
    assert "id3sql show customers@2" in cli(*TRAIN, "--max-depth", "1").stdout

    assert json.loads(cli("show", "customers", "--format", "json").stdout)["classes"] == [
        "ja",
        "né",
    ]
    answer = json.loads(cli("predict", "customers", "plan=NULL", "age=40", "--json").stdout)
    assert (answer["prediction"], "plan is NULL" in answer["rule"]) == ("né", True)
    judged = json.loads(cli("evaluate", "customers", "customers", "--held-out", "--json").stdout)
    assert (judged["rows"], judged["accuracy"]) == (3000 - facts["rows"], 1)


@pytest.mark.engines("sqlite")
def test_every_format_is_shown(cli, tmp_path):
    cli(*TRAIN, "--classic", "--bins", "age=1,21,41", "--class-weight", "ja=2,né=1")
    for form in ("text", "rules", "gains", "dot", "svg", "html"):
        assert "age" in cli("show", "customers", "--format", form).stdout
    cli("show", "customers", "--format", "rules", "-o", tmp_path / "rules.txt")
    assert "21 <= age < 41" in (tmp_path / "rules.txt").read_text(encoding="utf-8")
    assert "--format cannot be 'png'" in run_cli("show", "customers", "--format", "png").stderr


def test_the_sql_runs_as_it_is_in_the_databases_own_client(db, cli):
    url = sa.make_url(db.url)
    if db.name == "sqlite":
        client = ["sqlite3", "-separator", "\t", url.database]
    elif db.name == "postgresql":
        client = ["psql", "-XAt", "-F", "\t", db.url]
    else:
        client = [shutil.which("mariadb") or "mysql", "--no-defaults", "-N", f"-h{url.host}"]
        client += [f"-P{url.port}", f"-u{url.username}", f"--password={url.password or ''}"]
        client += ["--default-character-set=utf8mb4", url.database]
    if not shutil.which(client[0]) and not os.environ.get("CI"):
        pytest.skip(f"needs {client[0]}")
    cli(*TRAIN)
    query = cli("show", "customers", "--format", "sql").stdout
    printed = subprocess.run(client, input=query, capture_output=True, encoding="utf-8", check=True)
    scores = sorted(
        (int(key), label) for key, label, *_ in map(str.split, printed.stdout.splitlines())
    )
    assert scores == [(row[0], row[-1]) for row in ROWS]


@pytest.mark.engines("mysql")
def test_a_dry_run_tells_the_plan_and_stores_nothing(db, cli):
    plan = cli(*TRAIN, "--dry-run").stdout
    for part in ("3,000 rows", "left out: key", "memory (", " MB", "CREATE TEMPORARY TABLES"):
        assert part in plan
    assert db.rows("SHOW TABLES") == [("customers",)]


@pytest.mark.engines("mysql")
def test_a_read_only_source_trains_into_a_store_elsewhere(db, cli, tmp_path):
    reader = ("--db", db.user("SELECT"))
    assert "--store" in cli(*TRAIN, *reader, exit_code=1).stderr
    store = ("--store", f"sqlite:///{tmp_path}/models.db")
    assert json.loads(cli(*TRAIN, *reader, *store, "--json").stdout)["counting_path"] == "source"
    assert "100.0%" in cli("evaluate", "customers", "customers", *reader, *store).stdout


@pytest.mark.engines("sqlite")
@pytest.mark.parametrize(
    ("args", "exit_code", "message"),
    [
        (("train", "customer", "--target", "churned"), 1, "Did you mean 'customers'?"),
        (("train", "customers", "--target", "churn"), 1, "Did you mean 'churned'?"),
        (("train", "customers"), 2, "--target"),
        ((*TRAIN, "--bins", "age"), 2, "age=30,50"),
        ((*TRAIN, "--max-depth", "-1"), 2, "--max-depth"),
        ((*TRAIN, "--positive", "jaa"), 2, "Did you mean 'ja'?"),
        (("train", "SELECT * FROM customers", "--target", "churned"), 2, "--name"),
        (("train", "mysql://app:s3cret@host/shop", "--target", "y"), 2, "goes in --db"),
        ((*TRAIN, "mysql://app:s3cret@host/shop"), 2, "app:***@host"),
        ((*TRAIN, "--db", "shop.db"), 2, "mysql://user:password@host/database or sqlite:///"),
        (("show", "customers"), 1, "Train one"),
    ],
)
def test_a_mistake_gets_one_message_and_leaves_nothing(db, cli, args, exit_code, message):
    done = cli(*args, "--json", exit_code=exit_code)
    assert message in done.stderr
    assert len(done.stderr.splitlines()) == 1
    assert json.loads(done.stdout)["exit_code"] == exit_code
    assert "s3cret" not in done.stdout + done.stderr
    assert db.rows("SELECT name FROM sqlite_master") == [("customers",)]


def test_ctrl_c_stops_the_query_on_the_server(db, cli):
    command = [sys.executable, "-m", "id3sql", "train", SLOW_SELECT, "--target", "churned"]
    command += ["--name", "slow", "--db", db.url, "--show-sql"]
    with subprocess.Popen(
        command,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            next(line for line in process.stderr if line.startswith("SELECT COUNT(*), COUNT("))
            wait_until(lambda: db.name == "sqlite" or running_slow_queries(db))
            time.sleep(0.2)
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 130
        finally:
            process.kill()
        assert "Traceback" not in process.stderr.read()
    wait_until(lambda: not running_slow_queries(db))
    assert [name for name in sa.inspect(db.engine).get_table_names() if "id3sql" in name] == []


@pytest.mark.engines("sqlite")
def test_a_terminal_gets_a_progress_bar(db, cli):
    screen, terminal = pty.openpty()
    pipes = {"capture_output": False, "stdout": subprocess.PIPE, "stderr": terminal}
    done = run_cli(*TRAIN, "--db", db.url, "--json", env={"TERM": "xterm"}, **pipes)
    os.close(terminal)
    drawn = b""
    with suppress(OSError):
        while chunk := os.read(screen, 4096):
            drawn += chunk
    os.close(screen)
    assert b"Growing the tree" in drawn
    assert json.loads(done.stdout)["leaves"] == 6


def test_help_loads_no_heavy_library():
    done = run_cli("--help", env={"PYTHONPROFILEIMPORTTIME": "1"})
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "train" in done.stdout
    assert not loaded & {"numpy", "sqlalchemy", "alembic", "rich", "jinja2"}
