"""Test accuracy, AUC, log-loss and leaves at default settings, on public data sets.

`python -m benchmarks.accuracy [SET...]` holds out every fifth row, as the references did.
`--against DIR` instead runs 5-fold cross-validation, of this code and of another checkout.
`--boost N` boosts, and `--regression` gives R² on the sets of amounts.
"""

import argparse
import csv
import gzip
import json
import sqlite3
import statistics
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import id3sql
from benchmarks.report import print_table
from benchmarks.workloads import DATA

FOLDS = 5
NUMBERED_CATEGORIES = ("deg-malig",)
ROOT = Path(__file__).resolve().parents[1]


class Result(NamedTuple):
    accuracy: float
    auc: float
    log_loss: float
    leaves: float


def read_references():
    """Each learner's Result on each set."""
    references = {}
    with (DATA / "ranking-reference.csv").open(newline="", encoding="utf-8") as file:
        for row in csv.DictReader(file):
            result = Result(*(float(row[name]) for name in Result._fields))
            references.setdefault(row["learner"], {})[row["dataset"]] = result
    return references


def read_set(name):
    """Each column's SQL type, and the rows. The target comes last."""
    [path] = DATA.glob(f"{name}.csv*")
    has_classes = path.parent == DATA
    opener = gzip.open if path.suffix == ".gz" else open
    with opener(path, "rt", newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    types, columns = {}, []
    for column, cells in zip(header, zip(*rows, strict=True), strict=True):
        is_text = column in NUMBERED_CATEGORIES or (has_classes and column == header[-1])
        values = None if is_text else _numbers(cells)
        types[column] = "REAL" if values else "TEXT"
        columns.append(values or [cell or None for cell in cells])
    return types, list(zip(*columns, strict=True))


def _numbers(cells):
    try:
        return [float(cell) if cell else None for cell in cells]
    except ValueError:
        return None


def measure(name, folds, **options):
    """The mean Result, with each of these folds as the test rows in turn."""
    tests = _tests(name, folds, options)
    return mean(
        Result(found.accuracy, found.auc, found.log_loss, leaves) for found, leaves in tests
    )


def _tests(name, folds, options):
    """Each fold's evaluation, with the leaves of all its trees."""
    types, rows = read_set(name)
    for fold in folds:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "data.db"
            _write(path, "train", types, (row for at, row in enumerate(rows) if at % FOLDS != fold))
            _write(path, "test", types, rows[fold::FOLDS])
            table = id3sql.Table(f"sqlite:///{path}", "train")
            tree = id3sql.train(table, target=list(types)[-1], **options)
            found = id3sql.evaluate(tree, id3sql.Table(f"sqlite:///{path}", "test"))
        yield found, tree.leaves + (tree.boosting.leaves if options and tree.boosting else 0)


def print_regression(options):
    sides = {"id3sql": {}}
    with (DATA / "regression" / "reference.csv").open(newline="", encoding="utf-8") as file:
        for row in csv.DictReader(file):
            sides.setdefault(row["learner"], {})[row["dataset"]] = (
                float(row["r2"]),
                int(row["leaves"]),
            )
    names = [*sides["lightgbm"]]
    for name in names:
        [(found, leaves)] = _tests(f"regression/{name}", [FOLDS - 1], options)
        sides["id3sql"][name] = found.r2, leaves
    for results in sides.values():
        figures, leaves = zip(*results.values(), strict=True)
        results["mean"] = statistics.mean(figures), statistics.geometric_mean(leaves)
    rows = [
        [name, *("{:.4f} | {:,.0f}".format(*results[name]) for results in sides.values())]
        for name in (*names, "mean")
    ]
    print_table("Test R²", ["set", *(title for side in sides for title in (side, "leaves"))], rows)


def _write(path, table, types, rows):
    with closing(sqlite3.connect(path)) as connection, connection:
        columns = ", ".join(f'"{column}" {sql_type}' for column, sql_type in types.items())
        connection.execute(f"CREATE TABLE {table} (row_id INTEGER PRIMARY KEY, {columns})")
        connection.executemany(f"INSERT INTO {table} VALUES (NULL{', ?' * len(types)})", rows)


def mean(results):
    """Of leaves, the geometric one."""
    *figures, leaves = zip(*results, strict=True)
    return Result(*map(statistics.mean, figures), statistics.geometric_mean(leaves))


def cross_validate(checkouts, names):
    """Each checkout's Results, from a process of its own, which imports its id3sql."""
    script = (
        "import json, sys; sys.path.insert(0, sys.argv[1]); import id3sql;"
        " sys.path.insert(0, sys.argv[2]); from benchmarks.accuracy import FOLDS, measure;"
        " print(json.dumps([measure(name, range(FOLDS)) for name in sys.argv[3:]]))"
    )
    runs = {
        title: subprocess.Popen(
            [sys.executable, "-c", script, str(path), str(ROOT), *names], stdout=subprocess.PIPE
        )
        for title, path in checkouts.items()
    }
    return {
        title: dict(zip(names, map(Result._make, json.loads(run.communicate()[0])), strict=True))
        for title, run in runs.items()
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", metavar="SET", help="by default, all")
    parser.add_argument("--against", type=Path, metavar="DIR", help="another checkout of id3sql")
    parser.add_argument("--boost", type=int, metavar="N", help="the most trees to add")
    parser.add_argument("--regression", action="store_true", help="on the sets of amounts")
    arguments = parser.parse_args()
    options = {"boost": arguments.boost} if arguments.boost else {}
    if not (DATA / "ranking-reference.csv").exists():
        parser.error(f"the data sets and their ranking-reference.csv are not in {DATA}")
    if arguments.regression:
        print_regression(options)
        return
    references = read_references()
    known = list(next(iter(references.values())))
    if unknown := set(arguments.sets) - set(known):
        parser.error(f"no set {min(unknown)!r}; choose from {', '.join(known)}")
    names = arguments.sets or known
    if arguments.against is None:
        sides = {
            "id3sql": {name: measure(name, [FOLDS - 1], **options) for name in names},
            **references,
        }
    elif (arguments.against / "id3sql").is_dir():
        sides = cross_validate({"id3sql": ROOT, "other": arguments.against.resolve()}, names)
    else:
        parser.error(f"{arguments.against} has no id3sql folder")

    print("| set |", " | ".join(f"{side} | AUC | log-loss | leaves" for side in sides), "|")
    print("| --- |" + " ---: |" * len(Result._fields) * len(sides))
    for name in names:
        _print_row(name, [results[name] for results in sides.values()])
    means = [mean(results[name] for name in names) for results in sides.values()]
    _print_row("mean (of leaves: geometric)", means)
    print(f"\nid3sql has {means[0].leaves / means[1].leaves:.2f} of the next side's leaves.")


def _print_row(title, results):
    cells = ("{:.2%} | {:.4f} | {:.4f} | {:,.1f}".format(*result) for result in results)
    print(f"| {title} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
