"""A CSV file into a table."""

import gzip
import sys
import tempfile
from pathlib import Path

from benchmarks.report import print_results
from benchmarks.workloads import FLIGHTS


def run(bench, options):
    if not FLIGHTS.exists():
        print("Skipping import: flights is not in ../shared/data.", file=sys.stderr)
        return
    header, *lines = gzip.decompress(FLIGHTS.read_bytes()).splitlines(keepends=True)
    lines = lines[: round(len(lines) * options.scale)]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "flights.csv"
        path.write_bytes(b"".join([header, *lines]))
        results = {
            "id3sql": bench.time_into("product.import_file", path=str(path)),
            "read_csv, to_sql": bench.time_into("pandas_sklearn.import_file", path=str(path)),
        }
    print_results(f"Importing {len(lines):,} flights", results)
