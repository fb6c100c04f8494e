"""Running the one, synchronous implementation for an event loop.

The work runs in a thread, so that the loop stays free while NumPy computes or SQL is built.
Each call to an async driver hops back to the loop that owns the driver.
"""

import asyncio
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from contextvars import ContextVar, copy_context
from typing import Any, Protocol, TypeVar

from sqlalchemy.util import greenlet_spawn

T = TypeVar("T")


class Stoppable(Protocol):
    def stop(self) -> None: ...


class Task:
    """One awaited piece of work, and the sessions that it opened."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self.sessions: weakref.WeakSet[Stoppable] = weakref.WeakSet()
        self.cancelled = False
        self._turns = ExitStack()

    def on_loop(self, work: Callable[[], T]) -> T:
        """From the work's thread: run code that uses an async driver."""
        return asyncio.run_coroutine_threadsafe(greenlet_spawn(work), self._loop).result()

    def take_turn(self, turn: threading.RLock) -> None:
        """From the work's thread: wait for a lock, and hold it until this piece of work ends."""
        self._turns.enter_context(turn)

    async def run(self, work: Callable[[], T]) -> T:
        """Do the work in a thread. If cancelled, stop its queries and wait for it to clean up."""
        context = copy_context()
        context.run(current_task.set, self)
        running = _in_own_thread(lambda: context.copy().run(self._catching, work))
        try:
            result, error = await asyncio.shield(running)
        except asyncio.CancelledError:
            self.cancelled = True
            await _in_own_thread(lambda: context.copy().run(self._stop_sessions))
            await running
            raise
        if error is not None:
            raise error
        return result  # type: ignore[no-any-return]

    def _catching(self, work: Callable[[], Any]) -> tuple[Any, BaseException | None]:
        """An interruption must not reach the event loop as a KeyboardInterrupt."""
        try:
            with self._turns:
                return work(), None
        except BaseException as error:
            return None, error

    def _stop_sessions(self) -> None:
        for session in list(self.sessions):
            with suppress(Exception):
                session.stop()


current_task: ContextVar[Task | None] = ContextVar("current_task", default=None)


def _in_own_thread(work: Callable[[], T]) -> asyncio.Future[T]:
    """Not in the loop's executor: drivers need that to look hosts up, while this waits for them."""
    executor = ThreadPoolExecutor(1)
    running = asyncio.wrap_future(executor.submit(work))
    executor.shutdown(wait=False)
    return running
