"""Times id3sql beside the usual alternatives, and prints Markdown tables.

Side A is pandas.read_sql, one-hot coding and scikit-learn's entropy tree. Side B is connectorx
and one LightGBM tree. With the default setting they are held to id3sql's number of leaves.
The schedule suite has no peers, and runs once on servers of its own, whatever --db says.
"""

import argparse
import signal
from contextlib import nullcontext
from pathlib import Path

import sqlalchemy as sa

from benchmarks.databases import default_urls, describe
from benchmarks.report import hardware
from benchmarks.suites import (
    evaluation,
    frames,
    importing,
    incremental,
    interfaces,
    schedule,
    scoring,
    sums,
    training,
)
from benchmarks.suites.bench import Bench
from benchmarks.workloads import LARGE, ON_REQUEST, USUAL, workloads

SUITES = {
    "training": training,
    "scoring": scoring,
    "incremental": incremental,
    "evaluation": evaluation,
    "import": importing,
    "interfaces": interfaces,
    "sums": sums,
    "frames": frames,
}


def parse_options():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)

    def add_list(flag, choices, default):
        text = f"any of {', '.join(choices)} (default: {' '.join(default)})"
        parser.add_argument(
            flag, nargs="+", choices=choices, default=default, metavar="NAME", help=text
        )

    parser.add_argument(
        "--db",
        action="extend",
        nargs="+",
        type=_absolute,
        metavar="URL",
        help="scratch databases, which keep the tables and models (default: SQLite and a"
        " throwaway MySQL). The select-only side needs the right to create a user.",
    )
    add_list("--suites", [*SUITES, "schedule"], ["training"])
    add_list("--workloads", USUAL + ON_REQUEST, USUAL)
    add_list("--settings", list(training.SETTINGS), list(training.SETTINGS))
    add_list("--sides", training.SIDES, training.SIDES)
    parser.add_argument("--repeats", type=int, default=1, help="report the median of this many")
    parser.add_argument("--scale", type=float, default=1, help="multiply the numbers of rows")
    parser.add_argument(
        "--function", type=int, choices=range(1, 11), default=7, help="Agrawal's (default: 7)"
    )
    parser.add_argument("--load-only", action="store_true", help="make the tables, time nothing")
    options = parser.parse_args()
    if options.repeats < 1 or options.scale <= 0:
        parser.error("--repeats and --scale must be above 0")
    if "default" in options.settings and not set(options.sides) & set(training.OURS):
        parser.error("the default setting sizes the peers by id3sql: add that side")
    return options


def _absolute(url):
    """The sides run in another folder, and connectorx takes only absolute paths."""
    try:
        parts = sa.make_url(url)
    except sa.exc.ArgumentError:
        raise argparse.ArgumentTypeError("give a URL such as mysql://user@host/database") from None
    is_file = parts.get_backend_name() == "sqlite"
    return f"sqlite:///{Path(parts.database).resolve()}" if is_file else url


def main():
    options = parse_options()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    print(f"# Benchmarks\n\n{hardware()} Median of {options.repeats}.\n")
    suites = [SUITES[name] for name in options.suites if name in SUITES]
    if suites or options.load_only:
        run_on_each_database(suites, options)
    if "schedule" in options.suites and not options.load_only:
        schedule.run(options)


def run_on_each_database(suites, options):
    available = workloads(options.scale, options.function)
    buffer_pool_gb = 7 if set(LARGE) & set(options.workloads) else 2
    with nullcontext(options.db) if options.db else default_urls(buffer_pool_gb) as urls:
        for url in urls:
            bench = Bench(url, available, options.repeats)
            print(f"## {describe(url)}\n", flush=True)
            if options.load_only:
                for name in options.workloads:
                    bench.loaded(name)
            else:
                for suite in suites:
                    suite.run(bench, options)


if __name__ == "__main__":
    main()
