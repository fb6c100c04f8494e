"""From connecting to the finished tree, against the two ways of exporting the table."""

from statistics import geometric_mean

from benchmarks.databases import select_only
from benchmarks.report import print_results, print_table
from benchmarks.suites.bench import DEPTH_8
from benchmarks.workloads import HEADLINE, ON_REQUEST

SETTINGS = {"depth-8": DEPTH_8, "default": {}}
OURS = ("id3sql", "select-only")
PEERS = {"A": "pandas_sklearn", "B": "connectorx_lightgbm"}
SIDES = (*OURS, *PEERS)


def run(bench, options):
    for setting in options.settings:
        seconds = {}
        for name in options.workloads:
            workload = bench.loaded(name)
            sides = [side for side in options.sides if side in OURS or name not in ON_REQUEST]
            if workload and sides:
                results = _compare(bench, workload, SETTINGS[setting], sides)
                print_results(f"{name}, {workload.rows:,} rows, {setting}", results)
                seconds[name] = {side: result["seconds"] for side, result in results.items()}
        _print_summary(f"Training, {setting}", seconds, options.sides)


def _compare(bench, workload, settings, sides):
    results = {}
    if "id3sql" in sides:
        results["id3sql"] = bench.time_training("product", workload, **settings)
    if "select-only" in sides:
        with select_only(bench.url, workload.table, workload.test_table) as url:
            results["select-only"] = bench.time_training("product", workload, url=url, **settings)
    if not settings:
        settings = {"max_leaves": max(2, next(iter(results.values()))["leaves"])}
    for side, module in PEERS.items():
        if side in sides:
            results[side] = bench.time_training(module, workload, **settings)
    return results


def _print_summary(title, seconds, sides):
    if set(HEADLINE) <= set(seconds):
        means = {side: geometric_mean(seconds[name][side] for name in HEADLINE) for side in sides}
        seconds = seconds | {f"geometric mean of {', '.join(HEADLINE)}": means}
    pairs = [(peer, ours) for ours in OURS for peer in PEERS if {peer, ours} <= set(sides)]
    headings = ["", *(f"{side} (s)" for side in sides), *map(" / ".join, pairs)]
    rows = [
        [
            name,
            *(f"{times[side]:.3f}" if side in times else "" for side in sides),
            *(f"{times[peer] / times[ours]:.2f}" if peer in times else "" for peer, ours in pairs),
        ]
        for name, times in seconds.items()
    ]
    print_table(title, headings, rows)
