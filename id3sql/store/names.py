"""The names of models, and references to their versions."""

import re
from dataclasses import dataclass
from typing import Literal, Self

from id3sql.errors import UsageError
from id3sql.store.tables import LONGEST_NAME

_VERSIONED = re.compile(r"(.*)@(latest|[0-9]{1,18})", re.DOTALL)
_UNSTORABLE = re.compile("[\0-\x1f\x7f-\x9f\ud800-\udfff]")


@dataclass(frozen=True, slots=True)
class Reference:
    """`churn`, `churn@3` or `churn@latest`. With no version it means the live one."""

    model: str
    version: int | Literal["latest"] | None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        if not isinstance(text, str):
            raise UsageError("Name a model with text, such as 'churn' or 'churn@3'.")
        if found := _VERSIONED.fullmatch(text):
            return cls(found[1], "latest" if found[2] == "latest" else int(found[2]))
        return cls(text)


def name_problem(name: str) -> str | None:
    """Why no model can have this name."""
    if Reference.parse(name).version is not None:
        return "end as a version does, in @ and a number or @latest"
    if not 0 < len(name) <= LONGEST_NAME:
        return f"be empty or have over {LONGEST_NAME} characters"
    if name != name.strip():  # MySQL compares "a " as equal to "a"
        return "start or end with a space"
    return "hold control characters" if _UNSTORABLE.search(name) else None


def check_name(name: str) -> None:
    if problem := name_problem(name):
        raise UsageError(f"A model's name cannot {problem}: {name!r}. Give another with --name.")
