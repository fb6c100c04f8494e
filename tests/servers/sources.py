"""Where a test's server comes from: a given URL, else Docker, else installed programs."""

import os
from pathlib import Path

from tests.servers.base import Unavailable
from tests.servers.local import LOCAL_SERVERS

DOCKER_SOCKET = Path("/var/run/docker.sock")
_NO_FLUSHING = ["--innodb-flush-log-at-trx-commit=2", "--innodb-doublewrite=0", "--sync-binlog=0"]
# These give up only what a power cut would test: a killed server keeps its commits.
FAST_OPTIONS = {
    "mysql": _NO_FLUSHING,
    "mariadb": _NO_FLUSHING,
    "postgresql": ["-c", "fsync=off", "-c", "full_page_writes=off"],
}


def url_variable(name):
    return f"ID3SQL_TEST_{name.upper()}_URL"


def given_url(name):
    return os.environ.get(url_variable(name))


def throwaway_server(name, options=()):
    """A server to start by entering it."""
    options = [*FAST_OPTIONS[name], *options]
    try:
        return _container(name, options)
    except Unavailable as no_docker:
        try:
            return LOCAL_SERVERS[name](options)
        except Unavailable as no_program:
            raise Unavailable(f"{no_docker}, and {no_program}") from None


def _container(name, options):
    if not (os.environ.get("DOCKER_HOST") or DOCKER_SOCKET.exists()):
        raise Unavailable("Docker is not running")
    # Docker's client is slow to import.
    from tests.servers.containers import ContainerServer

    return ContainerServer(name, options)
