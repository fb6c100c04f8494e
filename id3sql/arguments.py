"""The one check of what callers pass to public functions. It never repeats a value."""

import inspect
import re
from collections.abc import Callable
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


def checked(function: Callable[P, T]) -> Callable[P, T]:
    """Raise a UsageError for an unknown keyword, a misplaced URL or a value of the wrong class.

    The classes are read from the annotations. It is too slow for a call on each row.
    """
    signature = inspect.signature(function)
    classes = {name: _classes(each.annotation) for name, each in signature.parameters.items()}

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        try:
            bound = signature.bind(*map(plain, args), **plain(kwargs))
        except TypeError as error:
            raise _misfit(function.__qualname__, signature, list(kwargs), error) from None
        for name, value in bound.arguments.items():
            _check(name, value, classes[name])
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


def _classes(annotation: Any) -> tuple[type, ...]:
    """What a parameter takes, or nothing where its annotation is not so simple."""
    classes = get_args(annotation) if isinstance(annotation, UnionType) else (annotation,)
    named = [getattr(each, "__name__", "") for each in classes if each is not NoneType]
    return classes if all(name in _WANTED for name in named) else ()


def _check(name: str, value: object, classes: tuple[type, ...]) -> None:
    if classes and not isinstance(value, classes):
        found, mend = type(value).__name__, ""
        if type(value).__module__ == "id3sql.aio":
            found, mend = f"aio.{found}", " Await the function in id3sql.aio, or use aio.run."
        elif found == "DataFrame":
            mend = " Pass id3sql.Table.from_frame(frame)."
        raise UsageError(f"{name} must be {_WANTED[classes[0].__name__]}, not {found}.{mend}")
    if isinstance(value, str) and name not in _MAY_BE_URLS and _URL.match(value):
        raise UsageError(
            f"A URL was given as the {name}. The database's URL goes in --db, or db in Python."
        )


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
