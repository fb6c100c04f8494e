"""Which model and source each scores table belongs to."""

from dataclasses import asdict, dataclass

from sqlalchemy import Executable, delete, insert, select

from id3sql.engines.session import Session
from id3sql.store.tables import owners


@dataclass(frozen=True, slots=True)
class Owner:
    destination: str
    scores_table: str
    mark: str
    """The one in the table's comment, which tells it from another that took its name."""
    model: str
    source: str | None
    """None where revision 0003 could not tell, until the table's next run."""


def find_owner(session: Session, destination: str) -> Owner | None:
    found = session.rows(select(owners).where(owners.c.destination == destination))
    return Owner(*found[0]) if found else None


def saving_owner(owner: Owner) -> list[Executable]:
    """Statements for one transaction."""
    its_row = owners.c.destination == owner.destination
    return [delete(owners).where(its_row), insert(owners).values(asdict(owner))]
