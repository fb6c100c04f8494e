import random
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from id3sql import UsageError
from id3sql.sql.compose import Sql
from id3sql.store.timetable import Timetable

NOW = datetime(2027, 1, 1, 12, tzinfo=UTC)
ZONES = ["UTC", "Europe/Berlin", "America/New_York", "Australia/Lord_Howe", "America/Santiago"]
NIGHTLY = [{"every": "1d", "at": "02:30"}, {"cron": "30 2 * * *"}]


def timetable(every=None, at=None, cron=None, zone="Europe/Berlin"):
    return Timetable.of(NOW, every=every, at=at, cron=cron, zone=zone)


def ticks(table, start, days):
    found, moment = [], datetime(*start, tzinfo=UTC)
    end = moment + timedelta(days=days)
    while (moment := table.next_after(moment)) < end:
        found.append(moment)
    return found


def on_the_clock(moments):
    return [f"{each.astimezone(ZoneInfo('Europe/Berlin')):%d %H:%M}" for each in moments]


@pytest.mark.parametrize("when", NIGHTLY)
def test_a_time_that_the_clock_skips_still_runs_once(when):
    before, skipped, after = on_the_clock(ticks(timetable(**when), (2027, 3, 27), 2.5))
    assert (before, after) == ("27 02:30", "29 02:30")
    assert skipped in ("28 03:00", "28 03:30")


@pytest.mark.parametrize("when", NIGHTLY)
def test_a_time_that_the_clock_repeats_runs_once(when):
    table = timetable(**when)
    assert on_the_clock(ticks(table, (2027, 10, 30), 2.5)) == ["30 02:30", "31 02:30", "01 02:30"]
    second_quarter_past_two = datetime(2027, 10, 31, 1, 15, tzinfo=UTC)
    assert on_the_clock([table.next_after(second_quarter_past_two)]) == ["01 02:30"]


@pytest.mark.parametrize("when", [{"every": "1h"}, {"cron": "0 * * * *"}])
@pytest.mark.parametrize("day", [(2027, 3, 27, 12), (2027, 10, 30, 12)])
def test_short_periods_keep_real_time(when, day):
    found = ticks(timetable(**when), day, 1)
    assert found == [datetime(*day, tzinfo=UTC) + timedelta(hours=n) for n in range(1, 24)]


@pytest.mark.engines("mysql", "mariadb")
@settings(max_examples=8)
@given(
    zone=st.sampled_from(ZONES),
    when=st.sampled_from([("1d", "02:30"), ("1d", "00:00"), ("1w", "02:15"), ("7h", None)]),
)
def test_sql_gives_the_same_next_tick_with_no_zone_tables(db, zone, when):
    chance = random.Random(0)
    table = timetable(*when, zone=zone)
    hours = [*range(0, 366 * 24, 11), *(chance.randrange(29 * 365 * 24) for _ in range(100))]
    moments = [NOW + timedelta(hours=hour, minutes=chance.choice([0, 15, 30])) for hour in hours]
    db.create("clock", {"t": "BIGINT"}, [(int(each.timestamp()),) for each in moments])
    found = dict(db.rows(f"SELECT t, {table.next_as_sql(Sql('t'), NOW)} FROM clock"))
    assert found == {m.timestamp(): table.next_after(m).timestamp() for m in moments}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "either --every"),
        ({"every": "1d", "cron": "* * * * *"}, "either --every"),
        ({"every": "0s"}, "from 1s to 366d"),
        ({"every": "daily"}, "such as 10s"),
        ({"every": "400d"}, "366d"),
        ({"every": "1h", "at": "02:30"}, "whole days"),
        ({"every": "1d", "at": "25:00"}, "--at takes"),
        ({"cron": "61 * * * *"}, "bad minute"),
        ({"cron": "0 0 30 2 *"}, "Cannot use --cron"),
        ({"every": "1d", "zone": "Europe/Berln"}, "Did you mean 'Europe/Berlin'"),
        ({"every": "1d", "zone": "../x"}, "no time zone"),
    ],
)
def test_bad_words_are_explained(options, words):
    with pytest.raises(UsageError, match=words):
        timetable(**options)


@pytest.mark.parametrize(
    ("name", "fields"),
    [("@daily", "0 0 * * *"), ("@Hourly", "0 * * * *"), ("@weekly", "0 0 * * 0")],
)
def test_cron_takes_the_usual_names(name, fields):
    now = datetime(2026, 3, 4, 5, 6, tzinfo=UTC)
    named, plain = (
        Timetable.of(now, every=None, at=None, cron=c, zone="UTC") for c in (name, fields)
    )
    assert named.next_after(now) == plain.next_after(now)


@pytest.mark.parametrize("cron", ["30 2 * * * *", "30 2 * *", "@reboot"])
def test_cron_takes_five_fields_only(cron):
    with pytest.raises(UsageError, match="five fields"):
        Timetable.of(datetime.now(UTC), every=None, at=None, cron=cron, zone="UTC")
