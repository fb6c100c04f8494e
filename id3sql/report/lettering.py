"""Fitting text into a picture without knowing the reader's fonts."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

from id3sql.tree.words import shortened

_NARROW = frozenset(" !\"'(),-./:;I[\\]fijlrt|")
_WIDE = frozenset("#%&+<=>@MW^mw~…")
_WORD = re.compile(r"(?:(?:[<>=]=?|in|or) )?[^ ]+ *")  # an operator stays with what follows it
_LONGEST = 200


@lru_cache(maxsize=4096)
def text_width(text: str, size: float) -> float:
    """Pixels that the text stays within, in any common sans-serif font."""
    return size * sum(map(_ems, text))


def wrapped(text: str, width: float, size: float) -> list[str]:
    """Lines that fit the width. Long text loses its middle, since "or NULL" comes last."""
    words = _WORD.findall(shortened(text, _LONGEST))
    pieces = [
        piece
        for word in words
        for piece in ([word] if text_width(word, size) <= width else packed(word, width, size))
    ]
    return packed(pieces, width, size)


def packed(pieces: Iterable[str], width: float, size: float) -> list[str]:
    """The pieces, run together into as few lines as fit the width."""
    lines = [""]
    for piece in pieces:
        if lines[-1] and text_width(lines[-1] + piece.rstrip(), size) > width:
            lines[-1] = lines[-1].rstrip()
            lines.append("")
        lines[-1] += piece
    return lines


def _ems(letter: str) -> float:
    if letter in _NARROW:
        return 0.4
    if letter in _WIDE:
        return 0.98
    if letter.isascii():
        return 0.78 if letter.isupper() else 0.64
    return 1.25 if unicodedata.east_asian_width(letter) in "WF" else 0.9
