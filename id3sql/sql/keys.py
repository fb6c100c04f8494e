"""What a column's name says about whether it identifies a row."""

import re
from collections.abc import Iterable, Sequence
from itertools import chain, count

_IDENTIFIER = re.compile(r"(?i:(.*[\W_])?(id|uuid|guid))|.*[a-z0-9](ID|Id)")


def names_an_identifier(name: str) -> bool:
    """Such as id, order_id or customerID, but not paid."""
    return _IDENTIFIER.fullmatch(name) is not None


def likely_key(names: Sequence[str], table: str) -> str | None:
    """The column whose name says that it identifies this table's rows, and not some other's."""
    # Without a separator or capital, only the table's name tells customerid from valid.
    own = re.compile(rf"({re.escape(table.removesuffix('s'))}s?[\W_]?)?id", re.I)
    identifiers = [name for name in names if names_an_identifier(name)]
    leading = [name for name in identifiers if name == names[0] or len(identifiers) == 1]
    return next(chain(sorted(filter(own.fullmatch, names), key=len), leading), None)


def row_number_name(names: Iterable[str]) -> str:
    taken = {name.casefold() for name in names}
    options = chain(("id", "row_id"), (f"row_id_{number}" for number in count(2)))
    return next(name for name in options if name not in taken)
