"""Where a reading would be a guess, the import says so, or refuses and names the option."""

import math

import pytest

import id3sql

SINGLE_QUOTES = "'40-49','3','no'\n'50-59','1','yes'\n'60-69','2','no'\n"


def imported(save, text, url=None, **options):
    path = save(text)
    url = url or f"sqlite:///{path}.db"
    result = id3sql.import_file(path, url, "t", **options)
    return result, [tuple(row.values()) for row in id3sql.Table(url, "t").rows()]


@pytest.mark.parametrize(
    ("text", "words", "options", "first_row"),
    [
        (
            " 1  1  3\n22  1  2 \n",
            "--delimiter ' '",
            {"delimiter": "space", "header_line": 0},
            (1, 1, 1, 3),
        ),
        ("a^b\n1^x\n", "--delimiter '\\^'", {"delimiter": "^"}, (1, 1, "x")),
        ("full name\nAda King\n", "--delimiter comma", {"delimiter": "comma"}, (1, "Ada King")),
        (
            "# survey, wave 3\ncolor,y\nred,a\n",
            "--header-line 2",
            {"header_line": 2},
            (1, "red", "a"),
        ),
        ("//x,y\nred,a\n", "or 1 if this is it", {"header_line": 1}, (1, "red", "a")),
        (
            SINGLE_QUOTES,
            "--quote-mark single",
            {"quote_mark": "single", "header_line": 0},
            (1, "40-49", 3, "no"),
        ),
        (
            "n,y\n1,'a'\n2,?\n3,'b'\n",
            "--quote-mark double",
            {"quote_mark": "double"},
            (1, 1, "'a'"),
        ),
    ],
)
def test_a_refusal_names_the_option_that_reads_the_file(save, text, words, options, first_row):
    with pytest.raises(id3sql.Id3sqlError, match=words):
        imported(save, text)
    assert imported(save, text, **options)[1][0] == first_row


@pytest.mark.parametrize(
    ("cells", "note"),
    [
        (["1.1", "1.10", "1.2"], "'1.1' and '1.10' are one value; --type x=text keeps them apart"),
        ([*map(str, range(500)), "7.0"], "'7' and '7.0' are one value"),
        (["2024-03-25", "25 Mar 2024"], "'2024-03-25' and '25 Mar 2024' are one value"),
        (["12E3", "7E2"], "12E3 read as a number; --type x=text keeps it"),
        (["1.5", "2.50", "1e-3"], ""),
    ],
)
def test_cells_never_merge_or_change_without_a_note(save, cells, note):
    result, _ = imported(save, "x,y\n" + "".join(f"{cell},a\n" for cell in cells))
    notes = "".join(result.columns[1].notes)
    assert note in notes and bool(note) == bool(notes)


@pytest.mark.parametrize("header", [",a", '"","a"'])
def test_an_index_with_no_name_is_the_key(save, header):
    result, rows = imported(save, f"{header}\n0,x\n5,z\n")
    assert (result.key, rows) == (("id",), [(0, "x"), (5, "z")])


@pytest.mark.parametrize("start", ["", "% a comment\r\n\r\n"])
def test_arff_is_named(save, start):
    with pytest.raises(id3sql.Id3sqlError, match="but ARFF"):
        imported(save, f"{start}@RELATION toy\n@attribute sky {{sun,rain}}\n@data\nsun\n")


@pytest.mark.engines("sqlite", "mysql", "mariadb", "postgresql")
def test_infinity_is_a_number_where_the_engine_holds_one(save, db):
    text = "ratio,y\n-Infinity,a\n1,a\ninf,b\n"
    if db.engine.dialect.name in ("mysql", "mariadb"):
        with pytest.raises(id3sql.Id3sqlError, match="--missing=-Infinity"):
            imported(save, text, db.url)
    else:
        assert [row[1] for row in imported(save, text, db.url)[1]] == [-math.inf, 1, math.inf]
