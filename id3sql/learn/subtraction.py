"""Histogram subtraction: each level's counts from few scans, in a fixed amount of memory."""

from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from id3sql.learn.counts import FINISHED, ROOT, Branch, Counts, CountSource, Layout, Split
from id3sql.learn.histogram import miscount_error
from id3sql.learn.node import GrowingNode
from id3sql.learn.ragged import Flags, Integers, Ragged
from id3sql.learn.reconciling import reconciled
from id3sql.learn.screening import Screen
from id3sql.tree import NULL_CODE

# Budgets, in entries of 16 bytes.
COUNTED_AT_ONCE = 100_000
KEPT_FOR_SUBTRACTION = 300_000
SEARCHED_AT_ONCE = 30_000

_NOTHING = Counts(np.zeros(0, dtype=np.int64), np.zeros(0, dtype=np.int64))
_id_of = attrgetter("id")
_rows_of = attrgetter("rows")


class NodeBatch(NamedTuple):
    """Nodes in the order of their ids, with the counts of just those."""

    nodes: Sequence[GrowingNode]
    counts: Counts


class _ChildToCount(NamedTuple):
    node: GrowingNode
    entries: int
    """At most this many."""
    largest_id: int
    """The sibling whose counts come by subtracting these, or FINISHED."""


class HistogramBuilder:
    """Moves rows down the tree, and counts them or works their counts out.

    A split's largest child keeps the parent's id, and has the parent's counts less its siblings'.
    """

    def __init__(self, source: CountSource, layout: Layout) -> None:
        self._source = source
        self._layout = layout
        self._stride = layout.cells * layout.classes
        self._next_id = ROOT + 1
        self._all_codes = tuple(range(layout.widths.max(initial=0)))
        self._kept: list[Counts] = []
        self._kept_ids: set[int] = set()
        self._room = KEPT_FOR_SUBTRACTION
        self._screen: Screen | None = None

    def count_only(self, keeps: Flags) -> None:
        """Between levels."""
        self._source.count_only(keeps.nonzero()[0].tolist())
        self._screen = Screen(self._layout, keeps)
        self._kept = [*map(self._screen.without, self._kept)]

    def remember(self, batch: NodeBatch) -> None:
        """Keep the counts of the nodes just split that subtraction can use, while there is room."""
        if self._screen:
            batch = NodeBatch(batch.nodes, self._screen.without(batch.counts))
        starts, stops = self._bounds(batch.counts, batch.nodes)
        wanted = []
        for node, entries in zip(batch.nodes, (stops - starts).tolist(), strict=True):
            node.entries = entries
            wanted.append(entries <= self._room and _largest_child(node) is not None)
            if wanted[-1]:
                self._room -= entries
                self._kept_ids.add(node.id)
        if any(wanted):
            self._kept.append(_where(batch.counts, np.repeat(wanted, stops - starts)))

    def descend(self, parents: Sequence[GrowingNode]) -> Iterator[NodeBatch]:
        """Apply these splits, and give the counts of their open children."""
        return self.adding_up(self._descend(parents))

    def adding_up(self, batches: Iterable[NodeBatch]) -> Iterator[NodeBatch]:
        for nodes, counted in batches:
            whole = NodeBatch(
                nodes, self._screen.padded(nodes, counted) if self._screen and nodes else counted
            )
            if not self._source.is_stable and nodes:
                whole = NodeBatch(*reconciled(self._layout, *whole))
            if whole.nodes:
                yield whole

    def _descend(self, parents: Sequence[GrowingNode]) -> Iterator[NodeBatch]:
        parents = [each for each in parents if any(child.is_open for child in each.children)]
        if not parents:
            return
        parents.sort(key=_id_of)
        largest_children, wanted = self._number_children(parents)
        inherited = self._take_kept(largest_children)
        self._source.move([self._split_of(parent) for parent in parents])

        estimates = Ragged(np.array([each.entries for each in wanted]))
        groups = [wanted[group] for group in estimates.groups(COUNTED_AT_ONCE)]
        for group in groups:
            nodes = [each.node for each in group]
            ids = range(nodes[0].id, nodes[-1].id + 1)
            counts = self._source.count(ids, sum(map(_rows_of, nodes)))
            self._subtract(inherited, counts, group)
            batch = self._only(counts, nodes, [each for each in nodes if each.is_open])
            if len(groups) == 1 and len(inherited.keys) + len(counts.keys) <= SEARCHED_AT_ONCE:
                # A small level is searched in one go. The largest children have the lower ids.
                both = _joined([_where(inherited, inherited.rows != 0), batch.counts])
                yield from self._in_pieces(NodeBatch([*largest_children, *batch.nodes], both))
                return
            del counts
            yield from self._in_pieces(batch)
            del batch
        for piece, counts in self._in_pieces(NodeBatch(largest_children, inherited)):
            yield NodeBatch(piece, _where(counts, counts.rows != 0))

    def _number_children(
        self, parents: Sequence[GrowingNode]
    ) -> tuple[list[GrowingNode], list[_ChildToCount]]:
        largest_children, wanted = [], []
        layout = self._layout
        per_row = len(layout.features) * (layout.classes if layout.is_summed else 1)
        for parent in parents:
            largest = _largest_child(parent) if parent.id in self._kept_ids else None
            for child in parent.children:
                if child is largest:
                    child.id = parent.id
                    largest_children.append(child)
                elif largest or child.is_open:
                    child.id = self._next_id
                    self._next_id += 1
                    entries = min(parent.entries, child.rows * per_row)
                    wanted.append(_ChildToCount(child, entries, parent.id if largest else FINISHED))
        return largest_children, wanted

    def _take_kept(self, largest_children: Sequence[GrowingNode]) -> Counts:
        """The counts of the largest children's parents."""
        self._kept = [each for each in self._kept if len(each.keys)]
        self._kept.sort(key=lambda counts: int(counts.keys[0]))
        kept, ids = _joined(self._kept), self._kept_ids
        self._kept, self._kept_ids, self._room = [], set(), KEPT_FOR_SUBTRACTION
        if len(ids) == len(largest_children):
            return kept
        return _where(kept, np.isin(kept.keys // self._stride, list(map(_id_of, largest_children))))

    def _split_of(self, parent: GrowingNode) -> Split:
        is_categorical = self._layout.features[parent.feature].is_categorical
        branches = []
        for child in parent.children:
            codes = child.codes
            if not is_categorical and len(codes) > 1:
                null = codes[0] == NULL_CODE
                codes = codes[:null] + self._all_codes[codes[null] : codes[-1] + 1]
            branches.append(Branch(codes, child.id, child.rows))
        return Split(parent.id, parent.feature, tuple(branches))

    def _subtract(self, inherited: Counts, counts: Counts, group: Sequence[_ChildToCount]) -> None:
        """Take siblings' counts from their parents', in place."""
        starts, stops = self._bounds(counts, [each.node for each in group])
        lengths = stops - starts
        if lengths.sum() != len(counts.keys):
            raise miscount_error()
        largest_ids = np.array([each.largest_id for each in group])
        ids = np.arange(len(group)) + group[0].node.id
        keys, rows = (
            counts.keys + ((largest_ids - ids) * self._stride).repeat(lengths),
            counts.rows,
        )
        if not largest_ids.all():
            keys, rows = _where(Counts(keys, rows), (largest_ids != FINISHED).repeat(lengths))
        if not len(keys):
            return
        positions = inherited.keys.searchsorted(keys)
        is_known = inherited.keys.take(positions, mode="clip") == keys
        if not (adds_up := is_known.all()):
            positions, rows = positions[is_known], rows[is_known]
        np.subtract.at(inherited.rows, positions, rows)
        if not adds_up or inherited.rows.min() < 0:
            if self._source.is_stable:
                raise miscount_error()
            inherited.rows.clip(0, out=inherited.rows)

    def _only(
        self, counts: Counts, held: Sequence[GrowingNode], wanted: Sequence[GrowingNode]
    ) -> NodeBatch:
        if len(wanted) < len(held):
            starts, stops = self._bounds(counts, wanted)
            counts = _where(counts, Ragged(stops - starts).counting_from(starts))
        return NodeBatch(wanted, counts)

    def _in_pieces(self, batch: NodeBatch) -> Iterator[NodeBatch]:
        """Pieces small enough for the search's working arrays to stay in the processor's cache."""
        starts, stops = self._bounds(batch.counts, batch.nodes)
        # Each node also takes a row of class counts, which matters where classes are many.
        for group in Ragged(stops - starts + self._layout.classes).groups(SEARCHED_AT_ONCE):
            part = slice(starts[group.start], stops[group.stop - 1])
            yield NodeBatch(batch.nodes[group], Counts(*(each[part] for each in batch.counts)))

    def _bounds(self, counts: Counts, nodes: Sequence[GrowingNode]) -> tuple[Integers, Integers]:
        firsts = np.array(list(map(_id_of, nodes)), dtype=np.int64) * self._stride
        return counts.keys.searchsorted(firsts), counts.keys.searchsorted(firsts + self._stride)


def _largest_child(parent: GrowingNode) -> GrowingNode | None:
    """The largest open child, unless subtracting would mean counting more rows than it saves."""
    largest, closed_rows = None, 0
    for child in parent.children:
        if not child.is_open:
            closed_rows += child.rows
        elif largest is None or child.rows > largest.rows:
            largest = child
    return largest if largest and closed_rows < largest.rows else None


def _where(counts: Counts, which: Flags | Integers) -> Counts:
    positions = which.nonzero()[0] if which.dtype == bool else which
    return Counts(counts.keys[positions], counts.rows[positions])


def _joined(parts: Sequence[Counts]) -> Counts:
    if len(parts) <= 1:
        return parts[0] if parts else _NOTHING
    return Counts(*map(np.concatenate, zip(*parts, strict=True)))
