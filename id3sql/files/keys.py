"""Which column identifies a row, and whether it really does."""

import pickle
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from itertools import chain, count, islice
from tempfile import SpooledTemporaryFile
from typing import IO

LONGEST_KEY = 255

_IDENTIFIER = re.compile(r"(?i:(.*[\W_])?(id|uuid|guid))|.*[a-z0-9](ID|Id)")
_PILES = 64
_PILE_IN_MEMORY = 2**16
_KEYS_IN_MEMORY = 50_000


def names_an_identifier(name: str) -> bool:
    """Such as id, order_id or customerID, but not paid."""
    return _IDENTIFIER.fullmatch(name) is not None


def likely_key(names: Sequence[str], file_name: str) -> str | None:
    """The column whose name says that it identifies this file's rows, and not some other's."""
    # Without a separator or capital, only the file's name tells customerid from valid.
    own = re.compile(rf"({re.escape(file_name.removesuffix('s'))}s?[\W_]?)?id", re.I)
    identifiers = [name for name in names if names_an_identifier(name)]
    leading = [name for name in identifiers if name == names[0] or len(identifiers) == 1]
    return next(chain(sorted(filter(own.fullmatch, names), key=len), leading), None)


def row_number_name(names: Iterable[str]) -> str:
    taken = {name.casefold() for name in names}
    options = chain(("id", "row_id"), (f"row_id_{number}" for number in count(2)))
    return next(name for name in options if name not in taken)


def find_repeat(keys: Iterator[tuple[str, int]]) -> tuple[str, int, int] | None:
    """A key that comes twice, and both its lines. Keys are dealt into piles on disk by hash."""
    with ExitStack() as stack:
        piles = [stack.enter_context(SpooledTemporaryFile(_PILE_IN_MEMORY)) for _ in range(_PILES)]
        while chunk := list(islice(keys, _KEYS_IN_MEMORY)):
            if repeat := _first_repeat(chunk):
                return repeat
            hands: list[list[tuple[str, int]]] = [[] for _ in piles]
            for entry in chunk:
                hands[hash(entry[0]) % _PILES].append(entry)
            for pile, hand in zip(piles, hands, strict=True):
                pickle.dump(hand, pile)
        repeats = filter(None, (_first_repeat(_entries(pile)) for pile in piles))
        return min(repeats, key=lambda repeat: repeat[2], default=None)


def _first_repeat(entries: Iterable[tuple[str, int]]) -> tuple[str, int, int] | None:
    lines: dict[str, int] = {}
    for key, line in entries:
        if (first := lines.setdefault(key, line)) != line:
            return key, first, line
    return None


def _entries(pile: IO[bytes]) -> Iterator[tuple[str, int]]:
    pile.seek(0)
    with suppress(EOFError):
        while True:
            yield from pickle.load(pile)
