"""From a file to a table."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from id3sql.arguments import checked
from id3sql.engines.database import Connectable, Database
from id3sql.errors import UsageError
from id3sql.files import FileOptions, TypedFile
from id3sql.files.target import ImportTarget
from id3sql.files.typed_file import name_of
from id3sql.report.importing import Import
from id3sql.report.progress import reporting

if TYPE_CHECKING:
    from id3sql.counting.growth import Progress


@checked
def import_file(
    path: str | PathLike[str],
    db: "Connectable | None",
    table: str | None = None,
    *,
    replace: bool = False,
    dry_run: bool = False,
    progress: "Progress | None" = None,
    **options: Any,
) -> Import:
    """Load a CSV or TSV file, gzipped or not, into a new table with types and a key.

    The table is named after the file by default, and appears whole or not at all. `options` are
    the fields of `FileOptions`. A dry run writes nothing, and `db` may then be None.
    """
    if db is None and not dry_run:
        raise UsageError("Name the database to import into, or make it a dry run.")
    if not isinstance(path, str | PathLike):
        raise UsageError(
            f"import_file takes a file's path, not {type(path).__name__}. A frame goes into a"
            " database by its own library, as with to_sql."
        )
    path, file_options = Path(path), FileOptions.of(options)
    name = name_of(path) if table is None else table
    target = None if db is None else ImportTarget(Database.of(db), name, replace=replace)
    with reporting(progress) as report:
        report("Choosing types", None)
        file = TypedFile(path, file_options)
        if target is not None:
            target.loader.check_holds(file.columns)
        if target is None or dry_run:
            file.check_values()
        else:
            target.load(file, lambda sent: report("Loading rows", sent / file.rows))
    sheet = file.sheet
    return Import(
        file=path.name,
        table=name,
        rows=file.rows,
        columns=tuple(file.columns),
        key=file.key,
        replaced=target is not None and target.exists,
        dry_run=dry_run,
        encoding=sheet.file.encoding,
        delimiter=sheet.delimiter,
        header_line=sheet.header_line,
        titles={line: sheet.delimiter.join(filter(None, row)) for line, row in sheet.titles},
    )
