"""Runs one side in a process of its own, and measures it there."""

import importlib
import json
import os
import re
import resource
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa

from benchmarks.databases import sql

ROOT = Path(__file__).resolve().parents[1]
# By default LightGBM's threads spin for so long that any other busy process slows it tenfold.
BRIEF_SPINNING = {"GOMP_SPINCOUNT": "3000"}


def run_side(function, **arguments):
    """Call `module.function` of `benchmarks.sides` in a new process, and return its result."""
    # Arguments go by standard input, where a password does not show in the list of processes.
    child = subprocess.run(
        [sys.executable, "-m", __name__, function],
        input=json.dumps(arguments),
        stdout=subprocess.PIPE,
        text=True,
        cwd=ROOT,
        env=BRIEF_SPINNING | os.environ,
        check=True,
    )
    return json.loads(child.stdout.splitlines()[-1])


def median(results):
    """The run with the middle time; of two, the slower."""
    results = sorted(results, key=lambda result: result["seconds"])
    return results[len(results) // 2]


@contextmanager
def measured(url):
    """Fills the dict that it yields with the block's costs. The driver is imported first."""
    result = {}
    sent = _bytes_sent(url)
    started, cpu_started = time.perf_counter(), time.process_time()
    yield result
    result["seconds"] = time.perf_counter() - started
    result["cpu_seconds"] = time.process_time() - cpu_started
    result["peak_mb"] = _peak_bytes() / 1e6
    if sent is not None:
        result["sent_mb"] = (_bytes_sent(url) - sent) / 1e6


def _bytes_sent(url):
    """By the whole server, so it should be otherwise idle. Only MySQL counts them."""
    if sa.make_url(url).get_backend_name() == "mysql":
        return int(sql(url, "SHOW GLOBAL STATUS LIKE 'Bytes_sent'")[0][1])
    sql(url, "SELECT 1")
    return None


def _peak_bytes():
    if sys.platform != "linux":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    # On Linux, ru_maxrss starts from the parent's peak.
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024


if __name__ == "__main__":
    module, name = sys.argv[1].split(".")
    side = getattr(importlib.import_module(f"benchmarks.sides.{module}"), name)
    print(json.dumps(side(**json.load(sys.stdin))))
