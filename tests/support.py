"""Helpers that tests of every area share."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def shared_data(name):
    """The path of a public data set kept beside the checkout. Skips the test without it."""
    path = SHARED_DATA / name
    if not path.exists():
        pytest.skip(f"needs ../shared/data/{name}")
    return path


def run_cli(*args, env=None, **options):
    """Run `id3sql` in a new process and return its `CompletedProcess`, with text output.

    `env` adds to the environment, from which the developer's own id3sql settings are left out.
    """
    inherited = {name: text for name, text in os.environ.items() if not name.startswith("ID3SQL_")}
    return subprocess.run(
        [sys.executable, "-m", "id3sql", *map(str, args)],
        env=inherited | (env or {}),
        **{"capture_output": True, "encoding": "utf-8", "timeout": 300} | options,
    )
