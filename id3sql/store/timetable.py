"""When a schedule is due. Moments are in UTC; only days and cron expressions follow the zone."""

import itertools
import re
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from typing import Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from id3sql.errors import UsageError, did_you_mean
from id3sql.sql.compose import Sql, case, sql

_DAY = 86_400
_UNITS = {"w": 7 * _DAY, "d": _DAY, "h": 3600, "m": 60, "s": 1}
_CRON_NAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_CRON_FIELDS = 5
_CRON_FORM = "Give minute, hour, day, month and weekday, such as '30 2 * * *', or such as @daily."
_LONGEST = 366 * _DAY
_FORESEEN = timedelta(days=30 * 365)
"""How far ahead `next_as_sql` knows a zone's changes of clock."""


@dataclass(frozen=True, slots=True)
class Timetable:
    every: int | None
    """Seconds from tick to tick. Whole days keep their time on the zone's clock."""
    cron: str | None
    zone: str
    local_start: datetime
    """One tick of `every`, on the zone's clock."""

    @classmethod
    def of(
        cls, now: datetime, *, every: str | None, at: str | None, cron: str | None, zone: str
    ) -> Self:
        """From a user's words."""
        if (every is None) == (cron is None):
            raise UsageError("Say when to run with either --every, such as 15m, or --cron.")
        seconds = None if every is None else duration(every, "--every")
        start = now.astimezone(_zone(zone)).replace(tzinfo=None, microsecond=0, fold=0)
        if at is not None:
            if seconds is None or seconds % _DAY:
                raise UsageError("--at goes with whole days, such as --every 1d --at 02:30.")
            start = datetime.combine(start, _time_of_day(at))
        if cron is not None:
            cron = _CRON_NAMES.get(cron.strip().lower(), cron)
            # A sixth field is the second in some programs and the year in others.
            if len(cron.split()) != _CRON_FIELDS:
                raise UsageError(f"Cannot use --cron {cron!r}: it needs five fields. {_CRON_FORM}")
        timetable = cls(seconds, cron, zone, start)
        timetable.next_after(now)
        return timetable

    def __str__(self) -> str:
        if self.every is None:
            return f"cron {self.cron} {self.zone}"
        unit = next(unit for unit, size in _UNITS.items() if self.every % size == 0)
        words = f"every {self.every // _UNITS[unit]}{unit}"
        if self.every % _DAY:
            return words
        return f"{words} at {self.local_start:%H:%M} {self.zone}"

    def next_after(self, moment: datetime) -> datetime:
        """A time that the clock skips comes just after the gap; one that it repeats, only once."""
        if self.every is None:
            return self._next_by_cron(moment)
        passed = int((moment - self._tick(0)).total_seconds() // self.every)
        return next(tick for tick in map(self._tick, itertools.count(passed - 1)) if tick > moment)

    def next_as_sql(self, seconds: Sql, now: datetime) -> Sql:
        """`next_after` for any moment from now on, in seconds since 1970, with no zone tables."""
        assert self.every is not None
        every, arms = self.every, []

        def on_grid(first: int) -> Sql:
            return sql("{0} + {1} - ({0} - {2}) % {1}", seconds, every, first)

        tick = self.next_after(now - timedelta(seconds=every + _DAY))
        first = last = int(tick.timestamp())
        while every % _DAY == 0 and tick < now + _FORESEEN:
            tick = self.next_after(tick)
            previous, last = last, int(tick.timestamp())
            if last - previous != every:
                arms.append((sql("{} < {}", seconds, previous), on_grid(first)))
                arms.append((sql("{} < {}", seconds, last), sql("{}", last)))
                first = last
        return case(arms, on_grid(first))

    def _tick(self, number: int) -> datetime:
        assert self.every is not None
        start = self.local_start.replace(tzinfo=ZoneInfo(self.zone))
        # Adding to a zone's time moves along its clock, and adding to UTC along real time.
        start = start.astimezone(UTC) if self.every % _DAY else start
        return (start + timedelta(seconds=number * self.every)).astimezone(UTC)

    def _next_by_cron(self, moment: datetime) -> datetime:
        from cronsim import CronSim, CronSimError

        assert self.cron is not None
        try:
            ticks = CronSim(self.cron, moment.astimezone(ZoneInfo(self.zone)))
            return next(tick for each in ticks if (tick := each.astimezone(UTC)) > moment)
        except (CronSimError, StopIteration) as error:
            raise UsageError(
                f"Cannot use --cron {self.cron!r}: {str(error).lower() or 'it never comes'}."
                f" {_CRON_FORM}"
            ) from None


def duration(text: str, option: str) -> int:
    """The seconds in such as `15m`."""
    found = re.fullmatch(r"([0-9]{1,9}) ?([smhdw])", str(text).strip())
    if not found or not 0 < (seconds := int(found[1]) * _UNITS[found[2]]) <= _LONGEST:
        raise UsageError(
            f"{option} takes a whole number and a unit, from 1s to 366d,"
            f" such as 10s, 15m, 6h, 1d or 1w, not {text!r}."
        )
    return seconds


def _zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        hint = did_you_mean(name, available_timezones(), "Give one such as Europe/Berlin or UTC.")
        raise UsageError(f"There is no time zone {name!r}. {hint}") from None


def _time_of_day(text: str) -> time:
    try:
        return datetime.strptime(text, "%H:%M").time()
    except ValueError:
        raise UsageError(f"--at takes a time such as 02:30 or 17:00, not {text!r}.") from None
