"""Evaluation against one scan, and cross-validation against one training."""

from benchmarks.report import print_results
from benchmarks.suites.bench import DEPTH_8


def run(bench, options):
    loans = bench.loaded("agrawal")
    print_results(
        f"Evaluating on {loans.rows:,} rows",
        {
            "one scan": bench.time("driver.scan", table=loans.table),
            "evaluate": bench.time(
                "product.evaluate", table=loans.table, target=loans.target, **DEPTH_8
            ),
        },
    )
    print_results(
        f"Cross-validating on {loans.rows:,} rows",
        {
            "one training": bench.time_training("product", loans, **DEPTH_8),
            "with cv=5": bench.time_training("product", loans, cv=5, **DEPTH_8),
        },
    )
