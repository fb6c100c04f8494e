"""Getting each level's counts with few scans of the table, in a fixed amount of memory."""

from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from id3sql.learn.counter import FINISHED, ROOT, Branch, Counter, Counts, Integers, Layout, Split
from id3sql.learn.histogram import miscount_error
from id3sql.learn.runs import Flags, Runs
from id3sql.learn.sprout import Sprout
from id3sql.tree import NULL_CODE

# Budgets, in entries of 16 bytes.
COUNTED_AT_ONCE = 500_000
KEPT_FOR_SUBTRACTION = 600_000
SEARCHED_AT_ONCE = 30_000

_NOTHING = Counts(np.zeros(0, dtype=np.int64), np.zeros(0, dtype=np.int64))
_node_of = attrgetter("node")
_rows_of = attrgetter("rows")


class Batch(NamedTuple):
    """Sprouts in the order of their ids, with the counts of just those."""

    sprouts: Sequence[Sprout]
    counts: Counts


class _Wanted(NamedTuple):
    """A child to count."""

    sprout: Sprout
    entries: int
    """At most this many."""
    heir: int
    """The sibling whose counts come by subtracting these, or FINISHED."""


class Census:
    """Moves rows down the tree, and counts them or works their counts out.

    The largest child of a split is its *heir*: it keeps the parent's id, and its counts are the
    parent's less its siblings'.
    """

    def __init__(self, counter: Counter, layout: Layout) -> None:
        self._counter = counter
        self._layout = layout
        self._stride = layout.cells * layout.classes
        self._next_node = ROOT + 1
        self._all_codes = tuple(range(layout.widths.max()))
        self._kept: list[Counts] = []
        self._kept_nodes: set[int] = set()
        self._room = KEPT_FOR_SUBTRACTION

    def remember(self, batch: Batch) -> None:
        """Keep the counts of those just split that will have an heir, while there is room."""
        starts, stops = self._bounds(batch.counts, batch.sprouts)
        wanted = []
        for sprout, entries in zip(batch.sprouts, (stops - starts).tolist(), strict=True):
            sprout.entries = entries
            wanted.append(entries <= self._room and _heir_of(sprout) is not None)
            if wanted[-1]:
                self._room -= entries
                self._kept_nodes.add(sprout.node)
        if any(wanted):
            self._kept.append(_where(batch.counts, np.repeat(wanted, stops - starts)))

    def descend(self, parents: Sequence[Sprout]) -> Iterator[Batch]:
        """Apply these splits, and give the counts of their open children."""
        parents = [each for each in parents if any(child.is_open for child in each.children)]
        if not parents:
            return
        parents.sort(key=_node_of)
        heirs, wanted = self._number_children(parents)
        inherited = self._take_kept(heirs)
        self._counter.move([self._split_of(parent) for parent in parents])

        estimates = Runs(np.array([each.entries for each in wanted]))
        groups = [wanted[group] for group in estimates.groups(COUNTED_AT_ONCE)]
        for group in groups:
            sprouts = [each.sprout for each in group]
            nodes = range(sprouts[0].node, sprouts[-1].node + 1)
            counts = self._counter.count(nodes, sum(map(_rows_of, sprouts)))
            self._subtract(inherited, counts, group)
            batch = self._only(counts, sprouts, [each for each in sprouts if each.is_open])
            if len(groups) == 1 and len(inherited.keys) + len(counts.keys) <= SEARCHED_AT_ONCE:
                # A small level is searched in one go. Heirs have the lower ids.
                both = _joined([_where(inherited, inherited.rows != 0), batch.counts])
                yield from self._in_pieces(Batch([*heirs, *batch.sprouts], both))
                return
            del counts
            yield from self._in_pieces(batch)
            del batch
        for sprouts_left, counts in self._in_pieces(Batch(heirs, inherited)):
            yield Batch(sprouts_left, _where(counts, counts.rows != 0))

    def _number_children(self, parents: Sequence[Sprout]) -> tuple[list[Sprout], list[_Wanted]]:
        heirs, wanted = [], []
        features = len(self._layout.features)
        for parent in parents:
            heir = _heir_of(parent) if parent.node in self._kept_nodes else None
            for child in parent.children:
                if child is heir:
                    child.node = parent.node
                    heirs.append(child)
                elif heir or child.is_open:
                    child.node = self._next_node
                    self._next_node += 1
                    entries = min(parent.entries, child.rows * features)
                    wanted.append(_Wanted(child, entries, parent.node if heir else FINISHED))
        return heirs, wanted

    def _take_kept(self, heirs: Sequence[Sprout]) -> Counts:
        """The counts of the heirs' parents."""
        self._kept.sort(key=lambda counts: int(counts.keys[0]))
        kept, nodes = _joined(self._kept), self._kept_nodes
        self._kept, self._kept_nodes, self._room = [], set(), KEPT_FOR_SUBTRACTION
        if len(nodes) == len(heirs):
            return kept
        return _where(kept, np.isin(kept.keys // self._stride, list(map(_node_of, heirs))))

    def _split_of(self, parent: Sprout) -> Split:
        is_categorical = self._layout.features[parent.feature].is_categorical
        branches = []
        for child in parent.children:
            codes = child.codes
            if not is_categorical and len(codes) > 1:
                null = codes[0] == NULL_CODE
                codes = codes[:null] + self._all_codes[codes[null] : codes[-1] + 1]
            branches.append(Branch(codes, child.node, child.rows))
        return Split(parent.node, parent.feature, tuple(branches))

    def _subtract(self, inherited: Counts, counts: Counts, group: Sequence[_Wanted]) -> None:
        """Take siblings' counts from their parents', in place."""
        starts, stops = self._bounds(counts, [each.sprout for each in group])
        lengths = stops - starts
        if lengths.sum() != len(counts.keys):
            raise miscount_error()
        heirs = np.array([each.heir for each in group])
        nodes = np.arange(len(group)) + group[0].sprout.node
        keys, rows = counts.keys + ((heirs - nodes) * self._stride).repeat(lengths), counts.rows
        if not heirs.all():
            keys, rows = _where(Counts(keys, rows), (heirs != FINISHED).repeat(lengths))
        if not len(keys):
            return
        places = inherited.keys.searchsorted(keys)
        if (inherited.keys.take(places, mode="clip") != keys).any():
            raise miscount_error()
        np.subtract.at(inherited.rows, places, rows)
        if inherited.rows.min() < 0:
            raise miscount_error()

    def _only(self, counts: Counts, held: Sequence[Sprout], wanted: Sequence[Sprout]) -> Batch:
        if len(wanted) < len(held):
            starts, stops = self._bounds(counts, wanted)
            counts = _where(counts, Runs(stops - starts).counting_from(starts))
        return Batch(wanted, counts)

    def _in_pieces(self, batch: Batch) -> Iterator[Batch]:
        """Pieces small enough for the search's working arrays to stay in the processor's cache."""
        starts, stops = self._bounds(batch.counts, batch.sprouts)
        # Each node also takes a row of class counts, which matters where classes are many.
        for group in Runs(stops - starts + self._layout.classes).groups(SEARCHED_AT_ONCE):
            part = slice(starts[group.start], stops[group.stop - 1])
            yield Batch(batch.sprouts[group], Counts(*(each[part] for each in batch.counts)))

    def _bounds(self, counts: Counts, sprouts: Sequence[Sprout]) -> tuple[Integers, Integers]:
        firsts = np.array(list(map(_node_of, sprouts)), dtype=np.int64) * self._stride
        return counts.keys.searchsorted(firsts), counts.keys.searchsorted(firsts + self._stride)


def _heir_of(parent: Sprout) -> Sprout | None:
    """The largest open child, unless subtracting would mean counting more rows than it saves."""
    heir, closed_rows = None, 0
    for child in parent.children:
        if not child.is_open:
            closed_rows += child.rows
        elif heir is None or child.rows > heir.rows:
            heir = child
    return heir if heir and closed_rows < heir.rows else None


def _where(counts: Counts, which: Flags | Integers) -> Counts:
    places = which.nonzero()[0] if which.dtype == bool else which
    return Counts(counts.keys[places], counts.rows[places])


def _joined(parts: Sequence[Counts]) -> Counts:
    if len(parts) <= 1:
        return parts[0] if parts else _NOTHING
    return Counts(*map(np.concatenate, zip(*parts, strict=True)))
