"""What the last scan counts at each leaf: the classes, or the sums of the amounts."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple, replace

import numpy as np

from id3sql.counting.recounter import MissedRowsError, SqlRecounter
from id3sql.learn.node import GrowingNode
from id3sql.sql.compose import Sql, all_of, any_of, sql
from id3sql.sql.conditions import matches
from id3sql.sql.layers import Layers
from id3sql.table.queries import NEW_LABEL, count_labels
from id3sql.table.sums import sum_distances

_FEW_ROWS = 3
_RARE_ROWS_WORTH_A_LOOK = 10


class ClassRecounter(SqlRecounter):
    def _count(self, stop: Sql) -> Mapping[int, Sequence[int]]:
        self._reader.scans += 1
        target = self._profile.target
        counts = count_labels(self._reader, target, stop, *self._conditions)
        self.rows_without_target = sum(labels.pop(None, 0) for labels in counts.values())
        has_new_class = [labels.pop(NEW_LABEL, 0) for labels in counts.values()]
        if any(has_new_class) and target.name in self._profile.categories.guessed:
            raise MissedRowsError
        classes = target.values or ()
        return {at: [labels[each] for each in classes] for at, labels in counts.items() if labels}

    def _look_closer(
        self, root: GrowingNode, leaves: Mapping[GrowingNode, Sequence[int]], size: int
    ) -> None:
        """A leaf of rare rows may hold others too, of which the sample had too few to split off."""
        is_rare = np.array(self._profile.classes().is_rare)
        if not is_rare.any():
            return
        tests, extra_rows = [], 0
        for leaf, path in self._paths(root, []):
            sampled, whole = np.array([leaf.counts, leaves.get(leaf, leaf.counts)])
            missed = int(whole[~is_rare].sum() - sampled[~is_rare].sum())
            if (
                sampled[is_rare].sum() >= _RARE_ROWS_WORTH_A_LOOK
                and sampled[~is_rare].sum() * _FEW_ROWS < sampled[is_rare].sum()
                and 0 < missed <= size / 4 - extra_rows
            ):
                tests.append(sql("({})", all_of(path)))
                extra_rows += missed
        if tests:
            sample = self._sample
            extra = any_of([sample.extra, *tests])
            raise MissedRowsError(
                replace(sample, extra=extra, extra_rows=sample.extra_rows + extra_rows)
            )

    def _paths(
        self, node: GrowingNode, above: list[Sql]
    ) -> Iterator[tuple[GrowingNode, list[Sql]]]:
        if not node.children:
            yield node, above
            return
        source, feature = self._reader.source, self.features[node.feature]
        for child, condition in zip(node.children, self._branches(node), strict=True):
            test = matches(source.dialect, source.column_for(feature), feature, condition)
            yield from self._paths(child, [*above, test])


class AmountRecounter(SqlRecounter):
    def _count(self, stop: Sql) -> Mapping[int, Sequence[int]]:
        column, scale, dialect = (
            self._profile.column,
            self._profile.scale,
            self._reader.source.dialect,
        )
        assert scale is not None
        distance = sql("({} - {})", column.exact, dialect.double(scale.centre))
        found, self.rows_without_target = sum_distances(
            self._reader, column.name, scale, Layers(dialect), stop, [distance], *self._conditions
        )
        return {
            at: [*astuple(sums.clipped), sums.whole.total, sums.whole.squares]
            for at, [sums] in found.items()
        }
