"""What a catalog reports about a table."""

import re
from dataclasses import dataclass

from id3sql.sql.compose import Sql
from id3sql.tree import Kind

TableName = tuple[str, ...]
"""A table's name, after any schema and catalog."""


@dataclass(frozen=True, slots=True)
class Column:
    name: str
    kind: Kind | None
    """None for a type that a tree cannot test."""
    type: str
    """The type as the database names it."""
    raw: Sql
    """The quoted name."""
    fetched: Sql
    """The value as a client should fetch it: NULL where what is stored is no value of its kind."""
    exact: Sql
    """The value in a form that compares and groups alike on every engine."""
    key_type: Sql
    """The type of a key column that holds copies of this one."""
    is_binary: bool = False
    is_blank: bool = False
    """Whether its kind is a guess, as it has no declared type that tells and no value."""
    has_zone: bool = False
    """Whether it holds instants, which `raw` compares by the session's clock and `exact` in UTC."""


@dataclass(frozen=True, slots=True)
class TypeName:
    """A type in its parts: `decimal(10,2) unsigned` has the sizes 10 and 2."""

    base: str
    """Its first word, in lower case."""
    sizes: tuple[int, ...]
    unsized: str
    """All but what stands in brackets, in lower case."""

    @classmethod
    def of(cls, declared: str) -> "TypeName":
        unsized = re.sub(r"\(.*\)", "", declared.lower(), flags=re.DOTALL)
        sizes = re.match(r"[\w ]+\(([\d, ]+)\)", declared)
        numbers = tuple(map(int, sizes[1].split(","))) if sizes else ()
        return cls(unsized.partition(" ")[0], numbers, unsized)

    @property
    def length(self) -> int | None:
        """The most characters or bytes, for a string type that has a most."""
        return self.sizes[0] if self.sizes and re.search("char|binary", self.base) else None


@dataclass(frozen=True, slots=True)
class Schema:
    columns: tuple[Column, ...]
    primary_key: tuple[str, ...] = ()
