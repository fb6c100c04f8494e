"""Throwaway servers run from the programs installed on this machine."""

import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from tests.servers.base import HOST, Server, Unavailable

# Where CI and `make test-trino` install the servers that Debian lacks.
INSTALLS = Path(__file__).resolve().parents[2] / ".servers"


def installed(program, *folders):
    """Every copy of a program: those on the PATH, then those in these folders."""
    places = [*os.get_exec_path(), *folders, "/usr/sbin"]
    return [Path(found) for place in places if (found := shutil.which(program, path=place))]


class LocalServer(Server):
    """Subclasses give `_initialize_command` and `_serve_command`."""

    stop_signal = signal.SIGTERM
    account = None
    _process = None

    def stop(self):
        self._end(self.stop_signal)

    def kill(self):
        """End the server at once, as a crash would."""
        self._end(signal.SIGKILL)

    def _create(self):
        self.folder = Path(tempfile.mkdtemp(prefix=f"id3sql-{self.name}-"))
        self._cleanup.callback(shutil.rmtree, self.folder)
        self._cleanup.callback(self.kill)
        if self.account:
            shutil.chown(self.folder, self.account)
        self._spawn(self._initialize_command())
        if self._process.wait():
            raise RuntimeError(f"Could not set up {self.name}:\n{self._log()}")

    def _launch(self):
        self._spawn(self._serve_command())

    def _spawn(self, command):
        with (self.folder / "log").open("ab") as log:
            self._process = subprocess.Popen(
                command,
                cwd=self.folder,
                user=self.account,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def _end(self, how):
        if self._process:
            self._process.send_signal(how)
            self._process.wait()

    def _is_running(self):
        return self._process.poll() is None

    def _log(self):
        return (self.folder / "log").read_text(errors="replace")


class LocalMySQL(LocalServer):
    def __init__(self, options=()):
        super().__init__("mysql", options)
        # MariaDB installs a mysqld too.
        for self.program in installed("mysqld", INSTALLS / "mysql" / "bin"):
            version = subprocess.run([self.program, "--version"], capture_output=True, text=True)
            if version.returncode == 0 and "mariadb" not in version.stdout.lower():
                return
        raise Unavailable("MySQL's mysqld is not installed")

    def _initialize_command(self):
        return [self.program, *_data_options(self), "--initialize-insecure"]

    def _serve_command(self):
        return [self.program, *_serve_options(self), "--mysqlx=OFF", *self.options]


class LocalMariaDB(LocalServer):
    def __init__(self, options=()):
        super().__init__("mariadb", options)
        self.program, self.installer = _first("mariadbd"), _first("mariadb-install-db")

    def _initialize_command(self):
        login = "--auth-root-authentication-method=normal"
        return [self.installer, *_data_options(self), login, "--skip-test-db"]

    def _serve_command(self):
        return [self.program, *_serve_options(self), *self.options]


class LocalPostgreSQL(LocalServer):
    stop_signal = signal.SIGINT

    def __init__(self, options=()):
        super().__init__("postgresql", options)
        debian_folders = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
        self.program = _first("postgres", *debian_folders).resolve()
        # PostgreSQL refuses to run as root.
        self.account = "nobody" if os.geteuid() == 0 else None

    def kill(self):
        # SIGKILL would leave its child processes and shared memory behind.
        self._end(signal.SIGQUIT)

    def _initialize_command(self):
        options = ["--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-locale"]
        return [self.program.with_name("initdb"), "--pgdata=data", "--no-sync", *options]

    def _serve_command(self):
        address = ["-h", HOST, "-p", str(self.port), "-k", self.folder]
        return [self.program, "-D", "data", *address, *self.options]


LOCAL_SERVERS = {"mysql": LocalMySQL, "mariadb": LocalMariaDB, "postgresql": LocalPostgreSQL}


def _first(program, *folders):
    if copies := installed(program, *folders):
        return copies[0]
    raise Unavailable(f"{program} is not installed")


def _data_options(server):
    account = ["--user=root"] if os.geteuid() == 0 else []
    # A starting server deletes the temporary tables in its tmpdir, even another server's.
    folders = [f"--datadir={server.folder / 'data'}", f"--tmpdir={server.folder}"]
    return ["--no-defaults", *account, *folders]


def _serve_options(server):
    address = [f"--bind-address={HOST}", f"--port={server.port}"]
    return [*_data_options(server), *address, f"--socket={server.folder / 'socket'}"]
