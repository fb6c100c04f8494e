"""A delimited text file as typed rows; no SQL."""

from id3sql.files.columns import FileColumn
from id3sql.files.options import FileOptions
from id3sql.files.typed_file import TypedFile

__all__ = ["FileColumn", "FileOptions", "TypedFile"]
