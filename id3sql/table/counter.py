"""The grower's Counter on a database."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from id3sql.errors import Id3sqlError
from id3sql.learn.counter import ROOT, Counts, Integers, Layout, Split
from id3sql.table.holders import Wanted
from id3sql.table.paths import Path
from id3sql.table.reader import Partition, Reader
from id3sql.table.survey import Survey
from id3sql.table.unpacking import Groups, Unpacking, joined
from id3sql.tree import Feature

_MOST_JOINT_GROUPS = 1_200_000  # held by the client at once
_OPEN_SHARE_WORTH_A_PURGE = 0.4


@dataclass(frozen=True, slots=True)
class Start:
    """The counts of the root, and the Features with their counts filled in from them."""

    layout: Layout
    counts: Counts
    target: Feature
    rows_of_new_classes: int


class TableCounter:
    def __init__(self, reader: Reader, survey: Survey, path: Path, *, is_reused: bool) -> None:
        """One that `is_reused`, for folds, keeps the rows that have reached a leaf."""
        self._reader = reader
        self._survey = survey
        self._path = path
        self._is_reused = is_reused
        layout = Layout(survey.features, survey.target.width - 2)
        self._unpacking = Unpacking(layout, path.packing.target, path.packing.codings)
        self._codes_in_use = [each.width - (2 if each.values else 0) for each in layout.features]
        self._without_fold: int | None = None
        self._whole_root: tuple[Counts, Integers] | None = None
        self._held_rows = self._open_rows = survey.rows
        self.on_level: Callable[[int], None] = lambda rows: None
        """Told how many rows are still to be split, after each level."""

    def start(self, without_fold: int | None = None) -> Start:
        """Count the root. Call it again with each fold to grow a tree without that fold's rows."""
        self._path.routes.restart()
        self._without_fold = without_fold
        counts, by_target = self._count_root(without_fold)
        _, *class_rows, unknown = by_target.tolist()
        if not any(class_rows):
            raise Id3sqlError("No rows are left to train on. Use fewer folds, or run it again.")
        layout = self._unpacking.layout
        cells = counts.keys // layout.classes - ROOT * layout.cells
        by_cell = np.bincount(cells, counts.rows, layout.cells).astype(np.int64).tolist()
        features = [
            replace(feature, counts=tuple(by_cell[offset : offset + feature.width]))
            for feature, offset in zip(layout.features, layout.offsets.tolist(), strict=True)
        ]
        self._codes_in_use = [each.width - each.counts.count(0) for each in features]
        target = replace(self._survey.target, counts=(0, *class_rows, 0))
        return Start(Layout(features, layout.classes), counts, target, unknown)

    def move(self, splits: Sequence[Split]) -> None:
        self._path.routes.move(splits)
        self._open_rows = sum(each.rows for split in splits for each in split.branches if each.node)
        self.on_level(self._open_rows)

    def count(self, nodes: range, rows: int) -> Counts:
        return self._count(nodes, self._wanted(nodes, rows))[0]

    def _count_root(self, without_fold: int | None) -> tuple[Counts, Integers]:
        nodes = range(ROOT, ROOT + 1)
        wanted = self._wanted(nodes, self._survey.rows)
        if without_fold is None or self._whole_root is None or self._path.name == "source":
            self._whole_root = self._count(nodes, wanted)
            return self._whole_root
        # The fold that is left out has fewer rows, so count those, and subtract.
        fold = replace(wanted, is_nearly_all=False, only_fold=True, rows=wanted.rows // 2)
        (whole, whole_by_target), (part, by_target) = self._whole_root, self._count(nodes, fold)
        keys, rows = joined([whole, (part.keys, -part.rows)])
        return Counts(keys[rows > 0], rows[rows > 0]), whole_by_target - by_target

    def _count(self, nodes: range, wanted: Wanted) -> tuple[Counts, Integers]:
        """The nodes' counts, and their rows by the target's code."""
        path, unpacking = self._path, self._unpacking
        costs = self._reader.source.dialect.costs
        most_groups = min(
            costs.groups_per_query,
            int(wanted.rows / costs.rows_per_group),
            _MOST_JOINT_GROUPS // max(1, len(self._codes_in_use) * len(path.holders) // 2),
        )
        bundles = path.packing.bundles(self._codes_in_use, len(nodes), most_groups)

        def count(partition: Partition) -> tuple[list[Groups], Integers]:
            counted = path.holders[partition].count(wanted, [each.key for each in bundles])
            margins: list[Groups] = []
            for bundle, groups in zip(bundles, counted, strict=True):
                margins += unpacking.margins(bundle, groups)
            return margins, unpacking.target_counts(bundle, groups)

        margins, by_target = zip(*self._reader.on_each(count), strict=True)
        return unpacking.counts(chain.from_iterable(margins), nodes), np.sum(by_target, axis=0)

    def _wanted(self, nodes: range, rows: int) -> Wanted:
        routes, still_open = self._path.routes, None
        can_purge = self._path.name != "source" and not self._is_reused
        if can_purge and self._open_rows < self._held_rows * _OPEN_SHARE_WORTH_A_PURGE:
            self._held_rows, still_open = self._open_rows, routes.still_open()
        each_rows, is_root = rows // len(self._path.holders), nodes.start == ROOT
        return Wanted(
            routes.to(nodes), is_root, self._without_fold, each_rows, still_open=still_open
        )
