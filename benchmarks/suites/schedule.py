"""An event scores a large table beside a steady writer, follows a promotion, and replicates.

It starts a MySQL primary and a replica of its own, and exits non-zero if anything is amiss.
"""

import re
import sys
import time
from pathlib import Path

import id3sql
from benchmarks.accounts import SteadyWriter, create_accounts
from benchmarks.databases import describe
from benchmarks.report import print_table
from tests.servers.replication import replicated

ROWS = 10_000_000
PERIOD = "5s"
SERVER_OPTIONS = ("--innodb-buffer-pool-size=3G", "--innodb-redo-log-capacity=2G")
_MEMORY = "performance_schema.memory_summary_global_by_event_name"


def run(options):
    rows = round(ROWS * options.scale)
    with replicated("mysql", *SERVER_OPTIONS) as pair:
        db = pair.primary.database()
        print(f"## {describe(db.url)} with a replica\n", flush=True)
        create_accounts(db, rows)
        store, table = id3sql.Store(db.url), id3sql.Table(db.url, "accounts")
        for depth in (4, 6):
            store.save("churn", id3sql.train(table, target="churned", max_depth=depth))
        db.execute(f"TRUNCATE {_MEMORY}")  # to leave training out of the high-water marks
        try:
            writer, waits = _score_beside_a_writer(db, store, table, rows)
        finally:
            _print_runs(store, rows)
        figures = {
            **_memory(db),
            "rows that the writer wrote": f"{writer.writes:,}",
            "its slowest write, seconds": f"{writer.slowest:.3f}",
        }
        must_be_none = {
            "its errors, NOWAIT's included": len(writer.errors),
            "the server's row lock waits": waits,
            "scores that differ from `to_sql`": _wrong_scores(db, store, table),
        }
        pair.catch_up(seconds=4 * 3600)
        same = _same_checksums(db, pair.on_replica(db))
    figures |= {name: f"{count:,}" for name, count in must_be_none.items()}
    figures["tables with the replica's checksum equal"] = f"{sum(same.values())} of {len(same)}"
    print_table("The server, the writer and the replica", ["", "figure"], figures.items())
    problems = [f"{name}: {count:,}" for name, count in must_be_none.items() if count]
    problems += [f"the replica's {name} differs" for name, is_same in same.items() if not is_same]
    problems += writer.errors[:3] if writer.writes else ["the writer wrote nothing"]
    if problems:
        sys.exit(f"The schedule suite failed: {'; '.join(problems)}")


def _score_beside_a_writer(db, store, table, rows):
    """Gives the writer, and how many waits for a row lock the server counted beside it."""
    added = id3sql.schedules.add(store, "churn", table, into="scores", every=PERIOD, runner="event")
    patience = 300 + 50 * added.trial.took.total_seconds()
    waits = _status(db, "Innodb_row_lock_waits")
    with SteadyWriter(db, rows) as writer:
        _await_runs(store, 2, patience)
        id3sql.models.promote(store, "churn@2", force=True)
        _await_runs(store, 1, patience)
    waits = _status(db, "Innodb_row_lock_waits") - waits
    _await_runs(store, 1, patience)
    # A run that was still writing its log would upset the checksums.
    id3sql.schedules.pause(store, "scores")
    workers = "SELECT 1 FROM performance_schema.threads WHERE name = 'thread/sql/event_worker'"
    _wait(lambda: not db.rows(workers), patience)
    _good_runs(store)
    return writer, waits


def _await_runs(store, count, seconds):
    """Wait for so many runs that start from now on."""
    seen = _runs(store)[-1].id
    _wait(lambda: sum(run.id > seen for run in _good_runs(store)) >= count, seconds)


def _wait(condition, seconds):
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            sys.exit(f"The event did not finish its runs in {seconds:.0f} seconds.")
        time.sleep(0.5)


def _runs(store):
    return id3sql.schedules.runs(store, limit=2000)[::-1]


def _good_runs(store):
    ended = [run for run in _runs(store) if run.outcome != "running"]
    for run in ended:
        if run.outcome != "ok":
            sys.exit(f"A run ended as {run.outcome}: {run.error}")
    return ended


def _print_runs(store, rows):
    lines = [
        [
            "event" if run.runner == "event" else "by hand",
            str(run.version),
            run.outcome,
            f"{run.took.total_seconds():.0f}",
            f"{run.rows_written or 0:,}",
        ]
        for run in _runs(store)
    ]
    headings = ["run", "version", "outcome", "seconds", "rows written"]
    print_table(f"Scoring {rows:,} rows with UUID keys every {PERIOD}", headings, lines)


def _status(db, name):
    return int(db.rows(f"SHOW GLOBAL STATUS LIKE '{name}'")[0][1])


def _memory(db):
    ((in_tables,),) = db.rows(
        f"SELECT SUM(high_number_of_bytes_used) FROM {_MEMORY}"
        " WHERE event_name LIKE 'memory/memory/%'"
    )
    sizes = {"peak MB in MEMORY tables": int(in_tables)}
    if sys.platform == "linux":
        process = Path(db.rows("SELECT @@pid_file")[0][0]).read_text().strip()
        status = Path(f"/proc/{process}/status").read_text()
        sizes["peak MB resident"] = int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024
    sizes["MB in the buffer pool at the end"] = _status(db, "Innodb_buffer_pool_bytes_data")
    return {name: f"{size / 1e6:,.0f}" for name, size in sizes.items()}


def _wrong_scores(db, store, table):
    """Those that are wrong, missing or left over."""
    version, tree = store.load_version("churn")
    columns = ("prediction", "confidence", "p_positive", "node_id")
    is_right = " AND ".join(f"scores.{name} <=> expected.{name}" for name in columns)
    is_right += f" AND model_version <=> {version.number}"
    ((source, found, right, scored),) = db.rows(
        f"SELECT COUNT(*), COUNT(scores.id), SUM({is_right}), (SELECT COUNT(*) FROM scores)"
        f" FROM ({id3sql.to_sql(tree, table).rstrip(';')}) AS expected"
        " LEFT JOIN scores ON scores.id = expected.id"
    )
    return int(source - right + scored - found)


def _same_checksums(db, copy):
    def is_same(name):
        ours, theirs = (each.rows(f"CHECKSUM TABLE {name}")[0][1] for each in (db, copy))
        return ours is not None and ours == theirs

    tables = db.rows("SHOW FULL TABLES WHERE table_type = 'BASE TABLE'")
    return {name: is_same(name) for name, _ in tables}
