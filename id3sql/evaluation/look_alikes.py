"""Values that a tree does not know, though it knows one that is spelled almost the same."""

import string
from collections.abc import Mapping
from dataclasses import replace

from id3sql.evaluation.unseen import is_unseen
from id3sql.sql.compose import FALSE, Sql, sql
from id3sql.sql.conditions import matches
from id3sql.sql.dialect import Dialect
from id3sql.sql.schema import Column
from id3sql.table.queries import commonest_values
from id3sql.table.reader import Reader
from id3sql.tree import Condition, Feature, Kind, Tree, Value
from id3sql.tree.words import plain_spelling, value_words

_MEND = "Spell them as in training, at the source or in a view."
_EXAMPLES = 3
_LONGEST_EXAMPLE = 60
_SPACES = " \t\r\n"
_LOWER_ASCII = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_WITHOUT_SPACES = str.maketrans("", "", _SPACES)


def is_look_alike(dialect: Dialect, column: Column, feature: Feature) -> Sql:
    """For a value that is not listed: whether it would be, but for case or spaces."""
    if feature.kind is not Kind.TEXT or feature.is_pooled or not feature.values:
        return FALSE
    # Some engines lower only ASCII letters, so the usual cases of the others are spelled out.
    spellings = {
        spelling.translate(_LOWER_ASCII).translate(_WITHOUT_SPACES)
        for value in feature.values
        for spelling in (value, value.lower(), value.upper(), value.title())
    }
    lowered = dialect.lowered(column.exact)
    for space in _SPACES:
        lowered = sql("REPLACE({}, {}, '')", lowered, dialect.text(space))
    condition = Condition(values=tuple(sorted(spellings)))
    return matches(dialect, replace(column, exact=lowered), feature, condition)


def look_alike_words(column: str) -> tuple[str, str]:
    """What stands before the number of such rows, and after it."""
    return (
        f"Values in {column!r} differ from known ones only by case or spaces in ",
        f" of the rows, so the tree takes them for new ones. {_MEND}",
    )


def unseen_examples(reader: Reader, tree: Tree, column: str) -> str:
    """A sentence with the commonest of a column's unseen values, or nothing."""
    source, feature = reader.source, tree.features[column]
    test = is_unseen(source.dialect, source.column_for(feature), tree, feature)
    return _examples(reader, feature, test, f" {_MEND}")


def look_alike_examples(reader: Reader, tree: Tree, column: str) -> str:
    """The same for its look-alikes alone."""
    return _examples(reader, tree.features[column], _look_alike_test(reader, tree, column))


def look_alike_note(reader: Reader, tree: Tree, column: str) -> str | None:
    """It takes a scan, and a second one if there is something to say."""
    if (test := _look_alike_test(reader, tree, column)) == FALSE:
        return None
    if not (rows := reader.session.value(reader.source.select([reader.source.count], test))):
        return None
    start, end = look_alike_words(column)
    return f"{start}{rows:,}{end} {look_alike_examples(reader, tree, column)}"


def unknown_label_note(tree: Tree, rows: Mapping[Value, int]) -> str:
    """For the labels, with their rows, that are none of the tree's classes."""

    def bare(label: Value) -> str:
        return plain_spelling(value_words(label)).strip(string.punctuation + " ")

    known = {bare(label): label for label in tree.classes}
    commonest = sorted(rows, key=lambda label: (-rows[label], value_words(label)))[:_EXAMPLES]
    named = ", ".join(_example(label, rows[label], known.get(bare(label))) for label in commonest)
    is_misspelt = any(bare(label) in known for label in commonest)
    mend = "Spell them as in training" if is_misspelt else "Check the column"
    return (
        f"{tree.target!r} has labels that the tree never saw in {sum(rows.values()):,} of the rows,"
        f" which count as wrong. {mend}, or train again. The commonest: {named}."
    )


def _look_alike_test(reader: Reader, tree: Tree, name: str) -> Sql:
    dialect, feature = reader.source.dialect, tree.features[name]
    column = reader.source.column_for(feature)
    if (alike := is_look_alike(dialect, column, feature)) == FALSE:
        return FALSE
    unlisted = matches(dialect, column, feature, Condition(values=(), other=True))
    return sql("{} AND {}", unlisted, alike)


def _examples(reader: Reader, feature: Feature, test: Sql, if_misspelt: str = "") -> str:
    def bare(value: Value | None) -> object:
        return plain_spelling(value).replace(" ", "") if isinstance(value, str) else value

    known = {bare(value): value for value in feature.values or ()}
    found = commonest_values(reader, feature, test, _EXAMPLES, _LONGEST_EXAMPLE)
    examples = ", ".join(_example(value, rows, known.get(bare(value))) for value, rows in found)
    is_misspelt = any(bare(value) in known for value, _ in found)
    return f"The commonest: {examples}.{if_misspelt * is_misspelt}" if examples else ""


def _example(value: Value | None, rows: int, meant: Value | None) -> str:
    instead = "" if meant is None else f" for {value_words(meant)}"
    return f"{value_words(value)}{instead} ({rows:,} row{'s' * (rows != 1)})"
