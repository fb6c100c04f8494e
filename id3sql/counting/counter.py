"""The grower's CountSource on a database."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from id3sql.counting.growth_sample import GrowthSample
from id3sql.counting.packing import Unpacking, joined
from id3sql.counting.planner import CountingPlan
from id3sql.counting.strategy import CountRequest
from id3sql.engines.aggregator import Groups
from id3sql.errors import Id3sqlError
from id3sql.learn.counts import ROOT, Counts, Layout, RootCounts, Split, counted_features
from id3sql.learn.ragged import Integers
from id3sql.table.reader import Partition, Reader

_MAX_JOINT_GROUPS = 1_200_000  # held by the client at once
_OPEN_SHARE_WORTH_A_PURGE = 0.4


class SqlCountSource:
    def __init__(
        self,
        reader: Reader,
        sample: GrowthSample,
        plan: CountingPlan,
        *,
        is_reused: bool,
    ) -> None:
        """With `is_reused`, rows that reach a leaf are kept, for the next fold."""
        self._reader = reader
        self._plan = plan
        self._is_reused = is_reused
        layout = plan.layout
        self._unpacking = Unpacking(layout, plan.packing.target, plan.packing.codings)
        self._codes_in_use = [each.width - (2 if each.values else 0) for each in layout.features]
        self._counted: Sequence[int] = ()
        self._without_fold: int | None = None
        self._whole_root: tuple[Counts, Integers] | None = None
        self._stored_share = sample.extent.rows / sample.extent.weighted_rows
        self._held_rows = self._open_rows = self._rows = round(sample.rows / self._stored_share)
        self.is_stable = plan.holds_a_copy
        self._scans_a_level = not plan.holds_a_copy and sample.takes_a_scan(reader)
        self.on_level: Callable[[int], None] = lambda rows: None
        """Told how many rows are still to be split, after each level."""

    def start(self, without_fold: int | None = None) -> RootCounts:
        """Count the root. Call it again with each fold to grow a tree without that fold's rows."""
        self._plan.frontier.restart()
        self._without_fold = without_fold
        self._counted = range(len(self._codes_in_use))
        counts, by_target = self._count_root(without_fold)
        _, *class_rows, unknown = by_target.tolist()
        if not any(class_rows):
            raise Id3sqlError("No rows are left to train on. Use fewer folds or a larger --sample.")
        layout = self._unpacking.layout
        features = counted_features(layout, counts, [1.0] * layout.classes)
        self._codes_in_use = [each.width - each.counts.count(0) for each in features]
        layout = Layout(features, layout.classes, is_summed=layout.is_summed)
        return RootCounts(layout, counts, tuple(class_rows), unknown)

    def move(self, splits: Sequence[Split]) -> None:
        self._plan.frontier.move(splits)
        self._open_rows = sum(each.rows for split in splits for each in split.branches if each.node)
        self.on_level(self._open_rows)

    def count(self, nodes: range, rows: int) -> Counts:
        return self._count(nodes, self._request(nodes, rows))[0]

    def count_only(self, features: Sequence[int]) -> None:
        self._counted = features

    def _count_root(self, without_fold: int | None) -> tuple[Counts, Integers]:
        nodes = range(ROOT, ROOT + 1)
        request = self._request(nodes, self._rows)
        if without_fold is None or self._whole_root is None or not self._plan.holds_a_copy:
            self._whole_root = self._count(nodes, request)
            return self._whole_root
        # The fold that is left out has fewer rows, so count those, and subtract.
        fold = replace(request, is_nearly_all=False, only_fold=True, rows=request.rows // 2)
        (whole, whole_by_target), (part, by_target) = self._whole_root, self._count(nodes, fold)
        keys, rows = joined([whole, (part.keys, -part.rows)])
        return Counts(keys[rows > 0], rows[rows > 0]), whole_by_target - by_target

    def _count(self, nodes: range, request: CountRequest) -> tuple[Counts, Integers]:
        """The nodes' counts, and their rows by the target's code."""
        plan, unpacking = self._plan, self._unpacking
        costs = self._reader.aggregator
        max_groups = min(
            costs.groups_per_query,
            int(request.rows / costs.rows_per_group),
            _MAX_JOINT_GROUPS // max(1, len(self._counted) * len(plan.strategies) // 2),
        )
        codes_in_use = {at: self._codes_in_use[at] for at in self._counted}
        feature_groups = plan.packing.feature_groups(codes_in_use, len(nodes), max_groups)

        def count(partition: Partition) -> tuple[list[Groups], Integers]:
            counted = plan.strategies[partition].count(
                request, [each.key for each in feature_groups]
            )
            margins: list[Groups] = []
            for group, groups in zip(feature_groups, counted, strict=True):
                margins += unpacking.margins(group, groups)
            return margins, unpacking.target_counts(group, groups)

        self._reader.scans += self._scans_a_level
        margins, by_target = zip(*self._reader.on_each(count), strict=True)
        return unpacking.counts(chain.from_iterable(margins), nodes), np.sum(by_target, axis=0)

    def _request(self, nodes: range, rows: int) -> CountRequest:
        frontier, still_open = self._plan.frontier, None
        can_purge = self._plan.holds_a_copy and not self._is_reused
        if can_purge and self._open_rows < self._held_rows * _OPEN_SHARE_WORTH_A_PURGE:
            self._held_rows, still_open = self._open_rows, frontier.still_open()
        each_rows = int(rows * self._stored_share) // len(self._plan.strategies)
        is_root = nodes.start == ROOT
        return CountRequest(
            frontier.to(nodes),
            self._plan.packing.columns_of(self._counted),
            is_root,
            self._without_fold,
            each_rows,
            still_open=still_open,
        )
