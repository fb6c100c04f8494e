"""Results as Markdown."""

import os
import platform
import re
from importlib.metadata import distributions
from pathlib import Path

# A result's fields, with their headings and formats. A table shows those that it has.
FIELDS = {
    "seconds": ("seconds", "{:.3f}"),
    "ratio": ("time over the first row's", "{:.2f}"),
    "cpu_seconds": ("client CPU seconds", "{:.2f}"),
    "peak_mb": ("peak MB", "{:,.0f}"),
    "sent_mb": ("MB sent", "{:,.2f}"),
    "accuracy": ("test accuracy", "{:.2%}"),
    "auc": ("test AUC", "{:.4f}"),
    "r2": ("test R²", "{:.4f}"),
    "leaves": ("leaves", "{:,}"),
    "queries": ("queries", "{:,}"),
    "counting_path": ("counting path", "{}"),
}
LIBRARIES = ("id3sql", "sqlalchemy", "pandas", "scikit-learn", "connectorx", "lightgbm")


def print_table(title, headings, rows):
    lines = [headings, ["---"] * len(headings), *rows]
    print(f"### {title}\n")
    print("".join(f"| {' | '.join(line)} |\n" for line in lines), flush=True)


def print_results(title, results, ratios=True):
    """One row for each named result."""
    if ratios:
        first = next(iter(results.values()))["seconds"]
        results = {name: row | {"ratio": row["seconds"] / first} for name, row in results.items()}
    shown = [field for field in FIELDS if any(field in row for row in results.values())]
    rows = [
        [name, *(FIELDS[field][1].format(row[field]) if field in row else "" for field in shown)]
        for name, row in results.items()
    ]
    print_table(title, ["", *(FIELDS[field][0] for field in shown)], rows)


def hardware():
    cpuinfo = Path("/proc/cpuinfo")
    model = cpuinfo.exists() and re.search(r"model name\s*: (.*)", cpuinfo.read_text())
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    installed = {each.name.lower(): each.version for each in distributions()}
    libraries = ", ".join(f"{name} {installed[name]}" for name in LIBRARIES if name in installed)
    return (
        f"{model[1] if model else platform.machine()}, {cores} cores, {memory:.0f} GiB, "
        f"{platform.system()}. Python {platform.python_version()}, {libraries}."
    )
