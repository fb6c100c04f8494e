"""Helpers that tests of every area share."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.forks import FORKS, run_command

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def shared_data(name):
    """The path of a public data set kept beside the checkout. Skips the test without it."""
    path = SHARED_DATA / name
    if not path.exists():
        pytest.skip(f"needs ../shared/data/{name}")
    return path


def run_cli(*args, env=None, check=False, **options):
    """Run `id3sql` in a new process and return its `CompletedProcess`, with text output.

    `env` adds to the environment, from which the developer's own id3sql settings are left out.
    """
    inherited = {name: text for name, text in os.environ.items() if not name.startswith("ID3SQL_")}
    environment = inherited | (env or {})
    command = [sys.executable, "-m", "id3sql", *map(str, args)]
    if options or any(not name.startswith("ID3SQL_") for name in env or ()):
        usual = {"capture_output": True, "encoding": "utf-8", "timeout": 300}
        return subprocess.run(command, env=environment, check=check, **usual | options)
    with tempfile.TemporaryDirectory() as folder:
        outputs = Path(folder, "out"), Path(folder, "err")
        process = FORKS.Process(target=run_command, args=(command[3:], environment, outputs))
        process.start()
        process.join(300)
        process.kill()
        printed = (each.read_text(encoding="utf-8") for each in outputs)
        done = subprocess.CompletedProcess(command, process.exitcode, *printed)
    if check:
        done.check_returncode()
    return done
