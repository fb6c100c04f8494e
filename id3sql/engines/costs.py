"""How an engine's counting costs compare. They steer the queries, and never change the counts."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Costs:
    groups_per_query: int = 10_000
    """Columns are counted jointly while that makes no more groups than this."""
    rows_per_group: float = 6
    """Nor may there be more groups than one for so many rows, which cost about the same."""
    rows_per_statement: int = 0
    """A statement itself costs as much as a slower way of counting adds to so many rows."""
