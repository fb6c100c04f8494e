"""The options that decide which tree grows."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from numbers import Real
from typing import Any, Literal, Self, get_args

from id3sql.arguments import column_names, plain
from id3sql.errors import UsageError, check_choice, check_known
from id3sql.tree.nodes import MAX_DEPTH
from id3sql.tree.values import Value, to_json

CRITERIA = ("gain", "gain-ratio", "gini")
MAX_TREES = 100
ON_UNSEEN = ("majority", "error")
Task = Literal["classification", "regression"]
_MIN_SAMPLE = 100
_ROWS_FOR_A_MEAN = 5
_USUAL_HOLDOUT = 0.2


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Stored with a model, so that it can be trained again. Labels and edges may be text."""

    task: Task | None = None
    """By default regression, if the target is a number with many values."""
    weight: str | None = None
    """The column that says how many rows each row stands for."""
    boost: int = 0
    """The most trees that correct the readable one."""
    features: Sequence[str] = ()
    exclude: Sequence[str] = ()
    categorical: Sequence[str] = ()
    bins: Mapping[str, Sequence[Value]] = field(default_factory=dict)
    classic: bool = False
    criterion: str = "gain"
    max_depth: int | None = None
    max_leaves: int | None = None
    min_samples_leaf: int | None = None
    """By default 1 for classes, and 5 for amounts."""
    min_gain: float | None = None
    """Gain per row that a split must reach; by default 1e-6 with `classic`, else 0."""
    prune: bool = True
    class_weight: Literal["balanced"] | Mapping[Value, float] | None = None
    positive: Value | None = None
    threshold: float | None = None
    on_unseen: str = "majority"
    holdout: float | None = None
    holdout_by: str | None = None
    holdout_last: str | None = None
    """The held-out rows are those that come last by this column."""
    cv: int | None = None
    sample: int | Literal["all"] | None = None
    """The rows that choose the splits; by default as many as the other limits can use."""

    def __post_init__(self) -> None:
        for option in fields(self):
            object.__setattr__(self, option.name, plain(getattr(self, option.name)))
        for name in ("features", "exclude", "categorical"):
            object.__setattr__(self, name, column_names(name, getattr(self, name)))
        for name in ("classic", "prune"):
            if getattr(self, name) not in (True, False):
                raise UsageError(f"{name} takes True or False, not {getattr(self, name)!r}.")
        if not isinstance(self.bins, Mapping) or not all(
            isinstance(edges, Iterable) and not isinstance(edges, str)
            for edges in self.bins.values()
        ):
            raise UsageError("bins takes a list of edges for each column, as in {'age': [30, 50]}.")
        column_names("bins", self.bins)
        check_choice("--criterion", self.criterion, CRITERIA)
        check_choice("--on-unseen", self.on_unseen, ON_UNSEEN)
        self._check_task()
        self._check_whole("boost", 0, MAX_TREES)
        self._check_whole("max_depth", 0, MAX_DEPTH)
        self._check_whole("max_leaves", 1)
        self._check_whole("min_samples_leaf", 1)
        self._check_whole("cv", 2, 20)
        if self.sample not in (None, "all") and not (
            type(self.sample) is int and self.sample >= _MIN_SAMPLE
        ):
            raise UsageError(
                f"--sample takes 'all' or {_MIN_SAMPLE} rows or more, not {self.sample!r}."
            )
        self._check_share("holdout")
        self._check_share("threshold")
        if self.min_gain is not None and not 0 <= _number(self.min_gain) < math.inf:
            raise UsageError(f"--min-gain must be a number, 0 or more, not {self.min_gain!r}.")
        self._check_holdout()
        if both := sorted(set(self.categorical) & set(self.bins)):
            raise UsageError(f"{both[0]!r} is in both --categorical and --bins. Keep one.")
        if isinstance(self.class_weight, Mapping):
            if not all(0 < _number(each) < math.inf for each in self.class_weight.values()):
                raise UsageError("Every weight in --class-weight must be a number above 0.")
        elif self.class_weight not in (None, "balanced"):
            raise UsageError(
                "--class-weight takes 'balanced' or LABEL=WEIGHT pairs: a dict in Python."
            )

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        """Settings from keyword arguments, or from what `to_dict` gave."""
        check_known("option", options, [option.name for option in fields(cls)])
        return cls(**{name: value for name, value in options.items() if value is not None})

    @property
    def class_options(self) -> list[str]:
        """Those given that only mean something for classes."""
        given = {
            "classic": self.classic,
            "criterion": self.criterion != "gain",
            "class_weight": self.class_weight is not None,
            "positive": self.positive is not None,
            "threshold": self.threshold is not None,
        }
        return [_flag(name) for name, is_given in given.items() if is_given]

    @property
    def leaf_rows(self) -> int:
        """The fewest rows in a leaf."""
        return self.min_samples_leaf or (_ROWS_FOR_A_MEAN if self.task == "regression" else 1)

    def for_task(self, task: Task) -> Self:
        """With the defaults that depend on the task filled in, as a model stores them."""
        settings = replace(self, task=task)
        return replace(settings, min_samples_leaf=settings.leaf_rows)

    def to_dict(self) -> dict[str, Any]:
        options = {option.name: getattr(self, option.name) for option in fields(self)}
        for name in ("features", "exclude", "categorical"):
            options[name] = list(options[name])
        options["bins"] = {name: list(map(to_json, edges)) for name, edges in self.bins.items()}
        options["positive"] = to_json(self.positive)
        if isinstance(self.class_weight, Mapping):
            options["class_weight"] = {
                str(to_json(label)): weight for label, weight in self.class_weight.items()
            }
        return options

    def _check_task(self) -> None:
        if self.task is not None:
            check_choice("--task", self.task, get_args(Task))
        if self.task == "regression" and (options := self.class_options):
            raise UsageError(
                f"{options[0]} is about classes, and a regression tree has none."
                " Leave it out, or give --task classification."
            )
        if not isinstance(self.weight, str | None):
            raise UsageError(f"weight takes the name of a column, not {self.weight!r:.40}.")

    def _check_holdout(self) -> None:
        if self.holdout_last is not None and self.holdout is None:
            object.__setattr__(self, "holdout", _USUAL_HOLDOUT)
        if self.holdout_by is not None and self.cv is None:
            if self.holdout is None:
                raise UsageError("--holdout-by needs --holdout or --cv beside it.")
            if self.holdout_last is not None:
                raise UsageError("--holdout-by and --holdout-last both choose the rows. Keep one.")

    def _check_whole(self, name: str, least: int, most: float = math.inf) -> None:
        value = getattr(self, name)
        if value is not None and not (type(value) is int and least <= value <= most):
            span = f"{least} or more" if most == math.inf else f"from {least} to {most}"
            raise UsageError(f"{_flag(name)} must be a whole number, {span}, not {value!r}.")

    def _check_share(self, name: str) -> None:
        if (value := getattr(self, name)) is not None and not 0 < _number(value) < 1:
            raise UsageError(f"{_flag(name)} must lie between 0 and 1, such as 0.2, not {value!r}.")


def _number(value: object) -> float:
    """NaN, which lies in no range, for anything but a number."""
    return float(value) if isinstance(value, Real) else math.nan


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
