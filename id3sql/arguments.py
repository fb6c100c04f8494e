"""The one check of what callers pass to public functions. It never repeats a value."""

import inspect
import re
from collections.abc import Callable, Iterable
from functools import wraps
from types import NoneType, UnionType
from typing import Any, ParamSpec, TypeVar, get_args

from id3sql.errors import UsageError, check_known

P = ParamSpec("P")
T = TypeVar("T")

_URL = re.compile(r"\s*[\w+]+://")
_MAY_BE_URLS = ("db", "title")
_WANTED = {
    "Table": "an id3sql.Table, as from id3sql.Table(url, 'customers')",
    "Store": "an id3sql.Store, as from id3sql.Store(url)",
    "Tree": "an id3sql.Tree, as from id3sql.train(...) or store.load('churn')",
    "str": "text",
    "int": "a whole number",
}
_MENDS = {
    "DataFrame": " Pass id3sql.Table.from_frame(frame).",
    "Series": " Name a column of the table, or write a condition in SQL.",
    "Tree": " Save it with store.save(name, tree), and pass that name.",
    "timedelta": " Write it as in '15m'.",
    "BinaryExpression": " Make a Table of a select() that has this condition.",
}


def checked(function: Callable[P, T]) -> Callable[P, T]:
    """Raise a UsageError for an unknown keyword, a misplaced URL or a value of the wrong class.

    The classes are read from the annotations. It is too slow for a call on each row.
    """
    signature = inspect.signature(function)
    classes = {name: _classes(each.annotation) for name, each in signature.parameters.items()}

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        try:
            bound = signature.bind(*args, **kwargs)
        except TypeError as error:
            raise _misfit(function.__qualname__, signature, list(kwargs), error) from None
        for name, given in bound.arguments.items():
            if name != "frame":
                bound.arguments[name] = _checked_value(name, given, classes[name])
        return function(*bound.args, **bound.kwargs)

    return call


def plain(value: Any) -> Any:
    """With Python's own numbers and lists in place of those of NumPy, pandas and Polars."""
    if type(value) in (list, tuple):
        return type(value)(map(plain, value))
    if type(value) is dict:
        return {plain(name): plain(each) for name, each in value.items()}
    if hasattr(type(value), "to_list"):
        return plain(value.to_list())
    if not hasattr(type(value), "tolist"):
        return value
    if (unit := getattr(getattr(value, "dtype", None), "kind", "")) in ("M", "m"):
        value = value.astype(f"{unit}8[us]")  # finer ones would become integers
    return plain(value.tolist()) if unit == "O" else value.tolist()


def column_names(option: str, given: object) -> tuple[str, ...]:
    if isinstance(given, str):
        raise UsageError(f"{option} takes a list of column names, not one string.")
    names = tuple(given) if isinstance(given, Iterable) else () if given is None else (given,)
    for each in names:
        if not isinstance(each, str):
            raise UsageError(
                f"{option} takes columns by their names, as text, not as {type(each).__name__}."
            )
    return names


def _classes(annotation: Any) -> tuple[type, ...]:
    """What a parameter takes, or nothing where its annotation is not so simple."""
    classes = get_args(annotation) if isinstance(annotation, UnionType) else (annotation,)
    named = [getattr(each, "__name__", "") for each in classes if each is not NoneType]
    return classes if all(name in _WANTED for name in named) else ()


def _checked_value(name: str, given: object, classes: tuple[type, ...]) -> Any:
    value = plain(given)
    if classes and not isinstance(value, classes):
        found = type(given).__name__
        mend = _MENDS.get(found, "")
        if type(value).__module__ == "id3sql.aio":
            found, mend = f"aio.{found}", " Await the function in id3sql.aio, or use aio.run."
        raise UsageError(f"{name} must be {_WANTED[classes[0].__name__]}, not {found}.{mend}")
    if isinstance(value, str) and name not in _MAY_BE_URLS and _URL.match(value):
        raise UsageError(
            f"A URL was given as the {name}. The database's URL goes in --db, or db in Python."
        )
    return value


def _misfit(
    function: str, signature: inspect.Signature, keywords: list[str], error: TypeError
) -> UsageError:
    known = [name for name in signature.parameters if name != "self"]
    takes_any = any(each.kind is each.VAR_KEYWORD for each in signature.parameters.values())
    check_known("option", () if takes_any else keywords, known)
    bare = [
        each.replace(annotation=each.empty)
        for each in signature.parameters.values()
        if each.name != "self"
    ]
    name = function.removesuffix(".__init__")
    return UsageError(f"Call it as {name}{inspect.Signature(bare)}: {error}.")
