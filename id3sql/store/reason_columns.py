"""How many of a scores table's `reason_` columns are id3sql's, and not the user's own."""

from sqlalchemy import delete, insert, select

from id3sql.engines.session import Session
from id3sql.store.tables import schedule_options

NAME = "reason_columns"


def own_reason_columns(session: Session, destination: str) -> int:
    options = schedule_options.c
    query = select(options.content).where(options.destination == destination, options.name == NAME)
    return int(session.value(query) or 0)


def save_reason_columns(session: Session, destination: str, count: int) -> None:
    options = schedule_options.c
    with session.transaction():
        its_row = options.destination == destination, options.name == NAME
        session.run(delete(schedule_options).where(*its_row))
        row = {"destination": destination, "name": NAME, "content": str(count)}
        session.run(insert(schedule_options).values(row))
