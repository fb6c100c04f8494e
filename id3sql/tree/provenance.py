"""What is known about how a tree came to be."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True, slots=True)
class Origin:
    """Which rows were read. It holds SQL, so it stays in the store and is never exported."""

    source: str
    """The name of a table or view, or a SELECT."""
    where: str | None = None
    key: tuple[str, ...] = ()
    highest_key: int | None = None
    """With one integer key: rows above this one arrived after training."""


@dataclass(frozen=True, kw_only=True)
class Training:
    """The facts behind the summary after training."""

    origin: Origin | None = None
    rows_without_target: int = 0
    left_out: Mapping[str, str] = field(default_factory=dict)
    """Columns that were not offered to the tree, each with the reason."""
    giveaways: tuple[str, ...] = ()
    """Columns that leak the target. The name is that of the stored field."""
    notes: tuple[str, ...] = ()
    evaluations: tuple[Mapping[str, Any], ...] = ()
    """Results of `holdout` and `cv`, as JSON documents."""
    held_out_counts: Mapping[int, tuple[int, ...]] = field(default_factory=dict)
    """The held-out rows that stop at each node, by class and then of any other label."""
    held_out_amounts: Mapping[int, tuple[int, float, float]] = field(default_factory=dict)
    """In its place in a regression tree: the rows, and their mean and standard deviation."""
    held_out_from: str | float | None = None
    """With `holdout_last`, the lowest value that was held out, in its JSON form."""
    has_zone: Mapping[str, bool] = field(default_factory=dict)
    """For each tested column of dates or times. Older models do not say."""
    from_frame: bool = False
    sample_rows: int | None = None
    """The rows that chose the splits; None in a model of format 1, where all did."""
    scans: int = 0
    counting_path: str = ""
    queries: int = 0
    seconds: float = 0.0
