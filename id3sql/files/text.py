"""From a path to numbered records of text."""

import codecs
import csv
import gzip
import io
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import accumulate, chain, islice
from pathlib import Path

from id3sql.errors import Id3sqlError
from id3sql.files.options import FileOptions
from id3sql.tree.words import shortened

Record = tuple[int, list[str]]
"""The line on which a row starts, and its cells."""
Chunk = tuple[Sequence[int], list[list[str]]]
"""The lines of some rows, and those rows."""

_BYTES_PER_CHUNK = 16_000
_ROWS_PER_CHUNK = 200  # more at once would keep the garbage collector busy
_LINE_END = re.compile(r"\r\n?|\n")
_LONGEST_CELL = 4_000_000
_SHOWN_LETTERS = 60
_OTHER_FORMATS = {
    b"PK\x03\x04": "an Excel workbook or a zip archive. Save the sheet as CSV UTF-8, or unzip it",
    b"\xd0\xcf\x11\xe0": "an Excel workbook. Save the sheet as CSV UTF-8",
    b"PAR1\x15": "a Parquet file. Export it as CSV",
    b"SQLite format 3\0": "a SQLite database. Name it in --db, and train on its tables as they are",
    b"\xfd7zXZ": "compressed with xz. Unpack it first",
    b"[(]\xb5\x2f\xfd": "compressed with zstd. Unpack it first",
    b"BZh91AY": "compressed with bzip2. Unpack it first",
    rb'\{["\n]|\[[{\n]': "JSON. Export it as CSV",
    rb"(?i)(?:%.*\n|\s)*@relation\s": "ARFF. Save it as CSV in Weka",
}


def shown(cell: str) -> str:
    """A cell as a message quotes it."""
    return repr(shortened(cell, _SHOWN_LETTERS))


class TextFile:
    """A file that can be read from its start again and again."""

    def __init__(self, path: Path, options: FileOptions) -> None:
        if not path.exists():
            raise Id3sqlError(f"There is no file {path}. Check the path.")
        if not path.is_file():
            raise Id3sqlError(
                f"{path} is a folder or a pipe. Give a file: it is read once for the types,"
                " and again for the rows."
            )
        self.path = path
        self.options = options
        self._stamp = self._current_stamp()
        self.is_gzip = False
        self.is_gzip = self._start().startswith(b"\x1f\x8b")
        start = self._start()
        for signature, what in _OTHER_FORMATS.items():
            if re.match(signature, start):
                raise Id3sqlError(f"{path.name} is not CSV or TSV, but {what}.")
        is_utf16 = start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        self.encoding = options.encoding or ("utf-16" if is_utf16 else "utf-8")
        csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))

    def error(self, line: int, problem: str) -> Id3sqlError:
        return Id3sqlError(f"{self.path.name}, line {line}: {problem}")

    def check_unchanged(self) -> None:
        if self._current_stamp() != self._stamp:
            raise Id3sqlError(f"{self.path.name} changed while it was read. Import it again.")

    def records(self, delimiter: str) -> Iterator[Record]:
        """For a first look, which bad quotes must not stop: the delimiter may be a wrong one."""
        for lines, rows in self.chunks(delimiter, strict=False):
            yield from zip(lines, rows, strict=True)

    def chunks(self, delimiter: str, *, strict: bool = True) -> Iterator[Chunk]:
        with self._bytes() as stream, io.TextIOWrapper(stream, self.encoding, newline="") as text:
            reader = csv.reader(
                chain(_first_line(text), text),
                delimiter=delimiter,
                quotechar="'" if self.options.quote_mark == "single" else '"',
                quoting=csv.QUOTE_MINIMAL if self.options.quotes else csv.QUOTE_NONE,
                skipinitialspace=not self.options.keep_spaces,
                strict=strict,
            )
            size = 1
            while True:
                first, offset = reader.line_num + 1, stream.tell()
                rows: list[list[str]] = []
                try:
                    rows.extend(islice(reader, size))
                except csv.Error as error:
                    if strict:
                        raise self._bad_quotes(_starts(first, rows)[-1], error) from None
                    return
                except UnicodeError as error:
                    raise self._bad_bytes(reader.line_num, error) from None
                if not rows:
                    return
                lines: Sequence[int] = range(first, reader.line_num + 1)
                yield lines if len(lines) == len(rows) else _starts(first, rows)[:-1], rows
                fitting = size * _BYTES_PER_CHUNK // (stream.tell() - offset + 1)
                size = max(1, min(2 * size, fitting, _ROWS_PER_CHUNK))

    def _bad_quotes(self, line: int, error: csv.Error) -> Id3sqlError:
        problem = "text follows a closing quote"
        if "end of data" in str(error):
            problem = "a quote opens and never closes"
        elif "limit" in str(error):
            problem = f"a quote never closes, or a value has over {_LONGEST_CELL:,} characters"
        return self.error(
            line,
            f'{problem}. Write a quote inside a quoted value as "", or give --no-quotes if quotes'
            " are plain text in this file.",
        )

    def _bad_bytes(self, lines_read: int, error: UnicodeError) -> Id3sqlError:
        line, what = lines_read + 1, "the text"
        if isinstance(error, UnicodeDecodeError):
            line = lines_read + len((error.object[: error.start] + b".").splitlines())
            what = f"the byte 0x{error.object[error.start]:02X}"
        return self.error(
            line,
            f"{what} is not valid in {self.encoding}. Name the file's encoding, such as"
            " --encoding cp1252 for Excel on Western Windows (cp1250 Central European, cp1251"
            " Cyrillic, cp932 Japanese, gbk Chinese, cp949 Korean), or utf-16-le.",
        )

    @contextmanager
    def _bytes(self) -> Iterator[io.BufferedReader | gzip.GzipFile]:
        try:
            with ExitStack() as stack:
                raw = stack.enter_context(self.path.open("rb"))
                yield stack.enter_context(gzip.GzipFile(fileobj=raw)) if self.is_gzip else raw
        except (EOFError, gzip.BadGzipFile, zlib.error):
            raise Id3sqlError(
                f"{self.path.name} is a gzip file that is cut short or damaged. Get it again."
            ) from None
        except OSError as error:
            raise Id3sqlError(f"Cannot read {self.path}: {error.strerror or error}.") from None

    def _start(self) -> bytes:
        with self._bytes() as stream:
            return stream.read(2**16)

    def _current_stamp(self) -> tuple[int, ...]:
        status = self.path.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns


def _first_line(text: io.TextIOBase) -> Iterator[str]:
    """An encoding such as utf-8 leaves the byte-order mark in the text."""
    yield text.readline().removeprefix("\ufeff")


def _starts(first: int, rows: Iterable[list[str]]) -> list[int]:
    """The line on which each row starts, and then the line after them."""
    heights = (1 + len(_LINE_END.findall(",".join(row))) for row in rows)
    return list(accumulate(heights, initial=first))
