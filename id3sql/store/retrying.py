"""Transactions that are tried again when they lose a race."""

import random
import time
from collections.abc import Callable
from typing import TypeVar

from id3sql.engines.session import Session
from id3sql.errors import DatabaseError

T = TypeVar("T")

_RETRIES = 5


def atomically(session: Session, work: Callable[[], T]) -> T:
    """Do the work in a transaction; again after a deadlock, or after another took its key."""
    passing = session.dialect.passing_errors | session.dialect.bad_key_errors
    for attempt in range(_RETRIES):
        try:
            with session.transaction():
                return work()
        except DatabaseError as error:
            if error.code not in passing:
                raise
        time.sleep(random.uniform(0, 0.05 * 2**attempt))
    with session.transaction():
        return work()
