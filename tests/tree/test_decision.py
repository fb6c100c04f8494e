import pytest

from id3sql.errors import UsageError
from id3sql.tree import Decision, Feature, Kind, Settings
from id3sql.tree.decision import decision_for

TWO = Feature("churned", Kind.INTEGER, values=(0, 1), counts=(0, 75, 25, 0))
THREE = Feature("plan", Kind.TEXT, values=("basic", "plus", "pro"), counts=(0, 30, 10, 0, 0))


@pytest.mark.parametrize(
    ("target", "options", "expected"),
    [
        (TWO, {}, Decision()),
        (TWO, {"class_weight": "balanced"}, Decision((2 / 3, 2))),
        (THREE, {"class_weight": "balanced"}, Decision((2 / 3, 2, 1))),
        (TWO, {"class_weight": {"1": 5}}, Decision((1, 5))),
        (TWO, {"threshold": 0.2}, Decision(None, 1, 0.2)),
        (TWO, {"positive": "0"}, Decision(None, 0)),
        (THREE, {"positive": "plus", "threshold": 0.3}, Decision(None, 1, 0.3)),
    ],
)
def test_options_become_a_decision(target, options, expected):
    assert decision_for(Settings(**options), target) == expected


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        (THREE, {"threshold": 0.3}, "needs --positive"),
        (THREE, {"positive": "Basic"}, "Did you mean 'basic'"),
        (THREE, {"class_weight": {"plu": 2}}, "Did you mean 'plus'"),
        (TWO, {"positive": "yes"}, "Choose from '0', '1'"),
        (TWO, {"class_weight": {1: 2, "1": 3}}, "two weights"),
    ],
)
def test_bad_options_are_named(target, options, message):
    with pytest.raises(UsageError, match=message):
        decision_for(Settings(**options), target)
