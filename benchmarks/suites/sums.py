"""Regression, weights and boosting, each beside the plain tree."""

from benchmarks.report import print_results
from benchmarks.suites.bench import DEPTH_8
from benchmarks.suites.interfaces import run_command
from benchmarks.suites.scoring import saved_model, score_twice
from tests.servers.database import unique_name

BOOST = {"boost": 10}


def run(bench, options):
    loans, amounts, small = map(bench.loaded, ("agrawal", "amounts", "small"))

    def timed(workload, **settings):
        names = {
            "table": workload.table,
            "test_table": workload.test_table,
            "target": workload.target,
        }
        return bench.time("product.train_and_evaluate", **names, **settings)

    for title, settings in (("depth 8", DEPTH_8), ("the defaults", {})):
        results = {
            "classification": timed(loans, **settings),
            "regression": timed(amounts, **settings),
        }
        if settings:  # with no limit, the tree would learn each noisy row that counts many times
            results["classification, weighted"] = timed(loans, weight="hyears", **settings)
        print_results(f"{loans.rows:,} rows at {title}", results)
    for workload in (small, loans):
        results = {"Python": timed(workload, **BOOST)}
        names = {"table": workload.table, "target": workload.target}
        results["asyncio"] = bench.time("product.train_async", **names, **BOOST)
        flags = "--target", workload.target, "--name", unique_name(), "--boost=10"
        results["command line, whole process"] = run_command(
            bench.url, "train", workload.table, *flags
        )
        results["pandas and LightGBM"] = bench.time_training(
            "pandas_lightgbm", workload, auc=results["Python"]["auc"]
        )
        print_results(f"--boost 10 on {workload.rows:,} rows", results)
    results = {}
    for title, settings in (("one tree", {}), ("--boost 10", BOOST)):
        model, _ = saved_model(bench.url, loans, settings)
        results[title], results[f"{title}, again"] = score_twice(bench.url, loans, model)
    print_results(f"Scoring {loans.rows:,} rows, and again with 1% changed", results)
