"""Scoring with --updated-column after 1% of the rows changed, through each interface."""

import time

import id3sql
from benchmarks.databases import scratch_table, sql
from benchmarks.measure import run_side
from benchmarks.report import print_results
from benchmarks.suites.bench import DEPTH_8
from benchmarks.suites.interfaces import run_command
from benchmarks.suites.scoring import copy_table, saved_model

OPTION = {"updated_column": "updated"}


def run(bench, options):
    for name in ("small", "agrawal"):
        loans = bench.loaded(name)
        model, _ = saved_model(bench.url, loans, DEPTH_8)
        with scratch_table(bench.url) as table, scratch_table(bench.url) as into:
            results = _Case(bench.url, loans, model, table, into).measure()
        print_results(f"Scoring {loans.rows:,} rows, then after 1% changed", results)


class _Case:
    def __init__(self, url, loans, model, table, into):
        self.url, self.model, self.table, self.into = url, model, table, into
        self.changes = 0
        copy_table(url, loans.table, table)
        sql(url, f"ALTER TABLE {table} ADD updated TIMESTAMP NULL DEFAULT '2024-01-01 00:00:00'")
        sql(url, f"CREATE INDEX {table}_updated ON {table} (updated)")

    def measure(self):
        names = {"url": self.url, "table": self.table, "model": self.model, "into": self.into}
        command = ("score", self.model, self.table, "--into", self.into, "--updated-column=updated")
        runs = {
            "Python": lambda: run_side("product.score", **names, **OPTION),
            "asyncio": lambda: run_side("product.score_async", **names, **OPTION),
            "command line, whole process": lambda: run_command(self.url, *command),
        }
        results = {"the first run": runs["Python"]()}
        for title, timed in runs.items():
            self._change_one_percent()
            results[title] = timed()
        if self.url.startswith("mysql"):
            results["an event"] = self._by_event()
        table = id3sql.Table(self.url, self.table)
        if id3sql.score(id3sql.Store(self.url), self.model, table, into=self.into).rows_written:
            raise SystemExit("A full run gave other scores.")
        return results

    def _change_one_percent(self):
        """A day after the last change, so that the look-back is no larger than it would be."""
        self.changes += 1
        sql(
            self.url,
            f"UPDATE {self.table} SET loan = 500000 - loan,"
            f" updated = '2024-02-0{self.changes} 00:00:00' WHERE id % 100 = {self.changes}",
        )

    def _by_event(self):
        """From the run's row in the log to its end, as polled."""
        store, table = id3sql.Store(self.url), id3sql.Table(self.url, self.table)
        id3sql.schedules.add(store, self.model, table, into=self.into, every="10s", **OPTION)
        try:
            self._change_one_percent()
            [(last,)] = sql(self.url, "SELECT MAX(id) FROM id3sql_runs")
            seen = {}
            with store.database.engine.connect() as connection:
                while "ok" not in seen:
                    query = f"SELECT outcome FROM id3sql_runs WHERE id > {last}"
                    outcome = connection.exec_driver_sql(query).scalar()
                    if outcome not in (None, "running", "ok"):
                        raise SystemExit(f"The event's run ended as {outcome}.")
                    seen.setdefault(outcome, time.perf_counter())
                    connection.rollback()
                    time.sleep(0.003)
        finally:
            id3sql.schedules.remove(store, self.into)
        return {"seconds": seen["ok"] - seen.get("running", seen["ok"] - 0.003)}
