"""Steps of a revision that do no harm when they run twice."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.mysql import LONGTEXT
from sqlalchemy.schema import SchemaItem

Name = sa.String(128)
LongText = sa.Text().with_variant(LONGTEXT(), "mysql", "mariadb")
Moment = sa.DateTime()


def create_table(name: str, *items: SchemaItem) -> None:
    """Give indexes as constraints among the items, so that they come with the table."""
    op.create_table(
        name,
        *items,
        if_not_exists=True,
        mysql_engine="InnoDB",
        mysql_charset="utf8mb4",
        mysql_collate="utf8mb4_bin",
        mariadb_engine="InnoDB",
        mariadb_charset="utf8mb4",
        mariadb_collate="utf8mb4_bin",
    )


def create_view(name: str, query: str) -> None:
    """MySQL has no IF NOT EXISTS for views, and OR REPLACE would need the DROP grant."""
    if op.get_context().as_sql or not sa.inspect(op.get_bind()).has_table(name):
        op.execute(f"CREATE VIEW {name} AS {query}")
