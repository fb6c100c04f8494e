"""kill -9 after each statement that writes, in turn."""

import itertools
import multiprocessing
import os
import signal

import pytest
import sqlalchemy as sa

from id3sql import Store
from id3sql.store.revisions import VERSION_TABLE, head
from id3sql.store.tables import metadata
from id3sql.workflows import models
from tests.report.trees import ages, tennis

pytestmark = pytest.mark.slow


def kills(work):
    """Run the work in one process after another, each killed a write later, until one finishes."""

    def doomed(writes):
        seen = itertools.count(1)

        @sa.event.listens_for(sa.Engine, "after_cursor_execute")
        def count(connection, cursor, statement, *_):
            is_write = statement.split()[0] in ("CREATE", "INSERT", "UPDATE", "DELETE")
            if is_write and next(seen) == writes:
                os.kill(os.getpid(), signal.SIGKILL)

        work()

    for writes in itertools.count(1):
        process = multiprocessing.get_context("fork").Process(target=doomed, args=(writes,))
        process.start()
        process.join()
        if process.exitcode != -signal.SIGKILL:
            assert (process.exitcode, writes > 1) == (0, True)
            return
        yield


def test_the_next_run_finishes_a_killed_upgrade(db):
    store = Store(db.url)
    for _ in kills(store.upgrade):
        store.upgrade()
        assert store.check() == head()
        db.execute("DROP VIEW id3sql_rules")
        db.execute("DROP VIEW id3sql_segments")
        for table in (*metadata.tables, VERSION_TABLE):
            db.execute(f"DROP TABLE {table}")


def test_a_killed_save_promotion_rollback_or_delete_changes_nothing(db):
    store = Store(db.url)
    store.save("m", tennis())

    def state():
        versions = [(each, store.load(str(each))) for each in store.versions()]
        return versions, db.rows("SELECT version FROM id3sql_promotions ORDER BY step")

    for work, live in [
        (lambda: store.save("m", ages()), [True, False]),
        (lambda: models.promote(store, "m@2", force=True), [False, True]),
        (lambda: models.rollback(store, "m"), [True, False]),
        (lambda: models.delete(store, "m@2"), [True]),
    ]:
        before = state()
        for _ in kills(work):
            assert state() == before
        assert [each.is_live for each in store.versions()] == live
