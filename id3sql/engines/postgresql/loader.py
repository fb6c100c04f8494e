"""Importing into PostgreSQL."""

from collections.abc import Iterable

from id3sql.engines.loader import Loader, NewTable, RowBatch, stage_name
from id3sql.sql.compose import sql


class PostgreSQLLoader(Loader):
    def load(self, table: NewTable, batches: Iterable[RowBatch]) -> None:
        """Under another name at first, so that the old table's readers wait only at the end."""
        quote, name = self.dialect.quote, self.dialect.quote(*table.name)
        with self.open_session() as session, session.transaction():
            schema = table.name[:-1]
            if table.replaces:
                place = sql(
                    "SELECT nspname FROM pg_namespace JOIN pg_class"
                    " ON relnamespace = pg_namespace.oid WHERE pg_class.oid = {}::regclass",
                    self.dialect.text(name),
                )
                schema = (session.value(place),)
            stage = quote(*schema, stage_name(table.name))
            session.run(sql("CREATE TABLE {} ({})", stage, self._columns(table)))
            self._insert(session, stage, batches)
            if table.replaces:
                session.run(sql("DROP TABLE {}", name))
            session.run(sql("ALTER TABLE {} RENAME TO {}", stage, quote(table.name[-1])))
            session.run(sql("ALTER TABLE {} ADD {}", name, self._key(table)))
