"""Trains on TPC-H's orders in Trino, and prints what each scan cost and how the workers shared it.

To start a cluster for it: python -m tests.servers.trino python -m benchmarks.trino
"""

import argparse
import secrets
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor, wait

import sqlalchemy as sa

from benchmarks.measure import run_side
from benchmarks.report import hardware, print_results, print_table
from tests.servers.database import changed_url, connect, run_sql
from tests.servers.sources import given_url

TASKS = """
SELECT task_id, query_id, stage_id, node_id, query LIKE '%CROSS JOIN UNNEST(IF(%' AS counts_a_level,
       raw_input_rows, physical_input_bytes, output_bytes, split_cpu_time_ms
FROM system.runtime.tasks JOIN system.runtime.queries USING (query_id) WHERE source = '{source}'
"""
SECONDS_BETWEEN_LOOKS = 60


def parse_options():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.trino", description=__doc__)
    url = given_url("trino")
    parser.add_argument("--db", default=url, required=not url, metavar="URL")
    parser.add_argument("--table", default="tpch.sf1.orders", help="a table of TPC-H's orders")
    return parser.parse_args()


def train_and_watch(url, table):
    """The client's result, and Trino's record of each task, which it keeps for only a while."""
    source, tasks, engine = f"id3sql-{secrets.token_hex(4)}", {}, connect(url)
    with ThreadPoolExecutor(1) as pool:
        training = pool.submit(
            run_side,
            "keyed.train",
            url=changed_url(url, query={**engine.url.query, "source": source}),
            table=table,
            key=["orderkey"],
            target="orderstatus",
            max_depth=6,
        )
        while True:
            is_done = wait([training], SECONDS_BETWEEN_LOOKS).done
            with engine.connect() as connection:
                found = connection.exec_driver_sql(TASKS.format(source=source))
                tasks |= {task.task_id: task for task in found}
            if is_done:
                return training.result(), list(tasks.values())


def print_scans(tasks):
    """A query's last stage reads the table, and its first sends the result."""
    queries = defaultdict(lambda: defaultdict(list))
    for task in sorted(tasks):
        queries[task.query_id][int(task.stage_id.rpartition(".")[2])].append(task)
    scans = [stages for stages in queries.values() if len(stages) > 1]
    workers = sorted({task.node_id for stages in scans for task in stages[max(stages)]})
    lines, level = [], 0
    for stages in scans:
        reading = stages[max(stages)]
        shares = (sum(t.raw_input_rows for t in reading if t.node_id == each) for each in workers)
        cpu = sum(task.split_cpu_time_ms for stage in stages.values() for task in stage)
        lines.append(
            [
                f"level {level}" if reading[0].counts_a_level else "other",
                *(f"{share:,}" for share in shares),
                f"{sum(task.physical_input_bytes for task in reading) / 1e6:,.1f}",
                f"{sum(task.output_bytes for task in reading) / 1e6:,.1f}",
                f"{sum(task.output_bytes for task in stages[0]) / 1e3:,.0f}",
                f"{cpu / 1e3:.1f}",
            ]
        )
        level += reading[0].counts_a_level
    shared = [f"rows read by {worker}" for worker in workers]
    costs = ["MB read from storage", "MB between workers", "kB to the client", "CPU seconds"]
    print_table("Scans", ["", *shared, *costs], lines)


def main():
    options = parse_options()
    url = options.db
    if "/" not in (catalog := sa.make_url(url).database):  # the sample's work table needs a schema
        run_sql(connect(url), "CREATE SCHEMA IF NOT EXISTS id3sql_benchmark")
        url = changed_url(url, database=f"{catalog}/id3sql_benchmark")
    result, tasks = train_and_watch(url, options.table)
    print(f"# Trino\n\n{hardware()}\n")
    title = f"{options.table}: {result['rows']:,} rows, --max-depth 6"
    print_results(title, {"id3sql": result}, ratios=False)
    print_scans(tasks)


if __name__ == "__main__":
    main()
