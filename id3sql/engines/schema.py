"""What a dialect reports about a table."""

from dataclasses import dataclass

from id3sql.engines.compose import Sql
from id3sql.tree import Kind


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


@dataclass(frozen=True, slots=True)
class Schema:
    columns: tuple[Column, ...]
    primary_key: tuple[str, ...] = ()
