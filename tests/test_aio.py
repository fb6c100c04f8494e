"""The async API."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa
from sqlalchemy.ext.asyncio import create_async_engine

import id3sql
from id3sql import aio
from tests.slow import SLOW_SELECT, running_slow_queries, wait_until

DRIVERS = {"sqlite": "aiosqlite", "mysql": "asyncmy", "postgresql": "psycopg"}
ROWS = [
    (at, ["a", "50%", "😀"][at % 3], at % 50, int(at % 50 > at % 3 * 20)) for at in range(25_000)
]
COLUMNS = {"id": sa.Integer, "plan": sa.String(10), "age": sa.Integer, "churned": sa.Integer}


def with_engine(db, work):
    async def run():
        url = sa.make_url(db.url)
        engine = create_async_engine(
            url.set(drivername=f"{url.drivername}+{DRIVERS[url.drivername]}")
        )
        try:
            return await work(engine)
        finally:
            await engine.dispose()

    return asyncio.run(run())


def test_train_store_predict_and_score(db):
    db.create("customers", COLUMNS, ROWS)

    async def work(engine):
        table, store = aio.Table(engine, "customers"), aio.Store(engine)
        assert (await table.columns(), await table.count("id < 9")) == (list(COLUMNS), 9)
        tree, other = await asyncio.gather(
            aio.train(table, target="churned"), aio.train(table, "plan", max_depth=1)
        )
        assert (await store.save("churn", tree), await store.save("churn", other)) == (1, 2)
        assert await store.load("churn") == tree
        await aio.score(store, "churn", table, into="scores")
        assert await aio.Table(engine, "scores").count_by("prediction") == await table.count_by(
            "churned"
        )
        assert (await aio.evaluate(tree, table)).accuracy == 1
        async for row in table.rows():
            assert tree.predict(row) == row["churned"]
            break
        return tree, [label async for label in aio.predict_many(tree, table.rows())]

    tree, labels = with_engine(db, work)
    assert tree == id3sql.train(id3sql.Table(db.url, "customers"), "churned")
    assert sorted(labels) == sorted(row[-1] for row in ROWS)


def test_the_loop_runs_during_a_query_and_cancelling_stops_it(db):
    db.create("customers", COLUMNS, ROWS[:3000])

    async def work(engine):
        training = asyncio.create_task(aio.train(aio.Table(engine, SLOW_SELECT), "churned"))
        await asyncio.sleep(0.5)
        await asyncio.to_thread(wait_until, lambda: db.name == "sqlite" or running_slow_queries(db))
        training.cancel()
        with pytest.raises(asyncio.CancelledError):
            await training
        return await aio.Table(engine, "customers").count()

    assert with_engine(db, work) == 3000
    wait_until(lambda: not running_slow_queries(db))


def test_errors_arrive_as_they_are(db):
    async def work(engine):
        with pytest.raises(id3sql.Id3sqlError, match="no table 'missing'"):
            await aio.Table(engine, "missing").count()
        with pytest.raises(id3sql.UsageError, match=r"use id3sql\.aio"):
            id3sql.Table(engine, "missing").count()

    with_engine(db, work)


@pytest.mark.engines("mysql")
def test_many_calls_at_once_leave_the_driver_room_to_look_hosts_up(db):
    db.create("customers", COLUMNS, ROWS[:10])
    url = sa.make_url(db.url).set(drivername="mysql+asyncmy")
    if url.host == "127.0.0.1":
        url = url.set(host="localhost")

    async def work():
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(2))
        counts = (aio.Table(url, "customers").count() for _ in range(6))
        return await asyncio.gather(*counts)

    assert asyncio.run(work()) == [10] * 6


def test_calls_take_turns_on_a_database_in_memory():
    async def work():
        engine = create_async_engine("sqlite+aiosqlite://")
        async with engine.begin() as connection:
            await connection.exec_driver_sql(
                "CREATE TABLE t (id INTEGER PRIMARY KEY, plan, age, y)"
            )
            await connection.exec_driver_sql("INSERT INTO t VALUES (?, ?, ?, ?)", ROWS[:2000])
        trees = await asyncio.gather(*(aio.train(aio.Table(engine, "t"), "y") for _ in range(3)))
        await engine.dispose()
        return trees

    first, *rest = asyncio.run(work())
    assert (first.rows, rest) == (2000, [first] * 2)
