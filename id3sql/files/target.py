"""A file's rows as a new table."""

from collections.abc import Callable, Iterator

from id3sql.engines.database import Database
from id3sql.engines.loader import NewTable, RowBatch
from id3sql.engines.session import Session
from id3sql.errors import Id3sqlError, RefusedError, UsageError
from id3sql.files import TypedFile
from id3sql.sql.schema import TableName
from id3sql.table.marks import scores_mark
from id3sql.table.source import find_table, is_query, is_view


class ImportTarget:
    """The table to fill. Making one checks that it may be, before any row is read."""

    def __init__(self, database: Database, name: str, *, replace: bool) -> None:
        if name.lower().rpartition(".")[2].startswith("id3sql_"):
            raise UsageError("Names that start with id3sql_ are taken. Give another --table.")
        if not name.strip() or "\0" in name or is_query(name):
            raise UsageError(f"{name!r} cannot be a table's name. Give another --table.")
        if (loader := database.backend.loader) is None:
            engine = database.connector.name
            raise Id3sqlError(f"id3sql cannot import a file into {engine}. Use the engine's tools.")
        self.loader = loader(database.connector, database.session)
        self._name: TableName = (name,)
        self.exists = False
        if not database.connector.exists():
            return
        with database.session() as session:
            self._name, found = find_table(session, name)
            self.exists = found is not None
            if self.exists and not replace:
                raise RefusedError(
                    f"There is already a table {name!r} in {database.address}."
                    " Give --replace to replace it, or another --table."
                )
            if self.exists:
                self._check_replaceable(session, name)

    def load(self, file: TypedFile, on_rows: Callable[[int], None]) -> None:
        """`on_rows` is told how many rows have been sent."""

        def batches() -> Iterator[RowBatch]:
            sent = 0
            for batch in file.batches([self.loader.encoder(each.kind) for each in file.columns]):
                yield batch
                sent += len(batch[0])
                on_rows(sent)

        self.loader.load(NewTable(self._name, file.columns, file.key, self.exists), batches())

    def _check_replaceable(self, session: Session, name: str) -> None:
        if is_view(session, self._name):
            raise RefusedError(
                f"{name!r} is a view, which is never replaced. Give another --table."
            )
        if scores_mark(session, self._name) is not None:
            raise RefusedError(
                f"{name!r} holds scores that id3sql publishes, so a file never replaces it."
                " Give another --table, or remove any schedule that fills it and drop it first."
            )
        if dependants := self.loader.dependants(session, self._name):
            raise RefusedError(
                f"{dependants[0]!r} has a foreign key to {name!r}, which replacing would break."
                " Drop that key, or give another --table."
            )
