"""Growing trees from the rows that a counting plan holds."""

from collections.abc import Callable, Sequence
from functools import partial

from id3sql.counting.counter import RootCounts, SqlCountSource
from id3sql.counting.growth_sample import GrowthSample
from id3sql.counting.planner import CountingPlan
from id3sql.counting.profile import Profile
from id3sql.counting.recounter import SqlRecounter
from id3sql.learn.grower import grow
from id3sql.learn.limits import USUAL_DEPTH
from id3sql.sql.compose import NULL, Sql, sql
from id3sql.table.reader import Reader
from id3sql.tree import Feature, Settings, Tree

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
        self.counter = SqlCountSource(reader, profile, sample, plan, is_reused=fold is not None)
        self._recounter = partial(
            SqlRecounter,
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
        rows, levels = sum(start.target.counts), 0
        doing = "Growing the tree" if without is None else f"Growing fold {without + 1}"

        def on_level(open_rows: int) -> None:
            nonlocal levels
            levels += 1
            by_depth = levels / (self._settings.max_depth or USUAL_DEPTH)
            report(doing, min(1, max(by_depth, 1 - open_rows / rows)))

        self.counter.on_level = on_level
        grown = partial(
            grow, self.counter, start.layout, start.counts, start.target, self._settings
        )
        if not self._recounts:
            return grown(), start.layout.features, 0
        others = [] if without is None else [sql("{} <> {}", self._fold or NULL, without)]
        recounter = self._recounter(start, *others, may_start_again=may_start_again)
        return grown(recounter), recounter.features, recounter.rows_without_target


def needs_recount(sample: GrowthSample, plan: CountingPlan) -> bool:
    return sample.size is not None or not plan.holds_a_copy
