"""Keeping times that have a zone apart from those that have none."""

from id3sql.errors import UsageError
from id3sql.tree.provenance import Training

_ADD = (
    "dt.tz_localize(ZONE), or Polars' dt.replace_time_zone(ZONE). From read_sql that is the"
    " session's zone, and from table.rows() it is UTC"
)
_DROP = (
    "dt.tz_convert(ZONE).dt.tz_localize(None), or Polars'"
    " dt.convert_time_zone(ZONE).dt.replace_time_zone(None), for the zone of the other times"
)


def check_zone(training: Training, name: str, *, has_zone: bool, in_frame: bool) -> None:
    """Refuse a column whose times may be hours off those of training.

    read_sql gives a MySQL TIMESTAMP by the session's clock, and does not say which. Between two
    tables there is no check, as SQLite has no type with a zone.
    """
    had_zone = training.has_zone.get(name, has_zone)
    if had_zone == has_zone or not (in_frame or training.from_frame):
        return
    then, now = ("a", "none") if had_zone else ("no", "one")
    mend = _ADD if had_zone == in_frame else _DROP
    raise UsageError(
        f"Column {name!r} had {then} time zone in training, but has {now} in the"
        f" {'frame' if in_frame else 'table'}, so its times could be hours off."
        f" {'Change the frame' if in_frame else 'Train again on a frame changed'} with {mend}."
    )
