"""The errors that id3sql raises on purpose. Each message names the cause and the mend."""

import difflib
from collections.abc import Iterable


class Id3sqlError(Exception):
    """The work failed, and nothing was changed."""

    exit_code = 1


class UsageError(Id3sqlError, ValueError):
    """An option is malformed or contradicts another."""

    exit_code = 2


class RefusedError(Id3sqlError):
    """A safety check stopped the work."""

    exit_code = 3


class DatabaseError(Id3sqlError):
    """The database could not be reached, or rejected a statement."""

    def __init__(self, message: str, code: int | str | None = None) -> None:
        super().__init__(message)
        self.code = code


class UnseenValueError(Id3sqlError):
    """A row matched no Relation of a tree that was trained with `on_unseen="error"`."""


def nearest(name: str, known: Iterable[str]) -> str | None:
    """The known name that this one could be a slip for."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    close = difflib.get_close_matches(name.casefold(), by_folded, n=1)
    return by_folded[close[0]] if close else None


def did_you_mean(name: str, known: Iterable[str], *, listed: int = 12) -> str:
    """A sentence that offers the nearest known name or, failing that, lists them."""
    names = list(known)
    if (meant := nearest(name, names)) is not None:
        return f"Did you mean {meant!r}?"
    if not names:
        return "There are none."
    more = f" and {len(names) - listed} more" if len(names) > listed else ""
    return f"Choose from {', '.join(map(repr, names[:listed]))}{more}."
