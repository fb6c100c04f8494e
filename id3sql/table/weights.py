"""A column that says how many rows each row stands for."""

from id3sql.errors import Id3sqlError, UsageError
from id3sql.sql.compose import Sql, case, sql
from id3sql.table.reader import Reader
from id3sql.tree import Tree

MAX_WEIGHT = 10**12
"""Of all rows together, so that sums over them stay exact."""

_FAULTS = ("NULL", "negative", f"over {MAX_WEIGHT:,}", "not a whole number")
_MENDS = (
    "Leave them out with --where, or give them a weight in a view.",
    "Leave them out with --where.",
    "Divide the weights in a view.",
    "Scale the weights up and round them in a view.",
)


def weigh(reader: Reader, name: str) -> None:
    """From now on the reader counts rows by this column. It checks them all, in one scan."""
    source = reader.source
    column, kind = source.usable_column(name)
    if kind.family != "numbers":
        raise UsageError(
            f"--weight needs whole numbers, but {name!r} is {kind}. Cast it {source.where_to_cast}."
        )
    weight = source.dialect.floor(column.exact)
    tests = ("{0} IS NULL", "{0} < 0", "{0} > {2}", "{0} <> {1}")
    fault = case((sql(each, column.exact, weight, MAX_WEIGHT), at) for at, each in enumerate(tests))
    sound = case([(sql("{} IS NULL", fault), source.dialect.as_double(column.exact))], 0)
    reader.scans += 1
    found = reader.sum_groups([fault], [Sql("COUNT(*)"), sql("SUM({})", sound)])
    for at, (problem, mend) in enumerate(zip(_FAULTS, _MENDS, strict=True)):
        if (at,) in found:
            raise Id3sqlError(
                f"The weight {name!r} is {problem} in {found[at,][0]:,} of the rows of"
                f" {source.title}. It must say how many rows each stands for. {mend}"
            )
    if found and not 0 < (total := found[None,][1]) <= MAX_WEIGHT:
        mend = _MENDS[2] if total else "Check the column."
        raise Id3sqlError(
            f"The weights in {name!r} add up to {total:,}, but their sum must be from 1 to"
            f" {MAX_WEIGHT:,}. {mend}"
        )
    reader.weigh(weight, sql("{} > 0", column.exact))


def weigh_as(reader: Reader, tree: Tree, given: str | None = None) -> str | None:
    """By the given column, or else the model's. It gives a note if the source lacks that."""
    source, name = reader.source, tree.settings.weight
    if given is not None:
        weigh(reader, given)
    elif name is not None:
        if not {name, source.dialect.stored_name(name)} & source.columns.keys():
            return (
                f"Training weighed rows by {name!r}, which is not in {source.title}, so each row"
                " counts once. Name any other such column with --weight."
            )
        weigh(reader, source.model_column(name).name)
    return None
