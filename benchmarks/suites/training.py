"""From connecting to the finished tree, against the two ways of exporting the table."""

from statistics import geometric_mean

from benchmarks.databases import select_only
from benchmarks.report import print_results, print_table
from benchmarks.suites.bench import DEPTH_8
from benchmarks.workloads import HEADLINE, LARGE, ON_REQUEST

SETTINGS = {"depth-8": DEPTH_8, "default": {}}
OURS = ("id3sql", "select-only", "all-rows")
PEERS = {"A": "pandas_sklearn", "B": "connectorx_lightgbm"}
SIDES = (*OURS, *PEERS, "B-on-a-sample")


def run(bench, options):
    for setting in options.settings:
        seconds = {}
        for name in options.workloads:
            workload = bench.loaded(name)
            sides = [side for side in options.sides if side != "A" or name not in ON_REQUEST]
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
    if "all-rows" in sides:
        results["all-rows"] = bench.time_training("product", workload, sample="all", **settings)
    if not settings:
        settings = {"max_leaves": max(2, next(iter(results.values()))["leaves"])}
    for side, module in PEERS.items():
        if side in sides:
            results[side] = bench.time_training(module, workload, **settings)
    sampled = next(iter(results.values()), {}).get("sample_rows", workload.rows)
    if "B-on-a-sample" in sides and sampled < workload.rows:
        results["B-on-a-sample"] = bench.time_training(
            PEERS["B"], workload, rows=sampled, **settings
        )
    return results


def _print_summary(title, seconds, sides):
    for group in (HEADLINE, LARGE):
        if set(group) <= set(seconds):
            timed = [side for side in sides if all(side in seconds[name] for name in group)]
            means = {side: geometric_mean(seconds[name][side] for name in group) for side in timed}
            seconds = seconds | {f"geometric mean of {', '.join(group)}": means}
    others = [side for side in sides if side != "id3sql" and "id3sql" in sides]
    headings = ["", *(f"{side} (s)" for side in sides), *(f"{side} / id3sql" for side in others)]
    rows = [
        [
            name,
            *(f"{times[side]:.3f}" if side in times else "" for side in sides),
            *(f"{times[side] / times['id3sql']:.2f}" if side in times else "" for side in others),
        ]
        for name, times in seconds.items()
    ]
    print_table(title, headings, rows)
