"""Growing trees from the rows that a counting plan holds."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from id3sql.counting.counter import SqlCountSource
from id3sql.counting.growth_sample import GrowthSample
from id3sql.counting.measures import AmountMeasures, Measures, in_steps
from id3sql.counting.planner import CountingPlan
from id3sql.counting.profile import Profile
from id3sql.counting.recounters import AmountRecounter, ClassRecounter
from id3sql.learn.classification import grow
from id3sql.learn.counts import RootCounts
from id3sql.learn.limits import USUAL_DEPTH
from id3sql.learn.regression import grow_regression
from id3sql.learn.sum_criterion import SquaredError
from id3sql.sql.compose import NULL, Sql, sql
from id3sql.sql.dialect import Dialect
from id3sql.table.reader import Reader
from id3sql.tree import Feature, Kind, Settings, Tree

Progress = Callable[[str, float | None], None]
"""Told what training is doing, and what share of that is done where it is known."""


class Growth:
    """Grows trees from one plan's rows, which are coded once for them all."""

    def __init__(
        self,
        reader: Reader,
        profile: Profile,
        sample: GrowthSample,
        plan: CountingPlan,
        settings: Settings,
        fold: Sql | None,
    ) -> None:
        self.counter = SqlCountSource(reader, sample, plan, is_reused=fold is not None)
        self._profile = profile
        self._recounter = partial(
            AmountRecounter if profile.scale else ClassRecounter,
            reader,
            profile,
            sample,
            classic=settings.classic,
            is_stable=plan.holds_a_copy,
        )
        self._recounts = needs_recount(sample, plan)
        self._settings = settings
        self._fold = fold

    def tree(
        self, start: RootCounts, report: Progress, without: int | None, may_start_again: bool
    ) -> tuple[Tree, Sequence[Feature], int]:
        """With all the features, and any rows that a recount found to have no class."""
        rows, levels = int(start.layout.rows_in(np.array(start.totals))), 0
        doing = "Growing the tree" if without is None else f"Growing fold {without + 1}"

        def on_level(open_rows: int) -> None:
            nonlocal levels
            levels += 1
            by_depth = levels / (self._settings.max_depth or USUAL_DEPTH)
            report(doing, min(1, max(by_depth, 1 - open_rows / rows)))

        self.counter.on_level = on_level
        profile, settings = self._profile, self._settings
        counted = self.counter, start.layout, start.counts
        target = replace(profile.target, counts=(0, *start.totals, 0))
        if not self._recounts:
            return grow(*counted, target, settings), start.layout.features, 0
        others = [] if without is None else [sql("{} <> {}", self._fold or NULL, without)]
        recounter = self._recounter(start, *others, may_start_again=may_start_again)
        if profile.scale is None:
            tree = grow(*counted, target, settings, recounter)
        else:
            target = Feature(target.name, profile.column.kind or Kind.FLOAT)
            criterion = SquaredError(profile.extent.weighted_rows)
            tree = grow_regression(
                *counted, start.totals, criterion, target, profile.scale, settings, recounter
            )
        return tree, recounter.features, recounter.rows_without_target


def growth_measures(dialect: Dialect, profile: Profile) -> Measures | None:
    """What the readable tree needs summed."""
    if profile.scale is None:
        return None
    criterion = SquaredError(profile.extent.weighted_rows)
    return AmountMeasures(criterion, in_steps(dialect, profile.column, profile.scale))


def needs_recount(sample: GrowthSample, plan: CountingPlan) -> bool:
    """The sums that growth goes by are rounded."""
    return sample.size is not None or not plan.holds_a_copy or plan.layout.is_summed
