"""A process that does one job of id3sql's, and meets a fault on the way."""

import itertools
import os
import re
import resource
import signal
import threading
from dataclasses import dataclass, field

import sqlalchemy as sa

import id3sql
from id3sql.workflows import models, schedules
from tests.forks import FORKS
from tests.servers.database import connect, run_sql

_SHORT_WAITS = {
    "mysql": "SET innodb_lock_wait_timeout = 1",
    "postgresql": "SET lock_timeout = '50ms'",
    "sqlite": "PRAGMA busy_timeout = 20",
}
_SECONDS_TO_END = 180
"""Only keeps a broken test from hanging."""


def train(url):
    tree = id3sql.train(id3sql.Table(url, "customers"), target="churned")
    id3sql.Store(url).save("churn", tree)


def save(url):
    store = id3sql.Store(url)
    store.save("churn", store.load("churn"))


def promote(url):
    models.promote(id3sql.Store(url), "churn@latest", force=True)


def score(url):
    id3sql.score(id3sql.Store(url), "churn", id3sql.Table(url, "customers"), into="scores")


def work(url):
    for tick in schedules.run_due(id3sql.Store(url)):
        if tick.error:
            raise tick.error


@dataclass(frozen=True)
class Aim:
    """The gaps between a statement that matches `after` and one that matches `before`."""

    after: str = ""
    before: str = ""

    def fits(self, previous, statement):
        return bool(re.search(self.after, previous) and re.search(self.before, statement))

    def count(self, statements):
        return sum(itertools.starmap(self.fits, itertools.pairwise(["", *statements])))


@dataclass(frozen=True)
class Fault:
    """What happens to the process in the gap of this number, among those of the aim."""

    kind: str = "none"
    aim: Aim = Aim()
    gap: int = 0
    amount: float = 0


@dataclass(frozen=True)
class Ending:
    how: str
    """`done`, `error` for one of id3sql's own, `killed`, or `crash` for anything else."""
    message: str = ""
    errors: tuple[str, ...] = ()
    """All that the driver raised, even those that id3sql got over."""
    statements: tuple[str, ...] = field(default=(), repr=False)

    def met(self, pattern):
        return any(re.search(pattern, error, re.IGNORECASE) for error in self.errors)


class Victim:
    def __init__(self, job, url, fault=None):
        self._pipe, theirs = FORKS.Pipe()
        arguments = job, url, fault or Fault(), theirs
        self._process = FORKS.Process(target=_live, args=arguments, daemon=True)
        self._process.start()
        self._ending = None
        theirs.close()

    def has_paused(self):
        """Wait until it reaches a fault that pauses it, or else ends."""
        if not self.stirs_within(_SECONDS_TO_END):
            self._process.kill()
            raise AssertionError("The job hangs.")
        try:
            message = self._pipe.recv()
        except (EOFError, ConnectionResetError):
            self._process.join()
            code = self._process.exitcode
            was_killed = -code in (signal.SIGKILL, signal.SIGALRM)
            message = Ending("killed" if was_killed else "crash", f"exit code {code}")
        if isinstance(message, Ending):
            self._ending = message
        return self._ending is None

    def stirs_within(self, seconds):
        return self._pipe.poll(seconds)

    def go_on(self):
        self._pipe.send("go on")

    def ending(self):
        while self._ending is None:
            self.has_paused()
        self._pipe.close()
        self._process.join()
        return self._ending


def _live(job, url, fault, pipe):
    statements, errors, gaps = [], [], itertools.count()
    struck = threading.Event()

    @sa.event.listens_for(sa.Engine, "before_cursor_execute")
    def watch(connection, _cursor, statement, *_):
        driver = connection.connection.dbapi_connection
        previous = statements[-1] if statements else ""
        statements.append(statement)
        if fault.aim.fits(previous, statement) and next(gaps) == fault.gap:
            _strike(fault, url, driver, pipe)
            struck.set()
        # Every time, as id3sql sets its own limits on each connection.
        if fault.kind == "short waits" and struck.is_set() and statement != "ROLLBACK":
            driver.cursor().execute(_SHORT_WAITS[connection.dialect.name])

    @sa.event.listens_for(sa.Engine, "handle_error")
    def note(context):
        errors.append(repr(context.original_exception))

    how, message = "done", ""
    try:
        job(url)
    except id3sql.Id3sqlError as error:
        how, message = "error", str(error)
    except Exception as error:
        how, message = "crash", repr(error)
    signal.setitimer(signal.ITIMER_REAL, 0)
    pipe.send(Ending(how, message, tuple(errors), tuple(statements)))


def _strike(fault, url, driver, pipe):
    match fault.kind:
        case "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        case "timed kill":
            # With no handler this is as sudden as SIGKILL, and unlike a thread it is on time.
            signal.setitimer(signal.ITIMER_REAL, fault.amount)
        case "cut connection" if url.startswith("mysql"):
            run_sql(connect(url), f"KILL {driver.thread_id()}")
        case "cut connection":
            run_sql(connect(url), f"SELECT pg_terminate_backend({driver.info.backend_pid}, 60000)")
        case "full disk":
            resource.setrlimit(resource.RLIMIT_FSIZE, (int(fault.amount), resource.RLIM_INFINITY))
        case "pause" | "short waits":
            pipe.send("paused")
            pipe.recv()
