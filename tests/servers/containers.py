"""Throwaway servers in Docker, through testcontainers."""

import secrets
from contextlib import closing

import docker
from testcontainers.core.config import testcontainers_config
from testcontainers.core.container import DockerContainer

from tests.servers.base import HOST, Server, Unavailable

# The image, its port, and the variable that sets its administrator's password.
IMAGES = {
    "mysql": ("mysql:8.4", 3306, "MYSQL_ROOT_PASSWORD"),
    "mariadb": ("mariadb:10.11", 3306, "MARIADB_ROOT_PASSWORD"),
    "postgresql": ("postgres:15", 5432, "POSTGRES_PASSWORD"),
}


class ContainerServer(Server):
    def __init__(self, name, options=()):
        try:
            with closing(docker.from_env(timeout=5)) as client:
                client.ping()
        except (docker.errors.DockerException, OSError) as error:
            raise Unavailable("Docker is not running") from error
        self._password = secrets.token_hex(12)
        super().__init__(name, options, self._password)

    def stop(self):
        self._container.stop(timeout=60)

    def kill(self):
        self._container.kill()
        self._container.wait()

    def _create(self):
        # The reaper's own container would publish a port on every interface.
        testcontainers_config.ryuk_disabled = True
        image, port, password_variable = IMAGES[self.name]
        container = DockerContainer(image).with_command(self.options)
        container.with_env(password_variable, self._password)
        # with_bind_ports takes no address, and Docker's default is every interface.
        container.ports[f"{port}/tcp"] = (HOST, self.port)
        self._container = self._cleanup.enter_context(container).get_wrapped_container()

    def _launch(self):
        self._container.start()

    def _is_running(self):
        self._container.reload()
        return self._container.status == "running"

    def _log(self):
        return self._container.logs().decode(errors="replace")
