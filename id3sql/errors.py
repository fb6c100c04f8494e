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


def did_you_mean(name: str, known: Iterable[str], *, listed: int = 12) -> str:
    """A sentence that offers the nearest known name or, failing that, lists them."""
    names = list(known)
    by_folded = {candidate.casefold(): candidate for candidate in names}
    if nearest := difflib.get_close_matches(name.casefold(), by_folded, n=1):
        return f"Did you mean {by_folded[nearest[0]]!r}?"
    if not names:
        return "There are none."
    more = f" and {len(names) - listed} more" if len(names) > listed else ""
    return f"Choose from {', '.join(map(repr, names[:listed]))}{more}."
