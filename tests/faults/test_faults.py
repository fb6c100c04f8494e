"""No fault shows a reader half a result, loses anything, or needs cleaning up after.

ID3SQL_FAULT_TRIALS sets the number of trials, which the four engines share, and
ID3SQL_FAULT_SEED picks other ones. `pytest -s` prints each.
"""

import itertools
import os
import random
from functools import cache

from tests.faults.trials import JOBS, Trials

TRIALS_AN_ENGINE = -(-int(os.environ.get("ID3SQL_FAULT_TRIALS", "8")) // 4)
SEED = os.environ.get("ID3SQL_FAULT_SEED", "0")


def plan(engine, chance):
    """Every pair of a fault and a job that the engine can meet, the slow ones last."""
    faults = ["kill", "timed kill", "full disk" if engine == "sqlite" else "cut connection"]
    quick = [*itertools.product(faults, JOBS)]
    quick += [("two at once", job) for job in ("train", "migrate", "work")]
    quick += [("dropped column", job) for job in ("train", "score")]
    slow = []
    if engine != "sqlite":
        quick.append(("deadlock", "score"))
        slow += [("restart", job) for job in ("train", "promote", "migrate", "score")]
    if engine in ("mysql", "mariadb"):
        slow.append(("lock timeout", "score"))
    chance.shuffle(quick)
    return quick + slow


def test_faults(db, private_server):
    chance = random.Random(f"{SEED} {db.name}")

    @cache
    def trials(needs_own_server):
        if not needs_own_server:
            return Trials(db, chance)
        server = private_server(db.name)
        return Trials(server.database(), chance, server)

    for fault, job in itertools.islice(itertools.cycle(plan(db.name, chance)), TRIALS_AN_ENGINE):
        print(f"{db.name}: {fault} in {job}: ", end="")
        print(trials(fault == "restart").run(fault, job))
