"""Whether a schedule is doing its job."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from id3sql.store.runs import ScoringRun
from id3sql.store.schedules import Runner, Schedule

_LEAST_GRACE = timedelta(seconds=10)
_MOST_GRACE = timedelta(hours=1)


@dataclass(frozen=True, slots=True)
class Health:
    schedule: Schedule
    last_run: ScoringRun | None
    problems: tuple[str, ...]
    """Each with its mend; empty if all is well."""
    warnings: tuple[str, ...] = ()
    """Worth a look, though the schedule does its job."""

    @property
    def ok(self) -> bool:
        return not self.problems

    def to_dict(self) -> dict[str, Any]:
        return {
            "name": self.schedule.name,
            "ok": self.ok,
            "paused": self.schedule.paused,
            "problems": list(self.problems),
            "warnings": list(self.warnings),
            "last_run": self.last_run and self.last_run.to_dict(),
        }


def lateness(
    schedule: Schedule,
    now: datetime,
    last: ScoringRun | None,
    under_way: ScoringRun | None,
    grace: timedelta | None,
) -> str | None:
    """What to say of a schedule that is overdue.

    By default a tick may be one period late, from 10 seconds to an hour, and a run may take an
    hour. Twice the time of the last run comes on top.
    """
    due, usual = schedule.due_at, 2 * last.took if last else timedelta()
    if under_way is not None:
        if now <= under_way.started_at + (grace or _MOST_GRACE + usual):
            return None
        return f"overdue: a run has been under way for {now - under_way.started_at}."
    period = schedule.timetable.next_after(due) - due
    if now <= due + (grace or min(max(period, _LEAST_GRACE), _MOST_GRACE) + usual):
        return None
    mend = "Check that `id3sql worker` is running."
    if schedule.runner is Runner.EVENT:
        mend = f"See the server's error log, and run `{schedule.resume_command}`."
    return f"overdue by {now - due}. {mend}"
