"""One change to a model's life at a time."""

from collections.abc import Iterator
from contextlib import contextmanager

from id3sql.engines.session import Session
from id3sql.errors import Id3sqlError
from id3sql.store.names import name_problem
from id3sql.store.versions import versions_of

_SECONDS_TO_WAIT = 600


@contextmanager
def model_lock(session: Session, model: str) -> Iterator[None]:
    """Keep out other promotions, rollbacks and deletes. Saving, reading and scoring go on."""
    if name_problem(model):
        versions_of(session, model)  # says that there is no such model
    with session.dialect.lock(session, f"model {model}", _SECONDS_TO_WAIT) as held:
        if not held:
            raise Id3sqlError(f"Another process is still changing {model!r}. Run it again later.")
        yield
