"""Finding versions, the pointer to the live one, and the lock on a model."""

import shlex
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import ColumnElement, delete, func, insert, select, update

from id3sql.display import Displayed
from id3sql.engines.session import Session
from id3sql.errors import Id3sqlError, did_you_mean
from id3sql.sql.compose import Sql, sql
from id3sql.sql.dialect import Dialect
from id3sql.store.names import Reference, name_problem
from id3sql.store.tables import (
    details,
    models,
    nodes,
    promotions,
    segment_figures,
    utc_now,
    versions,
)


@dataclass(frozen=True, slots=True)
class Version:
    """One stored tree of a model."""

    model: str
    number: int
    is_live: bool
    created_at: datetime
    target: str
    source: str | None
    """The table or SELECT that it was trained on; None for an import or a frame."""
    where: str | None
    rows: int
    leaves: int
    depth: int

    def __str__(self) -> str:
        """The reference to this very version, such as `churn@3`."""
        return f"{self.model}@{self.number}"

    @property
    def quoted(self) -> str:
        """The reference as it is typed in a shell."""
        return shlex.quote(str(self))

    def to_dict(self) -> dict[str, Any]:
        fields = asdict(self) | {"created_at": self.created_at.isoformat()}
        renamed = {"number": "version", "is_live": "live"}
        return {renamed.get(name, name): value for name, value in fields.items()}


@dataclass(frozen=True, slots=True)
class Model:
    """A name and its versions, oldest first. One of them is live."""

    name: str
    versions: tuple[Version, ...]

    @property
    def live(self) -> Version:
        return next(version for version in self.versions if version.is_live)

    @property
    def latest(self) -> Version:
        return self.versions[-1]

    def to_dict(self) -> dict[str, Any]:
        return {
            "model": self.name,
            "live_version": self.live.number,
            "latest_version": self.latest.number,
            "versions": [version.to_dict() for version in self.versions],
        }


class Models(Displayed, list[Model]):
    """By name."""


def all_versions(session: Session) -> list[Version]:
    return _versions(session)


def versions_of(session: Session, model: str) -> list[Version]:
    """Oldest first. A model that has none is an error."""
    if not name_problem(model) and (found := _versions(session, versions.c.model == model)):
        return found
    names = sorted(row[0] for row in session.rows(select(versions.c.model).distinct()))
    raise no_such_model(session, model, names)


def no_such_model(session: Session, model: str, names: list[str]) -> Id3sqlError:
    mend = did_you_mean(model, names) if names else "Train one, or check --db and --store."
    return Id3sqlError(f"There is no model {model!r} in {session.connector.address}. {mend}")


def find_version(session: Session, reference: Reference) -> Version:
    found = versions_of(session, reference.model)
    if reference.version == "latest":
        return found[-1]
    for version in found:
        if version.is_live if reference.version is None else version.number == reference.version:
            return version
    wanted = "live version" if reference.version is None else f"version {reference.version}"
    numbers = ", ".join(str(version.number) for version in found[-12:])
    raise Id3sqlError(
        f"The model {reference.model!r} has no {wanted}."
        f" It has {'..., ' * (len(found) > 12)}{numbers}."
    )


def live_version_sql(dialect: Dialect, model: str, schema: tuple[str, ...] = ()) -> Sql:
    """An expression for the live version's number, for SQL that runs with no Python."""
    table = dialect.quote(*schema, models.name)
    return sql("(SELECT live_version FROM {} WHERE name = {})", table, dialect.text(model))


def claim_number(session: Session, model: str) -> int:
    """The next version's number. The model's row stays locked until the transaction ends."""
    named = models.c.name == model
    if not session.run(update(models).where(named).values(last_version=models.c.last_version + 1)):
        session.run(insert(models).values(name=model, last_version=1))
    number, live = session.rows(select(models.c.last_version, models.c.live_version).where(named))[
        0
    ]
    if live is None:
        push_live(session, model, number)
    return int(number)


def hold_model(session: Session, model: str) -> None:
    """Make saves of this model wait until the transaction ends."""
    session.rows(select(models.c.name).where(models.c.name == model).with_for_update())


def push_live(session: Session, model: str, number: int) -> None:
    """Make a version live, above those that were."""
    _point_at(session, model, number)
    top = session.value(select(func.max(promotions.c.step)).where(promotions.c.model == model))
    step = {"model": model, "step": (top or 0) + 1, "version": number, "promoted_at": utc_now()}
    session.run(insert(promotions).values(step))


def live_before(session: Session, live: Version) -> int | None:
    """The number of the version that a rollback would return to."""
    earlier = select(promotions.c.version).where(
        promotions.c.model == live.model, promotions.c.version != live.number
    )
    number: int | None = session.value(earlier.order_by(promotions.c.step.desc()).limit(1))
    return number


def return_to(session: Session, model: str, number: int) -> None:
    """Make a version live again, and forget the promotions since it last was."""
    _point_at(session, model, number)
    of_model = promotions.c.model == model
    step = select(func.max(promotions.c.step)).where(of_model, promotions.c.version == number)
    session.run(delete(promotions).where(of_model, promotions.c.step > session.value(step)))


def remove_version(session: Session, version: Version) -> None:
    if version.is_live:
        _point_at(session, version.model, None)
    for table in (versions, nodes, segment_figures, details, promotions):
        its_rows = (table.c.model == version.model, table.c.version == version.number)
        session.run(delete(table).where(*its_rows))


def _point_at(session: Session, model: str, number: int | None) -> None:
    session.run(update(models).where(models.c.name == model).values(live_version=number))


def _versions(session: Session, *conditions: ColumnElement[bool]) -> list[Version]:
    joined = select(versions, models.c.live_version).join(models, models.c.name == versions.c.model)
    found = [
        Version(
            model=row.model,
            number=row.version,
            is_live=row.version == row.live_version,
            created_at=row.created_at.replace(tzinfo=UTC),
            target=row.target,
            source=row.source,
            where=row.source_filter,
            rows=row.row_count,
            leaves=row.leaf_count,
            depth=row.depth,
        )
        for row in session.rows(joined.where(*conditions))
    ]
    return sorted(found, key=lambda version: (version.model, version.number))


def model_lock(session: Session, model: str) -> AbstractContextManager[None]:
    """Keep out other promotions, rollbacks and deletes. Saving, reading and scoring go on."""
    if name_problem(model):
        versions_of(session, model)  # says that there is no such model
    return session.locked(f"model {model}", f"changing {model!r}")
