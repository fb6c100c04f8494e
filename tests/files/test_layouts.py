"""The ways in which one table gets saved."""

import gzip
import re
from datetime import date

import pytest

from id3sql import Id3sqlError, UsageError
from id3sql.files import FileOptions, TypedFile
from tests.files.reading import PENGUINS, read

CLEAN = """\
id,city,zip,joined,amount
1,Boston,02102,2024-01-02,1234.5
2,Zürich,10001,2024-03-25,
3,None,94105,2023-12-31,-7
"""
TABLE = (
    {"id": "integer", "city": "text", "zip": "text", "joined": "date", "amount": "float"},
    [
        (1, "Boston", "02102", date(2024, 1, 2), 1234.5),
        (2, "Zürich", "10001", date(2024, 3, 25), None),
        (3, "None", "94105", date(2023, 12, 31), -7),
    ],
)


def semicolons(text):
    return text.replace(",", ";")


def quoted(text):
    return "".join('"' + line.replace(",", '","') + '"\n' for line in text.splitlines())


SAVINGS = {
    "clean": lambda text: text,
    "gzip": lambda text: gzip.compress(text.encode()),
    "bom": lambda text: text.encode("utf-8-sig"),
    "bom, quotes": lambda text: quoted(text).encode("utf-8-sig"),
    "unicode text": lambda text: text.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "big-endian": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "doubled cr": lambda text: text.replace("\n", "\r\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "no last line end": str.rstrip,
    "blank lines": lambda text: "\n" + text.replace("\n", "\n  \n"),
    "bare delimiters": lambda text: text + "," * text.split("\n")[0].count(",") + "\n,,\n",
    "tabs": lambda text: text.replace(",", "\t"),
    "bars": lambda text: text.replace(",", "|"),
    "decimal comma": lambda text: semicolons(text).replace(".", ","),
    "quoted decimal comma": lambda text: quoted(text).replace(".", ","),
    "sep line": lambda text: "sep=;\n" + semicolons(text),
    "title": lambda text: "Report, 2024\n\n" + text,
    "padded title": lambda text: "Report;;;;\n;;;;\n" + semicolons(text),
    "comment": lambda text: "# exported on 2024-05-01\n" + text,
    "trailing delimiter": lambda text: text.replace("\n", ",\n"),
    "only on the header": lambda text: text.replace("\n", ",\n", 1),
    "only on the rows": lambda text: text.replace("\n", ",\n").replace(",\n", "\n", 1),
    "padding": lambda text: text.replace(",", " , "),
    "spaces before quotes": lambda text: quoted(text).replace(",", ", "),
}


@pytest.mark.parametrize("saving", SAVINGS)
def test_a_saving_gives_the_same_table(save, saving):
    assert read(save(SAVINGS[saving](CLEAN))) == TABLE
    assert read(save(SAVINGS[saving](PENGUINS.read_text()), "birds.csv")) == read(PENGUINS)


@pytest.mark.parametrize("mark", ["NA", "NULL", "\\N", "nan"])
def test_an_exports_one_mark_for_null_holds_in_text_too(save, mark):
    marked = re.sub(r"(?<=,)(?=,)", lambda _: mark, PENGUINS.read_text())
    assert read(save(marked)) == read(PENGUINS)


@pytest.mark.parametrize(
    ("content", "message", "options"),
    [
        (CLEAN.encode("cp1252"), "line 3: the byte 0xFC.*--encoding", {"encoding": "cp1252"}),
        (CLEAN + "Total,,,,1227.5\n", "line 5: .*total.*--skip-lines 5", {"skip_lines": [5]}),
        (CLEAN + "Source: us\n", "line 5: .*has 1 value, .*--skip-lines 5", {"skip_lines": [5]}),
        (CLEAN + CLEAN.split()[0], "line 5: the header comes again", {"skip_lines": [5]}),
        (
            CLEAN.replace("\n", "\n,,,,USD\n", 1),
            "line 2: 'USD'.*--skip-lines 2",
            {"skip_lines": [2]},
        ),
        (
            "Who,,,When,\n" + CLEAN,
            "line 1: column 2 has no name.*--header-line",
            {"header_line": 2},
        ),
        (
            CLEAN.replace("city", ""),
            "line 1: column 2 has no name.*--names",
            {"names": list(TABLE[0])},
        ),
        (CLEAN.replace("zip", "City"), "2 and 3 are both named", {"names": list(TABLE[0])}),
        (
            CLEAN.partition("\n")[2],
            "line 1: '1' looks like a value.*--header-line 0",
            {"header_line": 0, "names": list(TABLE[0])},
        ),
    ],
)
def test_a_message_names_the_option_that_settles_it(save, content, message, options):
    with pytest.raises(Id3sqlError, match=message):
        read(save(content))
    assert read(save(content), **options) == TABLE


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n \n", "is empty"),
        ("a,b\n", "has a header but no rows"),
        ("sunny,no\nrainy,no\nsunny,yes\n", "line 1: .sunny. looks like a value"),
        ('a,b\n"x\ny",1\n2,3,4\n', "line 4: '2,3,4' has 3 values, but line 1 has 2"),
        ("a,b,c\nw,x,\ny,z,1,\nv,u,\n", "line 3: .* has 4 values"),
        ('a,b\n1,2\n3,"x\n4,y\n', "line 3: a quote opens and never closes"),
        ('a\tb\n1\t"Heat" (1995)\n', "line 2: text follows a closing quote.*--no-quotes"),
        ("a,b\n1,x\0y\n", "line 2: .*NUL"),
        ("a,b;c\nd,e;f\n", "both ',' and ';'.*--delimiter"),
        (gzip.compress(PENGUINS.read_bytes(), mtime=0)[:-20], "cut short or damaged"),
        (b"PK\x03\x04" + bytes(range(256)), "Excel workbook"),
        (b"a,b\n" + b"1,x\n" * 9000 + b"2,\xe9\n", "line 9002: the byte 0xE9"),
    ],
    ids=lambda each: each[:30] if isinstance(each, str) else "bytes",
)
def test_a_broken_file_is_refused(save, content, message):
    with pytest.raises(Id3sqlError, match=message):
        read(save(content))


def test_quotes_and_spaces_can_be_kept(save):
    path = save('a\tb\n1\t"Heat" \n')
    assert read(path, quotes=False, keep_spaces=True)[1] == [(1, 1, '"Heat" ')]


def test_a_row_named_total_can_be_kept(save):
    assert read(save("firm,n\nShell,1\nTotal,2\n"), keep_lines=[3])[1][-1] == (2, "Total", 2)


def test_a_file_that_changes_between_readings_is_refused(save):
    file = TypedFile(save(CLEAN), FileOptions())
    save(CLEAN + "4,Salem,01970,2024-01-01,many\n")
    with pytest.raises(Id3sqlError, match="changed while it was read"):
        list(file.batches([str] * 5))


@pytest.mark.parametrize(
    "options",
    [
        {"encoding": "klingon"},
        {"delimiter": "ab"},
        {"decimal": "dot"},
        {"types": {"zip": "string"}},
        {"types": {"zap": "text"}},
        {"key": "id"},
        {"names": ["a"]},
        {"sep": ";"},
    ],
)
def test_a_wrong_option_is_refused(save, options):
    with pytest.raises(UsageError):
        read(save(CLEAN), **options)
