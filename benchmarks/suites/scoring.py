"""Scoring into a table, scoring again after a small change, streaming, and a very large tree."""

import sqlalchemy as sa

from benchmarks.databases import scratch_table, sql
from benchmarks.measure import median, run_side
from benchmarks.report import print_results
from benchmarks.suites.bench import DEPTH_8
from tests.servers.database import connect, unique_name


def run(bench, options):
    loans = bench.loaded("agrawal")
    model, _ = saved_model(bench.url, loans, DEPTH_8)
    runs = [score_twice(bench.url, loans, model) for _ in range(bench.repeats)]
    first, second = map(median, zip(*runs, strict=True))
    reasoned = bench.time_into("product.score", table=loans.table, model=model, reasons=3)
    exported = bench.time_into(
        "pandas_sklearn.score",
        table=loans.table,
        test_table=loans.test_table,
        target=loans.target,
        **DEPTH_8,
    )
    print_results(
        f"Scoring {loans.rows:,} rows into a table",
        {
            "id3sql": first,
            "with 3 reasons": reasoned,
            "again, with 1% changed": second,
            "read, predict, to_sql": exported,
        },
    )
    print_results(
        f"Streaming {loans.rows:,} rows",
        {
            "the driver's fetch": bench.time("driver.fetch", table=loans.table),
            "predict_many": bench.time("product.predict_many", table=loans.table, model=model),
        },
    )
    if games := bench.loaded("connect-4"):
        model, steps = saved_model(bench.url, games, {"classic": True})
        steps["score"] = bench.time_into("product.score", table=games.table, model=model)
        print_results(f"Classic ID3 on connect-4, {games.rows:,} rows", steps, ratios=False)


def saved_model(url, workload, settings):
    model = unique_name()
    arguments = {"table": workload.table, "target": workload.target, "model": model}
    return model, run_side("product.train_and_save", url=url, **arguments, **settings)


def score_twice(url, loans, model):
    with scratch_table(url) as table, scratch_table(url) as into:
        copy_table(url, loans.table, table)
        first = run_side("product.score", url=url, table=table, model=model, into=into)
        _change_one_percent(url, table, loans)
        return first, run_side("product.score", url=url, table=table, model=model, into=into)


def copy_table(url, source, name):
    engine = connect(url, poolclass=sa.NullPool)
    columns = [
        sa.Column(column["name"], column["type"], primary_key=column["name"] == "id")
        for column in sa.inspect(engine).get_columns(source)
    ]
    sa.Table(name, sa.MetaData(), *columns).create(engine)
    sql(url, f"INSERT INTO {name} SELECT * FROM {source}")


def _change_one_percent(url, table, loans):
    """A third each of updates, inserts and deletes."""
    columns = ", ".join(next(loans.chunks()).columns)
    sql(url, f"UPDATE {table} SET loan = 500000 - loan WHERE id % 300 = 0")
    sql(
        url,
        f"INSERT INTO {table} SELECT id + {loans.rows}, {columns}"
        f" FROM {loans.table} WHERE id % 300 = 1",
    )
    sql(url, f"DELETE FROM {table} WHERE id % 300 = 2 AND id <= {loans.rows}")
