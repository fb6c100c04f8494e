"""The errors that id3sql raises on purpose. Each message names the cause and the mend."""

import difflib
from collections.abc import Collection, Iterable
from enum import Enum, auto

ErrorCode = int | str | None

_LISTED = 12


class Id3sqlError(Exception):
    """The work failed, and nothing was changed."""

    exit_code = 1


class UsageError(Id3sqlError, ValueError):
    """An option is malformed or contradicts another."""

    exit_code = 2


class RefusedError(Id3sqlError):
    """A safety check stopped the work."""

    exit_code = 3


class ErrorKind(Enum):
    """What an engine's error means, where id3sql acts on that."""

    TRANSIENT = auto()
    """Such as a deadlock: the same transaction may well succeed."""
    BAD_KEY = auto()
    """A key is repeated or NULL."""
    NO_TABLE = auto()
    NO_WORK_TABLE = auto()
    """A work table is forbidden or full."""


class DatabaseError(Id3sqlError):
    """The database could not be reached, or rejected a statement."""

    def __init__(self, message: str, code: ErrorCode = None, kind: ErrorKind | None = None) -> None:
        super().__init__(message)
        self.code = code
        self.kind = kind

    def reworded(self, message: str) -> "DatabaseError":
        return DatabaseError(message, self.code, self.kind)


class InvalidModelError(Id3sqlError):
    def __init__(self, problem: object) -> None:
        self.problem = str(problem).rstrip(".")
        super().__init__(problem)

    def __str__(self) -> str:
        return f"The model is not valid: {self.problem}. Export it again."


class UnseenValueError(Id3sqlError):
    """A row matched no Relation of a tree that was trained with `on_unseen="error"`."""


def nearest(name: str, known: Iterable[str]) -> str | None:
    """The known name that this one could be a slip for."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    close = difflib.get_close_matches(name.casefold(), by_folded, n=1)
    return by_folded[close[0]] if close else None


def did_you_mean(name: str, known: Iterable[str], otherwise: str | None = None) -> str:
    """A sentence that offers the nearest known name. Failing that, `otherwise`, or a list."""
    names = list(known)
    if (meant := nearest(name, names)) is not None:
        return f"Did you mean {meant!r}?"
    if otherwise is not None:
        return otherwise
    if not names:
        return "There are none."
    more = f" and {len(names) - _LISTED} more" if len(names) > _LISTED else ""
    return f"Choose from {', '.join(map(repr, names[:_LISTED]))}{more}."


def check_known(what: str, names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise UsageError(f"There is no {what} {name!r}. {did_you_mean(str(name), known)}")


def check_choice(option: str, value: object, choices: Collection[str]) -> None:
    if value not in choices:
        raise UsageError(f"{option} cannot be {value!r}. {did_you_mean(str(value), choices)}")
