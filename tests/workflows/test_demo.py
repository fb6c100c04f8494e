"""`id3sql demo`."""

import json
import os
import shlex
import subprocess
import sysconfig
from pathlib import Path

import pytest
import sqlalchemy as sa

import id3sql
from id3sql.workflows.demo import run_demo
from tests.support import run_cli


def test_it_can_be_run_again(db):
    first, second = run_demo(db.url), run_demo(db.url)
    assert first.to_dict() == second.to_dict()
    assert (first.name, first.version) == ("demo_penguins", 1)
    assert first.evaluation.accuracy > 0.9
    assert first.evaluation.rows + first.tree.rows == 344
    assert db.rows("SELECT COUNT(*) FROM demo_penguins_scores") == [(344,)]


def test_the_users_tables_and_models_are_left_alone(db):
    for name in ("demo_penguins", "demo_penguins_2_scores"):
        db.create(name, {"id": sa.Integer, "mine": sa.Integer}, [(1, 7)])
    store = id3sql.Store(db.url)
    store.save("demo_penguins_3", id3sql.train(id3sql.Table(db.url, "demo_penguins"), "mine"))
    assert [run_demo(db.url).name for _ in range(2)] == ["demo_penguins_4"] * 2
    for name in ("demo_penguins", "demo_penguins_2_scores"):
        assert db.rows(f"SELECT * FROM {name}") == [(1, 7)]
    assert [each.target for each in store.versions("demo_penguins_3")] == ["mine"]


def test_penguins_that_the_user_changed_are_left_alone(tmp_path):
    engine = sa.create_engine(f"sqlite:///{tmp_path}/shop.db")
    run_demo(engine)
    with engine.begin() as connection:
        connection.exec_driver_sql("UPDATE demo_penguins SET island = 'Mine' WHERE id = 9")
    assert run_demo(engine).name == "demo_penguins_2"
    assert id3sql.Table(engine, "demo_penguins").count("island = 'Mine'") == 1


@pytest.mark.parametrize("program", [["id3sql"], ["python", "-m", "id3sql"]])
def test_the_commands_to_try_next_work_with_id3sql_off_the_path(tmp_path, program):
    def run(*words):
        options = {"cwd": tmp_path, "env": {"PATH": os.defpath}, "encoding": "utf-8"}
        return subprocess.run(words, capture_output=True, check=True, **options).stdout

    printed = run(Path(sysconfig.get_path("scripts"), program[0]), *program[1:], "demo")
    assert "id3sql-demo.db" in printed
    assert "held-out rows" in printed
    show, predict, _ = printed.partition("Try next:\n")[2].splitlines()
    assert "penguins.html" in run(*shlex.split(show))
    assert "Chinstrap" in run(*shlex.split(predict))


def test_it_honours_the_environment(tmp_path):
    done = run_cli("demo", "--json", cwd=tmp_path, env={"ID3SQL_DB": "sqlite:///mine.db"})
    assert json.loads(done.stdout)["database"] == "sqlite:///mine.db"
    assert [path.name for path in tmp_path.iterdir()] == ["mine.db"]
