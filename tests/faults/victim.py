"""A process that does one job of id3sql's, and meets a fault on the way."""

import itertools
import multiprocessing
import os
import resource
import signal
import threading
import time
from dataclasses import dataclass

import sqlalchemy as sa

import id3sql
from id3sql.store import migrating  # noqa: F401  (loaded once, and not in each process)
from id3sql.workflows import models, schedules
from tests.servers.database import connect, run_sql

PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload([__name__, "id3sql.workflows.scoring", "pymysql"])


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
class Fault:
    """What happens just before the process sends its statement of this number."""

    kind: str = "none"
    statement: int = -1
    amount: float = 0


@dataclass(frozen=True)
class Ending:
    how: str
    """`done`, `error` for one of id3sql's own, `killed`, or `crash` for any other exception."""
    statements: int = 0
    message: str = ""


class Victim:
    def __init__(self, job, url, fault=None):
        self._pipe, theirs = PROCESSES.Pipe()
        self._process = PROCESSES.Process(target=_live, args=(job, url, fault or Fault(), theirs))
        self._process.start()
        theirs.close()

    def ending(self, on_signal=None):
        """Wait for it. `on_signal` runs when it reaches a fault of the kind `signal`."""
        try:
            while not isinstance(message := self._pipe.recv(), Ending):
                on_signal()
                self._pipe.send("done")
            return message
        except EOFError:
            return Ending("killed")
        finally:
            self._pipe.close()
            self._process.join()


def _live(job, url, fault, pipe):
    sent = itertools.count()

    @sa.event.listens_for(sa.Engine, "before_cursor_execute")
    def count(connection, *_):
        if next(sent) == fault.statement:
            _strike(fault, url, connection.connection.dbapi_connection, pipe)

    try:
        job(url)
        pipe.send(Ending("done", next(sent)))
    except id3sql.Id3sqlError as error:
        pipe.send(Ending("error", message=str(error)))
    except Exception as error:
        pipe.send(Ending("crash", message=repr(error)))
    if fault.kind == "signal":
        pipe.poll(None)  # until the other side has read all, and closed


def _strike(fault, url, driver, pipe):
    def die():
        time.sleep(fault.amount)
        os.kill(os.getpid(), signal.SIGKILL)

    match fault.kind:
        case "kill":
            die()
        case "timed kill":
            threading.Thread(target=die, daemon=True).start()
        case "cut connection" if url.startswith("mysql"):
            run_sql(connect(url), f"KILL {driver.thread_id()}")
        case "cut connection":
            run_sql(connect(url), f"SELECT pg_terminate_backend({driver.info.backend_pid})")
        case "full disk":
            resource.setrlimit(resource.RLIMIT_FSIZE, (int(fault.amount), resource.RLIM_INFINITY))
        case "signal":
            pipe.send("now")
            if pipe.poll(fault.amount):
                pipe.recv()
