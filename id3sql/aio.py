"""The async API. It takes an AsyncEngine, or any URL, and awaits the one implementation.

Cancelling a call stops its query on the server and waits until it has cleaned up.
"""

from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Sequence
from functools import partial, wraps
from typing import Any, ParamSpec, Self, TypeVar

from id3sql.engines.async_bridge import Task
from id3sql.engines.database import Connectable
from id3sql.store import Store as SyncStore
from id3sql.store import Version
from id3sql.table import Table as SyncTable
from id3sql.table.table import Selectable
from id3sql.tree import Tree, Value
from id3sql.tree.predictor import Row
from id3sql.tree.segments import segments as find_segments
from id3sql.workflows import evaluating, exporting, scoring, training

P = ParamSpec("P")
T = TypeVar("T")


async def run(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Await any function of id3sql, such as `id3sql.models.promote`, with async arguments."""
    plain: Callable[..., T] = function
    named = {name: _unwrapped(value) for name, value in kwargs.items()}
    return await Task().run(partial(plain, *map(_unwrapped, args), **named))


def _awaitable(function: Callable[..., T]) -> Callable[..., Awaitable[T]]:
    @wraps(function)
    async def awaited(*args: Any, **kwargs: Any) -> T:
        return await run(function, *args, **kwargs)

    return awaited


class Table:
    """As `id3sql.Table`, with `columns` a method."""

    def __init__(
        self,
        db: Connectable,
        source: Selectable,
        *,
        where: str | None = None,
        key: Sequence[str] = (),
    ) -> None:
        self.sync = SyncTable(db, source, where=where, key=key)

    @classmethod
    async def from_frame(cls, frame: Any, *, key: Sequence[str] = ()) -> Self:
        table = await run(SyncTable.from_frame, frame, key=key)
        return cls(table.database, table.source)

    async def columns(self) -> list[str]:
        return await run(lambda: self.sync.columns)

    async def count(self, where: str | None = None) -> int:
        return await run(self.sync.count, where)

    async def count_by(
        self, *columns: str, where: str | None = None
    ) -> dict[tuple[Value, ...], int]:
        return await run(self.sync.count_by, *columns, where=where)

    async def rows(self, *columns: str, where: str | None = None) -> AsyncIterator[dict[str, Any]]:
        task, batches = Task(), self.sync.batches(*columns, where=where)
        try:
            while batch := await task.run(lambda: next(batches, None)):
                for row in batch:
                    yield row
        finally:
            await task.run(batches.close)


class Store:
    """As `id3sql.Store`."""

    def __init__(self, db: Connectable) -> None:
        self.sync = SyncStore(db)

    async def save(self, name: str, tree: Tree) -> int:
        return await run(self.sync.save, name, tree)

    async def load(self, reference: str) -> Tree:
        return await run(self.sync.load, reference)

    async def version(self, reference: str) -> Version:
        return await run(self.sync.version, reference)

    async def versions(self, model: str | None = None) -> list[Version]:
        return await run(self.sync.versions, model)


train = _awaitable(training.train)
plan_training = _awaitable(training.plan_training)
evaluate = _awaitable(evaluating.evaluate)
segments = _awaitable(find_segments)
drift = _awaitable(evaluating.drift)
score = _awaitable(scoring.score)
to_sql = _awaitable(exporting.to_sql)


async def predict_many(tree: Tree, rows: AsyncIterable[Row]) -> AsyncIterator[Value]:
    """The label of each row, one at a time."""
    await run(lambda: tree.predict_many(()))  # laying a large tree out would hold up the loop
    async for row in rows:
        yield tree.predict(row)


def _unwrapped(argument: Any) -> Any:
    return argument.sync if isinstance(argument, Table | Store) else argument
