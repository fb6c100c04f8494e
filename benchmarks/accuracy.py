"""Test accuracy and leaves at default settings, beside Weka's J48 and tuned scikit-learn.

Run `python -m benchmarks.accuracy [SET...]`. Every fifth row is held out, as for the references.
"""

import argparse
import csv
import gzip
import sqlite3
import statistics
import tempfile
from contextlib import closing
from pathlib import Path

import id3sql
from benchmarks.workloads import DATA

PEERS = ("weka-j48", "sklearn-tuned")
TOO_SMALL = ("play-tennis", "contact-lenses")
NUMBERED_CATEGORIES = ("deg-malig",)


def read_references():
    references = {}
    with (DATA / "reference.csv").open(newline="", encoding="utf-8") as file:
        for row in csv.DictReader(file):
            if row["learner"] in PEERS and row["dataset"] not in TOO_SMALL:
                result = float(row["accuracy"]), int(row["leaves"])
                references.setdefault(row["dataset"], {})[row["learner"]] = result
    return references


def read_set(name):
    """Each column's SQL type, and the rows. The target comes last."""
    [path] = DATA.glob(f"{name}.csv*")
    opener = gzip.open if path.suffix == ".gz" else open
    with opener(path, "rt", newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    types, columns = {}, []
    for column, cells in zip(header, zip(*rows, strict=True), strict=True):
        values = None if column in (header[-1], *NUMBERED_CATEGORIES) else _numbers(cells)
        types[column] = "REAL" if values else "TEXT"
        columns.append(values or [cell or None for cell in cells])
    return types, list(zip(*columns, strict=True))


def _numbers(cells):
    try:
        return [float(cell) if cell else None for cell in cells]
    except ValueError:
        return None


def measure(name):
    types, rows = read_set(name)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "data.db"
        with closing(sqlite3.connect(path)) as connection, connection:
            columns = ", ".join(f'"{column}" {sql_type}' for column, sql_type in types.items())
            connection.execute(f"CREATE TABLE data (row_id INTEGER PRIMARY KEY, {columns})")
            connection.executemany(
                f"INSERT INTO data VALUES (NULL{', ?' * len(types)})",
                (row for index, row in enumerate(rows) if index % 5 != 4),
            )
        tree = id3sql.train(id3sql.Table(f"sqlite:///{path}", "data"), target=list(types)[-1])
    held_out = rows[4::5]
    labels = tree.predict_many(dict(zip(types, row, strict=True)) for row in held_out)
    right = sum(label == row[-1] for label, row in zip(labels, held_out, strict=True))
    return right / len(held_out), tree.leaves


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", metavar="SET", help="by default, all")
    chosen = parser.parse_args().sets
    if not (DATA / "reference.csv").exists():
        parser.error(f"the data sets and their reference.csv are not in {DATA}")
    references = read_references()
    if unknown := set(chosen) - set(references):
        parser.error(f"no set {min(unknown)!r}; choose from {', '.join(references)}")

    print("| set |", " | ".join(f"{each} | leaves" for each in ("id3sql", *PEERS)), "|")
    print("| --- |" + " ---: |" * 2 * (1 + len(PEERS)))
    table = []
    for name in chosen or references:
        table.append([measure(name), *(references[name][peer] for peer in PEERS)])
        _print_row(name, table[-1])
    means = [
        (statistics.mean(accuracies), statistics.geometric_mean(leaves))
        for accuracies, leaves in (zip(*side, strict=True) for side in zip(*table, strict=True))
    ]
    _print_row("mean (of leaves: geometric)", means)
    print(f"\nid3sql has {means[0][1] / means[1][1]:.2f} of J48's leaves.")


def _print_row(title, results):
    cells = (f"{accuracy:.2%} | {leaves:,.0f}" for accuracy, leaves in results)
    print(f"| {title} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
