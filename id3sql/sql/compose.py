"""SQL text that is safe by construction.

Statements are put together from fixed templates, integers and other `Sql`. A plain string is
refused, so a user's text can only enter through a dialect's `quote` or `literal`.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import LiteralString, TypeVar

T = TypeVar("T")


class Sql(str):
    """Text that is known to be SQL."""

    __slots__ = ()


Part = Sql | int

NULL = Sql("NULL")
TRUE = Sql("1 = 1")
FALSE = Sql("1 = 0")

_BISECT_DEPTH = 8


def sql(template: LiteralString, *parts: Part, **named: Part) -> Sql:
    """Fill the `{}` of a template."""
    for part in (*parts, *named.values()):
        _check(part)
    return Sql(template.format(*parts, **named))


def join(parts: Iterable[Part], separator: LiteralString = ", ") -> Sql:
    return Sql(separator.join([str(_check(part)) for part in parts]))


def all_of(conditions: Iterable[Sql]) -> Sql:
    return join([each for each in conditions if each != TRUE], " AND ") or TRUE


def any_of(conditions: Iterable[Sql]) -> Sql:
    options = [each for each in conditions if each != FALSE]
    if len(options) > 1:
        return sql("({})", join(options, " OR "))
    return options[0] if options else FALSE


def unless(condition: Sql) -> Sql:
    """True wherever the condition is false or NULL."""
    return sql("CASE WHEN {} THEN 0 ELSE 1 END = 1", condition)


def one_of(subject: Sql, options: Sequence[Part]) -> Sql:
    if len(options) > 1:
        return sql("{} IN ({})", subject, join(options))
    return sql("{} = {}", subject, options[0]) if options else FALSE


def case(arms: Iterable[tuple[Sql, Part]], otherwise: Part = NULL) -> Sql:
    """The result of the first condition that holds."""
    whens = join([sql("WHEN {} THEN {}", *arm) for arm in arms], " ")
    return sql("CASE {} ELSE {} END", whens, otherwise) if whens else sql("{}", otherwise)


def bisect(subject: Sql, bounds: Sequence[Part], results: Sequence[Part]) -> Sql:
    """`results[i]`, where i bounds are at or below the subject, by binary search."""
    # Parsers limit nesting, so long lists are cut into more than two pieces a step.
    pieces = next(count for count in itertools.count(2) if count**_BISECT_DEPTH >= len(results))

    def search(first: int, stop: int) -> Sql:
        arms = []
        while stop - first > 1:
            size = -(-(stop - first) // pieces)
            for cut in range(first + size, stop, size):
                arms.append((sql("{} < {}", subject, bounds[cut - 1]), search(first, cut)))
                first = cut
        return case(arms, results[first])

    return search(0, len(results))


def _check(part: Part) -> Part:
    if type(part) is not Sql and type(part) is not int:
        raise TypeError(f"A {type(part).__name__} is not SQL; quote it or make it a literal.")
    return part


def batched(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    """For statements of bounded length."""
    return (items[at : at + size] for at in range(0, len(items), size))
