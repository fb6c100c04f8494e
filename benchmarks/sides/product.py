"""id3sql, through its public API."""

import asyncio
import importlib
import pkgutil
from collections import deque

import numpy.ma  # noqa: F401  (NumPy would load it on first use, inside the timing)
import sqlalchemy as sa

import id3sql
from benchmarks.measure import measured
from tests.servers.database import connect

ASYNC_DRIVERS = {"mysql": "asyncmy", "postgresql": "psycopg", "sqlite": "aiosqlite"}


def train(url, table, test_table, target, **settings):
    _import_beforehand("train")
    with measured(url) as result:
        tree = id3sql.train(id3sql.Table(url, table), target=target, **settings)
    return result | _facts(tree) | {"accuracy": _accuracy(tree, url, test_table, target)}


def train_and_evaluate(url, table, test_table, target, **settings):
    _import_beforehand("train")
    with measured(url) as result:
        tree = id3sql.train(id3sql.Table(url, table), target=target, **settings)
    found = id3sql.evaluate(tree, id3sql.Table(url, test_table)).to_dict()
    return result | _facts(tree) | {name: found[name] for name in ("auc", "r2") if name in found}


def train_async(url, table, target, **settings):
    _import_beforehand("train")
    aio, engine = importlib.import_module("id3sql.aio"), _async_engine(url)

    async def run():
        with measured(url) as result:
            tree = await aio.train(aio.Table(engine, table), target=target, **settings)
        await engine.dispose()
        return result | _facts(tree)

    return asyncio.run(run())


def train_and_save(url, table, target, model, **settings):
    """Gives the results of training, saving and loading."""
    _import_beforehand("train", "Store")
    with measured(url) as training:
        tree = id3sql.train(id3sql.Table(url, table), target=target, **settings)
    # The store's tables are made on first use, which is no part of saving.
    store = id3sql.Store(url)
    store.save(f"{model}_stump", id3sql.train(id3sql.Table(url, table), target=target, max_depth=0))
    with measured(url) as saving:
        store.save(model, tree)
    with measured(url) as loading:
        id3sql.Store(url).load(model)
    return {"train": training | _facts(tree), "save": saving, "load": loading}


def score(url, table, model, into, **options):
    _import_beforehand("score", "Store")
    with measured(url) as result:
        id3sql.score(id3sql.Store(url), model, id3sql.Table(url, table), into=into, **options)
    return result


def score_async(url, table, model, into, **options):
    _import_beforehand("score", "Store")
    aio, engine = importlib.import_module("id3sql.aio"), _async_engine(url)

    async def run():
        with measured(url) as result:
            await aio.score(
                aio.Store(engine), model, aio.Table(engine, table), into=into, **options
            )
        await engine.dispose()
        return result

    return asyncio.run(run())


def predict_many(url, table, model):
    _import_beforehand()
    tree = id3sql.Store(url).load(model)
    with measured(url) as result:
        deque(tree.predict_many(id3sql.Table(url, table).rows()), maxlen=0)
    return result


def evaluate(url, table, target, **settings):
    _import_beforehand("evaluate")
    tree = id3sql.train(id3sql.Table(url, table), target=target, **settings)
    with measured(url) as result:
        id3sql.evaluate(tree, id3sql.Table(url, table))
    return result


def import_file(url, path, into):
    _import_beforehand("import_file")
    with measured(url) as result:
        id3sql.import_file(path, url, table=into)
    return result


def _async_engine(url):
    from sqlalchemy.ext.asyncio import create_async_engine

    parts = sa.make_url(url)
    backend = parts.get_backend_name()
    return create_async_engine(parts.set(drivername=f"{backend}+{ASYNC_DRIVERS[backend]}"))


def _import_beforehand(*names):
    """id3sql imports its parts on first use; the peers' imports are not timed either."""
    for name in ("Table", *names):
        getattr(id3sql, name)
    for folder in ("counting", "learn", "sql", "table"):
        package = importlib.import_module(f"id3sql.{folder}")
        for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
            importlib.import_module(module.name)


def _facts(tree):
    training = tree.training
    return {
        "leaves": tree.leaves + (tree.boosting.leaves if tree.boosting else 0),
        "sample_rows": training.sample_rows,
        "queries": training.queries,
        "counting_path": training.counting_path,
    }


def _accuracy(tree, url, test_table, target):
    with connect(url).connect() as connection:
        result = connection.exec_driver_sql(f"SELECT * FROM {test_table}")
        rows = [dict(row) for row in result.mappings()]
    pairs = zip(tree.predict_many(rows), rows, strict=True)
    return sum(predicted == row[target] for predicted, row in pairs) / len(rows)
