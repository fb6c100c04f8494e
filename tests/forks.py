"""New processes that start quickly, as most modules are loaded already."""

import multiprocessing
import os
import runpy
import sys

FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(
    [
        *("tests.faults.victim", "id3sql.store.migrating", "psycopg", "pymysql", "typer"),
        *(f"id3sql.workflows.{name}" for name in ("importing", "models", "schedules", "training")),
        *("id3sql.report.formats", "id3sql.scheduling.worker"),
        *(f"id3sql.engines.{name}" for name in ("mysql", "postgresql", "sqlite")),
        *(f"sqlalchemy.dialects.{name}" for name in ("mysql", "postgresql", "sqlite")),
    ]
)


def run_command(args, environment, outputs):
    os.environ.clear()
    os.environ.update(environment)
    for descriptor, path in enumerate(outputs, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), descriptor)
    sys.argv[1:] = args
    runpy.run_module("id3sql", run_name="__main__", alter_sys=True)
