"""The last scan of training: all rows, counted by the leaf that they reach and their class."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from id3sql.counting.categories import MAX_VALUES, with_values
from id3sql.counting.growth_sample import GrowthSample
from id3sql.counting.profile import Profile
from id3sql.counting.sampling import MAX_VALUE_BYTES
from id3sql.learn.branches import cover, drop_unreachable, place_thresholds
from id3sql.learn.counts import RootCounts, counted_features
from id3sql.learn.histogram import miscount_error
from id3sql.learn.node import GrowingNode
from id3sql.learn.recount import Recounted
from id3sql.sql.case import route
from id3sql.sql.compose import Sql, all_of, any_of, case, sql
from id3sql.sql.conditions import matches
from id3sql.sql.forks import Fork, Subtree
from id3sql.table.queries import commonest_values
from id3sql.table.reader import Reader
from id3sql.tree import NULL_CODE, Condition, Feature, Value

_TRIES = 6


class MissedRowsError(Exception):
    """The sample lacked a class, or the rows that tell a rare class from its neighbours."""

    def __init__(self, sample: GrowthSample | None = None) -> None:
        self.sample = sample
        """One that has them; None where the classes must be counted first."""


class SqlRecounter(ABC):
    def __init__(
        self,
        reader: Reader,
        profile: Profile,
        sample: GrowthSample,
        start: RootCounts,
        *conditions: Sql,
        may_start_again: bool,
        classic: bool,
        is_stable: bool,
    ) -> None:
        """The conditions leave a fold out."""
        self._reader = reader
        self._profile = profile
        self._sample = sample
        self._conditions = conditions
        self._may_start_again = may_start_again
        self._is_stable = is_stable
        self._is_classic = classic
        self._layout = start.layout
        self.weights = sample.weights(start.layout.classes)
        self.features = counted_features(start.layout, start.counts, self.weights)
        """Their counts are estimates, which the recount scales to all rows."""
        self.rows_without_target = 0
        self._is_covered = False

    def recount(self, root: GrowingNode) -> Recounted:
        if not self._is_stable:
            drop_unreachable(root, self.features)
        if not self._is_classic:
            place_thresholds(root, self.features)
        nodes = [*root.walk()]
        if self._sample.size is not None:
            self._cover(root)
        may_list = True
        for _ in range(_TRIES):
            counts = self._count(self._route(nodes))
            if not (stuck := {nodes[at].feature for at in counts if nodes[at].children}):
                break
            if self._is_covered:
                # Such rows may meet any test further down. Values that keep coming are pooled.
                tested = {node.feature for node in nodes if node.children}
                self._add_values(
                    nodes, self._having_new(tested) if may_list else stuck, may_list=may_list
                )
                may_list = False
            self._cover(root)
        if stuck or not counts:
            raise miscount_error()

        leaves = {nodes[at]: found for at, found in counts.items()}
        rows = sum(each[0] if self._layout.is_summed else sum(each) for each in leaves.values())
        if self._may_start_again and self._sample.size is not None:
            self._look_closer(root, leaves, self._sample.size)
        self.features = [_scaled(each, rows) for each in self.features]
        return Recounted(self.features, leaves)

    @abstractmethod
    def _count(self, stop: Sql) -> Mapping[int, Sequence[int]]:
        """As `Recounted.leaves`, by the value of `stop`."""

    def _look_closer(  # noqa: B027
        self, root: GrowingNode, leaves: Mapping[GrowingNode, Sequence[int]], size: int
    ) -> None:
        """Raise a MissedRowsError if a wider sample would give a better tree."""

    def _cover(self, root: GrowingNode) -> None:
        known = {}
        for at, feature in enumerate(self.features):
            loose = (NULL_CODE, feature.last_code)[: 1 + feature.is_categorical]
            listed = range(1, feature.last_code) if feature.is_categorical else ()
            known[at] = frozenset([*listed, *(code for code in loose if feature.counts[code])])
        cover(root, known)
        self._is_covered = True

    def _route(self, nodes: Sequence[GrowingNode]) -> Sql:
        """The index of the node at which a row stops."""
        steps: dict[GrowingNode, Subtree] = {}
        for at, node in reversed([*enumerate(nodes)]):
            steps[node] = at
            if node.children:
                below = [steps.pop(child) for child in node.children]
                branches = [*zip(self._branches(node), below, strict=True)]
                steps[node] = Fork(self.features[node.feature], branches, at)
        source = self._reader.source
        return route(source.dialect, source.columns_of(self.features), steps[nodes[0]])

    def _branches(self, node: GrowingNode) -> list[Condition]:
        return self.features[node.feature].conditions([each.codes for each in node.children])

    def _is_new(self, feature: Feature) -> Sql:
        source = self._reader.source
        is_other = feature.is_categorical and not feature.is_pooled
        condition = Condition(values=(), null=not feature.counts[NULL_CODE], other=is_other)
        return matches(source.dialect, source.column_for(feature), feature, condition)

    def _having_new(self, features: set[int]) -> set[int]:
        """Those with a value or NULL that growth never met, from one scan."""
        tests = {at: self._is_new(self.features[at]) for at in sorted(features)}
        counts = [sql("COUNT({})", case([(test, 1)])) for test in tests.values()]
        among = any_of(tests.values()), self._sample.extent.labelled
        self._reader.scans += 1
        found = self._reader.on_each(
            lambda each: each.session.rows(each.source.select(counts, *among))[0]
        )
        return {at for at, *rows in zip(tests, *found, strict=True) if any(rows)}

    def _add_values(
        self, nodes: Sequence[GrowingNode], features: set[int], *, may_list: bool
    ) -> None:
        """Take in these features' new values and NULLs."""
        for at in sorted(features):
            old = self.features[at]
            found: dict[Value | None, int] = {None: 1}
            if old.is_categorical:
                self._reader.scans += 1
                among = all_of([self._is_new(old), self._sample.extent.labelled])
                found = dict(commonest_values(self._reader, old, among, MAX_VALUES + 2, 2**31))
            self.features[at] = new = _with_rows(old, found, may_list=may_list)
            if old.is_categorical:
                codes = {value: code for code, value in enumerate(new.values or (), 1)}
                moved = [NULL_CODE, *map(codes.__getitem__, old.values or ()), new.last_code]
                for child in (c for node in nodes if node.feature == at for c in node.children):
                    child.codes = tuple(moved[code] for code in child.codes)


def _with_rows(feature: Feature, found: dict[Value | None, int], *, may_list: bool) -> Feature:
    nulls, others = feature.counts[NULL_CODE] + found.pop(None, 0), feature.counts[-1]
    if not may_list:
        nulls, others = nulls or 1, others or int(feature.is_categorical)
    if feature.is_categorical and found:
        is_short = all(len(str(value).encode()) <= MAX_VALUE_BYTES for value in found)
        if may_list and is_short and len(feature.values or ()) + len(found) <= MAX_VALUES:
            feature = with_values(feature, found)
        else:
            others += sum(found.values())
    return replace(feature, counts=(nulls, *feature.counts[1:-1], others))


def _scaled(feature: Feature, rows: int) -> Feature:
    """With counts that add up to the rows, and none lost."""
    counts = np.array(feature.counts)
    if (total := counts.sum()) == rows:
        return feature
    scaled = np.maximum(np.rint(counts * (rows / total)).astype(np.int64), counts > 0)
    scaled[scaled.argmax()] = max(scaled.max() + rows - scaled.sum(), 1)
    return replace(feature, counts=tuple(scaled.tolist()))
