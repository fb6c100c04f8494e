"""Where work says how far it has come: to the caller's function, or to a notebook's cell."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from html import escape
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from id3sql.counting.growth import Progress

_SECONDS_BETWEEN_UPDATES = 0.1


@contextmanager
def reporting(progress: "Progress | None") -> Iterator["Progress"]:
    """With no function, a notebook gets a bar, which goes when the work ends."""
    ipython = sys.modules.get("IPython")
    if progress or not (ipython and hasattr(ipython.get_ipython(), "kernel")):
        yield progress or (lambda doing, share: None)
        return
    nothing = {"text/plain": "", "text/html": ""}
    cell = sys.modules["IPython.display"].display(nothing, raw=True, display_id=True)
    last_doing, last_time = "", 0.0

    def show(doing: str, share: float | None) -> None:
        nonlocal last_doing, last_time
        if doing != last_doing or time.monotonic() - last_time >= _SECONDS_BETWEEN_UPDATES:
            last_doing, last_time = doing, time.monotonic()
            bar = "<progress>" if share is None else f'<progress value="{share:.3f}">'
            html = f"{bar}</progress> {escape(doing)}"
            cell.update({"text/plain": doing, "text/html": html}, raw=True)

    try:
        yield show
    finally:
        cell.update(nothing, raw=True)
