"""Conditions in their shortest words."""

from datetime import date

import pytest

from id3sql.tree import Condition, DatePart, Feature, Kind
from id3sql.tree.words import condition_words

DAYS = ("Friday", "Monday", "Saturday", "Sunday", "Thursday", "Tuesday", "Wednesday")
WORKDAYS = tuple(day for day in DAYS if day[0] != "S")
DOW = Feature("dow", Kind.TEXT, DAYS, counts=(0, *[9] * 7, 0))
POOLED = Feature("dow", Kind.TEXT, DAYS, counts=(0, *[9] * 7, 3))


@pytest.mark.parametrize(
    ("feature", "condition", "words"),
    [
        (Feature("n", Kind.INTEGER), {"at_least": 1, "below": 2}, "n = 1"),
        (Feature("n", Kind.INTEGER), {"at_least": 1, "below": 3}, "1 <= n < 3"),
        (Feature("n", Kind.FLOAT), {"at_least": 1.0, "below": 2.0}, "1 <= n < 2"),
        (
            Feature("d", Kind.DATE),
            {"at_least": date(2026, 1, 31), "below": date(2026, 2, 1)},
            "d = 2026-01-31",
        ),
        (DOW, {"values": WORKDAYS}, "dow not in (Saturday, Sunday)"),
        (DOW, {"values": WORKDAYS, "null": True}, "dow not in (Saturday, Sunday) or NULL"),
        (DOW, {"values": ("Saturday", "Sunday")}, "dow in (Saturday, Sunday)"),
        (DOW, {"values": DAYS}, "dow is not NULL"),
        (POOLED, {"values": WORKDAYS, "other": True}, "dow not in (Saturday, Sunday)"),
        (POOLED, {"values": WORKDAYS}, "dow in (Friday, Monday, Thursday, Tuesday, and 1 more)"),
        (Feature.of_part(DatePart.WEEKDAY, "at"), {"values": (6, 7)}, "weekday(at) in (Sat, Sun)"),
        (Feature.of_part(DatePart.MONTH, "at"), {"values": (12,)}, "month(at) = Dec"),
    ],
)
def test_a_condition_takes_the_shorter_words_that_mean_the_same(feature, condition, words):
    assert condition_words(feature, Condition(**condition), most_values=4) == words
