"""Reading a file with no database."""

from importlib.resources import files
from pathlib import Path

from id3sql.files import FileOptions, TypedFile

PENGUINS = Path(str(files("id3sql.data") / "penguins.csv"))


def read(path, **options):
    """The kind of each column by name, and the rows."""
    file = TypedFile(path, FileOptions.of(options))
    batches = file.batches([lambda value: value] * len(file.columns))
    rows = [row for columns in batches for row in zip(*columns, strict=True)]
    return {column.name: column.kind for column in file.columns}, rows
