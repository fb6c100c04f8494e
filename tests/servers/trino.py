"""A Trino cluster on 127.0.0.1: one coordinator and two workers.

`python -m tests.servers.trino` prints its URL and keeps it up until Ctrl-C.
`python -m tests.servers.trino COMMAND...` runs a command against it, then stops it.
"""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import sqlalchemy as sa

from tests.servers.base import HOST, free_port, wait_until
from tests.servers.database import connect, run_sql
from tests.servers.local import INSTALLS
from tests.servers.sources import url_variable

PACKAGE = "trino-server=434"
HEAP_MB = {"coordinator": 1536, "worker1": 2048, "worker2": 2048}
PLUGINS = ("iceberg", "memory", "tpch")
JAVA_OPTIONS = (
    "-XX:+UseG1GC",
    "-XX:+ExitOnOutOfMemoryError",
    "-XX:ReservedCodeCacheSize=256M",
    "-Djdk.attach.allowAttachSelf=true",
    "-Djava.net.preferIPv4Stack=true",
    "-Dfile.encoding=UTF-8",
)


def install():
    """The conda environment that holds Trino and its Java, fetched on first use."""
    if given := os.environ.get("ID3SQL_TEST_TRINO_HOME"):
        return Path(given).resolve()
    home = INSTALLS / "trino"
    if not any(home.glob("conda-meta/trino-server-*.json")):
        if not shutil.which("micromamba"):
            sys.exit(
                f"Install micromamba, or set ID3SQL_TEST_TRINO_HOME to an install of {PACKAGE}"
            )
        create = ["micromamba", "create", "-y", "-p", home, "-c", "conda-forge", PACKAGE]
        subprocess.run(create, check=True, stdout=sys.stderr)
    return home


@contextmanager
def cluster(home):
    """Yields the URL of the writable catalog once both workers have joined."""
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="id3sql-trino-")))
        _write_catalogs(home, folder)
        port = free_port()
        nodes = []
        for name in HEAP_MB:
            nodes.append(cleanup.enter_context(_start_node(home, folder, name, port)))
            cleanup.callback(nodes[-1].kill)
        url = f"trino://test@{HOST}:{port}/iceberg"
        wait_until(
            lambda: _active_nodes(url) == len(nodes),
            lambda: all(node.poll() is None for node in nodes),
            lambda: "\n".join(log.read_text()[-900:] for log in folder.glob("*/log")),
        )
        yield url


def _write_catalogs(home, folder):
    for name in ("plugin", "catalog", "warehouse"):
        (folder / name).mkdir()
    iceberg_options = {
        "iceberg.catalog.type": "TESTING_FILE_METASTORE",
        "hive.metastore.catalog.dir": (folder / "warehouse").as_uri(),
    }
    for name in PLUGINS:
        (folder / "plugin" / name).symlink_to(home / "opt/trino-server/plugin" / name)
        options = {"connector.name": name} | (iceberg_options if name == "iceberg" else {})
        _write_properties(folder / "catalog" / f"{name}.properties", options)


def _start_node(home, folder, name, coordinator_port):
    is_coordinator = name == "coordinator"
    node = folder / name
    node.mkdir()
    options = {
        "coordinator": str(is_coordinator).lower(),
        "http-server.http.port": coordinator_port if is_coordinator else free_port(),
        "http-server.log.enabled": "false",
        "discovery.uri": f"http://{HOST}:{coordinator_port}",
        "node.environment": "test",
        "node.id": name,
        "node.bind-ip": HOST,
        "node.internal-address": HOST,
        "plugin.dir": folder / "plugin",
        "catalog.config-dir": folder / "catalog",
    }
    if is_coordinator:
        options["node-scheduler.include-coordinator"] = "false"
    _write_properties(node / "config.properties", options)
    command = [
        home / "bin/java",
        f"-Xmx{HEAP_MB[name]}M",
        *JAVA_OPTIONS,
        f"-Djava.io.tmpdir={node}",
        "-Dconfig=config.properties",
        *("-cp", home / "opt/trino-server/lib/*"),
        "io.trino.server.TrinoServer",
    ]
    with (node / "log").open("wb") as log:
        return subprocess.Popen(command, cwd=node, stdout=log, stderr=log)


def _write_properties(path, options):
    path.write_text("".join(f"{name}={value}\n" for name, value in options.items()))


def _active_nodes(url):
    engine = connect(url, poolclass=sa.NullPool, connect_args={"max_attempts": 1})
    try:
        return len(run_sql(engine, "SELECT 1 FROM system.runtime.nodes WHERE state = 'active'"))
    except sa.exc.DBAPIError:
        return 0


def main(command):
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    variable = url_variable("trino")
    with cluster(install()) as url:
        if command:
            return subprocess.call(command, env=os.environ | {variable: url})
        print(f"export {variable}={url}", flush=True)
        with suppress(KeyboardInterrupt):
            signal.pause()
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
