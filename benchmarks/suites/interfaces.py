"""Start-up time, and one training through the command line, Python and asyncio."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.measure import median
from benchmarks.report import print_results
from benchmarks.suites.bench import DEPTH_8
from tests.servers.database import unique_name

COMMAND = Path(sys.executable).with_name("id3sql")


def run(bench, options):
    small, loans = bench.loaded("small"), bench.loaded("agrawal")
    repeats = range(bench.repeats)
    # The first save makes the store's tables.
    _train(bench.url, small)
    print_results(
        "Whole processes",
        {
            "id3sql --help": median(run_command(bench.url, "--help") for _ in repeats),
            "id3sql train, 1,000 rows": median(_train(bench.url, small) for _ in repeats),
        },
        ratios=False,
    )
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in DEPTH_8.items()]
    process = median(_train(bench.url, loans, "--json", *flags) for _ in repeats)
    summary = json.loads(process["output"])
    print_results(
        f"Training on {loans.rows:,} rows through each interface",
        {
            "Python": bench.time_training("product", loans, **DEPTH_8),
            "asyncio": bench.time(
                "product.train_async", table=loans.table, target=loans.target, **DEPTH_8
            ),
            "command line": {name: summary[name] for name in ("seconds", "leaves", "queries")},
            "command line, whole process": process,
        },
    )


def _train(url, workload, *flags):
    names = ["--target", workload.target, "--name", unique_name()]
    return run_command(url, "train", workload.table, *names, *flags)


def run_command(url, *arguments):
    environment = os.environ | {"ID3SQL_DB": url}
    started = time.perf_counter()
    output = subprocess.check_output([COMMAND, *arguments], env=environment, text=True)
    return {"seconds": time.perf_counter() - started, "output": output}
