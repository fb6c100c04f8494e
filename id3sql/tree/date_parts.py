"""The parts of a date or time that come round again, and so hold for future rows."""

from datetime import datetime
from enum import StrEnum

from id3sql.tree.values import Kind

_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")


class DatePart(StrEnum):
    """Weekdays count from 1 on Monday, months from 1 and hours from 0."""

    WEEKDAY = "weekday"
    MONTH = "month"
    HOUR = "hour"

    @classmethod
    def all_of(cls, kind: Kind | None) -> list["DatePart"]:
        return {Kind.DATE: [cls.WEEKDAY, cls.MONTH], Kind.DATETIME: [*cls], None: []}.get(kind, [])

    @property
    def names(self) -> tuple[str, ...]:
        """Of its values, where it is split into sets of them and not into ranges."""
        return {DatePart.WEEKDAY: _WEEKDAYS, DatePart.MONTH: _MONTHS}.get(self, ())

    def of(self, moment: datetime) -> int:
        if self is DatePart.WEEKDAY:
            return moment.isoweekday()
        return moment.month if self is DatePart.MONTH else moment.hour
