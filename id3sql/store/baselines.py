"""What runs are compared with, kept as plain data."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import delete, insert, select

from id3sql.engines.session import Session
from id3sql.store.tables import baselines, utc_now
from id3sql.store.versions import Version


@dataclass(frozen=True, slots=True)
class StoredBaseline:
    version: int
    set_at: datetime
    accepted: bool
    """Whether a user set it, by overriding the checks."""
    summary: Mapping[str, Any]


def baselines_in(session: Session, scope: str) -> list[StoredBaseline]:
    """Oldest first. A scope is one scores table, source, filter and model."""
    order = baselines.c.set_at, baselines.c.version
    return [
        StoredBaseline(
            row.version, row.set_at.replace(tzinfo=UTC), bool(row.accepted), json.loads(row.tally)
        )
        for row in session.rows(
            select(baselines).where(baselines.c.scope == scope).order_by(*order)
        )
    ]


def save_baseline(
    session: Session, scope: str, version: Version, summary: Mapping[str, Any], *, accepted: bool
) -> None:
    """An accepted one replaces those of all versions, which describe the rows as they were."""
    row = {
        "scope": scope,
        "version": version.number,
        "model": version.model,
        "set_at": utc_now(),
        "accepted": int(accepted),
        "tally": json.dumps(summary),
    }

    def write() -> None:
        if accepted:
            session.run(delete(baselines).where(baselines.c.scope == scope))
        if all(each.version != version.number for each in baselines_in(session, scope)):
            session.run(insert(baselines).values(row))

    session.atomically(write)
