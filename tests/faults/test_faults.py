"""No fault shows a reader half a result, loses anything, or needs cleaning up after.

A case is seeded by its name and ID3SQL_FAULT_SEED. ID3SQL_FAULT_TRIALS sets how often its fault
must strike: by turns just after one of the job's writes, and anywhere. `pytest -s` prints each.
"""

import itertools
import os
import random
from contextlib import closing

import pytest

from tests.conftest import DEFAULT_ENGINES
from tests.faults.events import EventTrials
from tests.faults.trials import JOBS, Trials
from tests.servers.database import SQLiteDatabase, fresh_database
from tests.servers.sources import given_url

pytestmark = pytest.mark.slow

TRIALS = int(os.environ.get("ID3SQL_FAULT_TRIALS", "1"))
SEED = os.environ.get("ID3SQL_FAULT_SEED", "0")
DRAWS = 12
"""A fault can miss, as when a job ends before its timed kill. It is then drawn again."""


def pairs(engine):
    """Every fault, with each job that can meet it on the engine."""
    faults = ["kill", "timed kill", "full disk" if engine == "sqlite" else "cut connection"]
    yield from itertools.product(faults, JOBS)
    yield from (("two at once", job) for job in ("train", "migrate", "work"))
    yield from (("dropped column", job) for job in ("train", "score"))
    yield from (("lock timeout", job) for job in ("score", "work"))
    if engine != "sqlite":
        yield from (("deadlock", job) for job in ("score", "work"))
        yield from (("restart", job) for job in ("train", "promote", "migrate", "score"))
    if engine in ("mysql", "mariadb"):
        for fault in ("cut connection", "restart", "deadlock", "lock timeout"):
            yield fault, "event"


CASES = [
    pytest.param(
        engine,
        *pair,
        id="-".join([engine, *pair]).replace(" ", "_"),
        marks=getattr(pytest.mark, engine),
    )
    for engine in DEFAULT_ENGINES
    for pair in pairs(engine)
]


@pytest.fixture
def trials(engine, fault, job, server_url, scheduling_server, tmp_path):
    """In a fresh database, so that a case does not depend on those before it."""
    server = scheduling_server(engine) if fault == "restart" or job == "event" else None
    if engine == "sqlite":
        db = SQLiteDatabase(tmp_path / "test.db")
    else:
        url = server.url if server else server_url(engine)
        if engine != "postgresql" and url != given_url(engine):
            url += "?ssl_disabled=true"  # TLS would be most of the cost of each connection
        db = fresh_database(engine, url)
    chance = random.Random(f"{SEED} {engine} {fault} {job}")
    with closing(db):
        yield (EventTrials if job == "event" else Trials)(db, job, chance, server)


@pytest.mark.parametrize(("engine", "fault", "job"), CASES)
def test_fault(trials, fault):
    for number in range(TRIALS):
        has_struck = any(trials.run(fault, mid_write=number % 2 == 0) for _ in range(DRAWS))
        assert has_struck, "The fault never struck, so this case shows nothing."
