"""Whether a target is one of classes or of amounts."""

from collections.abc import Collection

from id3sql.counting.selection import InputColumn
from id3sql.errors import UsageError
from id3sql.sql.compose import sql
from id3sql.table.reader import Reader
from id3sql.tree import Settings
from id3sql.tree.settings import Task

MAX_NUMBERED_CLASSES = 20
_FEWEST_AMOUNTS = 10
_ROWS_AT_A_GLANCE = 1000


class AmountsFoundError(Exception):
    """The target was taken for classes, and has too many values for that."""


def first_guess(reader: Reader, target: InputColumn, settings: Settings) -> Task | None:
    """None for classes, until `check_classes` finds otherwise. Whatever rows a glance happens to
    meet, the task that comes of it is the same."""
    is_number = target.kind.family == "numbers" and target.kind.is_ordered
    if settings.task == "regression" and not is_number:
        raise UsageError(
            f"--task regression needs numbers, but {target.name!r} is {target.kind}."
            f" Cast it {reader.source.where_to_cast}."
        )
    if settings.task == "regression" and target.name in settings.categorical:
        raise UsageError(f"{target.name!r} is in --categorical, so it is no amount. Take it out.")
    if settings.task is not None:
        return settings.task
    if not is_number or settings.class_options or target.name in settings.categorical:
        return "classification"
    source = reader.source
    values = source.select([sql("{} AS v", target.column.exact)])
    query = sql("SELECT COUNT(DISTINCT v) FROM ({} LIMIT {}) AS few", values, _ROWS_AT_A_GLANCE)
    return "regression" if reader.session.value(query) > MAX_NUMBERED_CLASSES else None


def check_classes(rows: Collection[int]) -> None:
    """For each value's rows. A small table cannot have many values, but nearly all its own."""
    if len(rows) > MAX_NUMBERED_CLASSES or _FEWEST_AMOUNTS <= len(rows) > sum(rows) / 2:
        raise AmountsFoundError
