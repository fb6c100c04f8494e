"""How MySQL's column types are read, and how much room they take."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from id3sql.sql.compose import Sql, sql
from id3sql.sql.dialect import Dialect
from id3sql.sql.schema import Column, TypeName
from id3sql.tree import Kind

_KINDS = {
    **dict.fromkeys(
        ("tinyint", "smallint", "mediumint", "int", "bigint", "year", "bit"), Kind.INTEGER
    ),
    **dict.fromkeys(("char", "varchar", "tinytext", "text", "mediumtext", "longtext"), Kind.TEXT),
    **dict.fromkeys(("enum", "set", "uuid", "inet4", "inet6"), Kind.TEXT),
    "decimal": Kind.DECIMAL,
    "float": Kind.FLOAT32,
    "double": Kind.FLOAT,
    "date": Kind.DATE,
    "datetime": Kind.DATETIME,
    "timestamp": Kind.DATETIME,
}
# The type codes of the client protocol; the codes of strings are left out.
_PROTOCOL_TYPES = {
    **dict.fromkeys((2, 3, 9, 13), "bigint"),
    1: "tinyint({length})",
    4: "float",
    5: "double",
    6: "null",
    7: "timestamp({scale})",
    8: "decimal(20,0)",  # the protocol's description does not say whether a BIGINT is signed
    10: "date",
    11: "time({scale})",
    12: "datetime({scale})",
    16: "bit({length})",
    245: "json",
    246: "decimal(65,{scale})",
    255: "geometry",
}
_ANY_SCALE = 31  # below it, a DOUBLE is printed and compared at so many decimals
_INDEX_BYTES = 3072
_USUAL_KEY_LENGTH = 255
# The most bytes in a character, by how a collation's name starts. Any other takes four.
_CHARACTER_BYTES = (
    (r"ascii|latin|cp8|cp1|koi|greek|hebrew|tis|mac|dec8|hp8|swe7|armscii|geostd|keybcs", 1),
    (r"big5|gbk|gb2312|sjis|cp932|euckr|ucs2", 2),
    (r"utf8_|utf8mb3|ujis|eucjpms", 3),
)
_FIXED_BYTES = {"tinyint": 1, "smallint": 2, "mediumint": 3, "int": 4, "integer": 4}
_FIXED_BYTES |= {"decimal": 30, "uuid": 16, "inet6": 16}


def table_column(
    dialect: Dialect, name: str, declared: str, collation: str | None, kind: Kind | None = None
) -> Column:
    base = TypeName.of(declared).base
    is_binary = base.endswith(("binary", "blob"))
    kind = Kind.BOOLEAN if declared in ("tinyint(1)", "bit(1)") else kind or _KINDS.get(base)
    raw = fetched = exact = dialect.quote(name)
    if kind is Kind.TEXT or (kind is None and not is_binary):
        is_utf8 = (collation or "").startswith("utf8")
        exact = dialect.as_text(raw if is_utf8 else sql("CONVERT({} USING utf8mb4)", raw))
    elif kind is Kind.FLOAT32 or (kind is Kind.FLOAT and "," in declared):
        fetched = exact = sql("CAST({} AS DOUBLE)", raw)
    elif base in ("bit", "year") or "zerofill" in declared:
        # The cast keeps the widest BIT unsigned, and a YEAR from reading 70 as 1970.
        template = (
            "({} + 0)" if kind is Kind.DECIMAL or kind is Kind.FLOAT else "CAST({} AS UNSIGNED)"
        )
        fetched = exact = sql(template, raw)
    elif kind is not None and kind.is_temporal:
        fetched = exact = _valid_moment(raw, base)
        if re.search(r"\([1-6]\)", declared):
            exact = sql("CAST({0} - INTERVAL MICROSECOND({0}) MICROSECOND AS DATETIME)", fetched)
    key_type = Sql(declared)
    if base.endswith(("text", "blob")):
        key_type = _string_type(is_binary, _INDEX_BYTES)
    if base == "timestamp":  # with no default, some servers would set it at every UPDATE
        key_type = sql("{} DEFAULT '2000-01-01 00:00:00'", key_type)
    if collation:
        key_type = sql("{} COLLATE {}", key_type, dialect.quote(collation))
    forms = raw, fetched, exact
    return Column(name, kind, declared, *forms, key_type, is_binary, has_zone=base == "timestamp")


def _valid_moment(raw: Sql, base: str) -> Sql:
    """NULL for zero and impossible dates, and a TIMESTAMP in UTC in any session."""
    if base == "timestamp":
        since = sql("NULLIF(UNIX_TIMESTAMP({}), 0)", raw)
        return sql("(TIMESTAMP '1970-01-01 00:00:00' + INTERVAL {} SECOND)", since)
    is_day = sql("DAY({0}) BETWEEN 1 AND IF(DAY({0}) > 28, DAY(LAST_DAY({0})), 28)", raw)
    return sql("IF(YEAR({0}) > 0 AND MONTH({0}) > 0 AND {1}, {0}, NULL)", raw, is_day)


def query_column(dialect: Dialect, description: Sequence[Any], collation: str) -> Column:
    """From the driver's description of a result's column."""
    name, code, _, _, length, scale, _ = description
    string_type = "blob" if collation == "binary" else "text"
    declared = _PROTOCOL_TYPES.get(code, string_type).format(length=length, scale=scale)
    if declared == "double" and scale < _ANY_SCALE:
        declared = f"double({max(length, scale)},{scale})"
    kind = Kind.INTEGER if code == 8 else None
    column = table_column(dialect, name, declared, collation if declared == "text" else None, kind)
    if declared != string_type:
        return column
    letters = length // 4 if declared == "text" else length  # results are in utf8mb4
    room = min(max(letters, _USUAL_KEY_LENGTH), _INDEX_BYTES)
    return replace(column, key_type=_with_length(column.key_type, room))


def indexable(types: Sequence[Sql]) -> list[Sql]:
    """The types of a key, with the widest strings cut until they fit an index together."""
    fitted, room = list(types), _INDEX_BYTES
    narrowest_first = sorted(range(len(types)), key=lambda at: type_bytes(types[at]))
    for done, at in enumerate(narrowest_first):
        share = room // (len(types) - done)
        if type_bytes(types[at]) > share:
            fitted[at] = _with_length(types[at], share // _character_bytes(types[at]))
        room -= type_bytes(fitted[at])
    return fitted


def type_bytes(declared: str) -> int:
    """The most that a value takes. Text with no length is too long to count."""
    name = TypeName.of(declared)
    if name.length is not None:
        return name.length * _character_bytes(declared)
    return 2**32 if name.base.endswith(("text", "blob")) else _FIXED_BYTES.get(name.base, 8)


def _character_bytes(declared: str) -> int:
    collation = declared.partition("COLLATE ")[2].strip("`")
    if not collation:
        return 1
    return next((size for start, size in _CHARACTER_BYTES if re.match(start, collation)), 4)


def _string_type(is_binary: bool, length: int) -> Sql:
    return sql("VARBINARY({})" if is_binary else "VARCHAR({})", length)


def _with_length(declared: Sql, length: int) -> Sql:
    return Sql(re.sub(r"\(\d+\)", f"({length})", declared, count=1))
