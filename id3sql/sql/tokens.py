"""Just enough reading of a user's SQL to tell its words from its strings and comments."""

import re
from itertools import pairwise

_QUOTED_NAME = r""""(?:[^"]|"")*"|`(?:[^`]|``)*`"""


class Tokenizer:
    def __init__(self, string: str = r"'[^']*'", line_comment: str = "--") -> None:
        self._token = re.compile(
            rf"(?P<comment>(?:{line_comment})[^\n]*|/\*.*?\*/)|{string}"
            rf"|(?P<name>{_QUOTED_NAME}|[\w$]+)|\S",
            re.DOTALL,
        )

    def without_terminator(self, text: str) -> str:
        """Up to any semicolon that only comments follow."""
        end = len(text)
        for token in reversed(self._tokens(text)):
            if token[0] != ";":
                break
            end = token.start()
        return text[:end].strip()

    def names(self, text: str) -> set[str]:
        """Every word that could name something, keywords among them."""
        return {_unquoted(token[0]) for token in self._tokens(text) if token["name"]}

    def qualifiers(self, text: str) -> set[str]:
        """The names that stand before a dot."""
        pairs = pairwise(self._tokens(text))
        return {_unquoted(token[0]) for token, after in pairs if token["name"] and after[0] == "."}

    def _tokens(self, text: str) -> list[re.Match[str]]:
        return [token for token in self._token.finditer(text) if not token["comment"]]


def _unquoted(name: str) -> str:
    mark = name[0]
    return name[1:-1].replace(mark * 2, mark) if mark in '"`' else name
