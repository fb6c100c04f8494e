"""A node, a few features' codes and the class as one integer to group by, and back again."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from id3sql.engines.aggregator import NODE, Groups
from id3sql.learn.counts import Counts, Layout
from id3sql.learn.ragged import Integers
from id3sql.sql.compose import Sql, join, sql
from id3sql.sql.conditions import Coding

_WORD_BITS = 62
_NO_GROUPS = (np.zeros(0, dtype=np.int64),) * 2


class Field(NamedTuple):
    """One number inside a packed integer: packed // unit % radix."""

    unit: int
    radix: int

    @property
    def mask(self) -> int:
        """Its bits, where unit and radix are powers of two."""
        return self.unit * (self.radix - 1)


@dataclass(frozen=True, slots=True)
class FeatureGroup:
    """Features that one query counts jointly. Their own counts are its margins."""

    key: Sql
    label: Field
    features: dict[int, Field]
    node: Field | None
    """None where only one node is counted."""


class Packing(ABC):
    """How a row's codes are held, and so how they make a key."""

    def __init__(self, target: Coding, codings: Sequence[Coding]) -> None:
        self.target = target
        self.codings = codings
        self.columns: dict[Sql, Sql] = {}
        """The columns that keys are made of, each with its expression on a source row."""

    @abstractmethod
    def stored(self, feature: int) -> tuple[Sql, int]:
        """A feature's integer in a table of the `columns`, and the step between two codes."""

    @abstractmethod
    def can_join(self, features: Sequence[int], nodes: int) -> bool: ...

    @abstractmethod
    def group(self, features: Sequence[int], nodes: int) -> FeatureGroup: ...

    def columns_of(self, features: Sequence[int]) -> Mapping[Sql, Sql]:
        """At least those of `columns` that these features' keys are made of."""
        return self.columns

    def feature_groups(
        self, codes_in_use: Mapping[int, int], nodes: int, max_groups: int
    ) -> list[FeatureGroup]:
        """As few as can be, by first fit. A query then returns about `max_groups` rows at most."""
        room = max_groups // nodes // (len(self.target.codes) - 2)
        packed: list[tuple[list[int], int]] = []
        for feature in sorted(codes_in_use, key=lambda at: -codes_in_use[at]):
            for at, (features, groups) in enumerate(packed):
                wider = [*features, feature], groups * codes_in_use[feature]
                if wider[1] <= room and self.can_join(wider[0], nodes):
                    packed[at] = wider
                    break
            else:
                packed.append(([feature], codes_in_use[feature]))
        return [self.group(features, nodes) for features, _ in packed or [([], 1)]]


class SeparateCodes(Packing):
    """A column for each code, so that a query works out only those that it needs."""

    def __init__(self, target: Coding, codings: Sequence[Coding]) -> None:
        super().__init__(target, codings)
        self.columns[Sql("label")] = target.expression
        self.columns |= {sql("c{}", at): each.expression for at, each in enumerate(codings)}

    def stored(self, feature: int) -> tuple[Sql, int]:
        return sql("c{}", feature), 1

    def columns_of(self, features: Sequence[int]) -> Mapping[Sql, Sql]:
        names = [Sql("label"), *(sql("c{}", at) for at in features)]
        return {name: self.columns[name] for name in names}

    def can_join(self, features: Sequence[int], nodes: int) -> bool:
        return self._fields(features, nodes)[-1].mask.bit_length() <= _WORD_BITS

    def group(self, features: Sequence[int], nodes: int) -> FeatureGroup:
        label, *codes, node = self._fields(features, nodes)
        terms = [Sql("label")]
        terms += [sql("c{} * {}", at, code.unit) for at, code in zip(features, codes, strict=True)]
        if nodes > 1:
            terms.append(sql("{} * {}", NODE, node.unit))
        key = sql("({})", join(terms, " + "))
        return FeatureGroup(
            key, label, dict(zip(features, codes, strict=True)), node if nodes > 1 else None
        )

    def _fields(self, features: Sequence[int], nodes: int) -> list[Field]:
        fields = [Field(1, len(self.target.codes))]
        for radix in (*(len(self.codings[at].codes) for at in features), nodes + 1):
            fields.append(Field(fields[-1].unit * fields[-1].radix, radix))
        return fields


class PackedWords(Packing):
    """Codes as bit fields of a few integers, each of which also holds the class.

    Such a row is quick to copy, and one mask makes the key of any features in a word.
    """

    def __init__(self, target: Coding, codings: Sequence[Coding]) -> None:
        super().__init__(target, codings)
        self._label = Field(1, 1 << _bits(target))
        self.fields: dict[int, tuple[Sql, Field]] = {}
        """The word that holds each feature, and where."""
        for at, features in enumerate(_share_out(codings, _WORD_BITS - _bits(target))):
            word, terms, unit = sql("w{}", at), [target.expression], self._label.radix
            for feature in features:
                self.fields[feature] = word, Field(unit, 1 << _bits(codings[feature]))
                terms.append(sql("({}) * {}", codings[feature].expression, unit))
                unit <<= _bits(codings[feature])
            self.columns[word] = join(terms, " + ")

    def stored(self, feature: int) -> tuple[Sql, int]:
        word, bits = self.fields[feature]
        return sql("({} & {})", word, bits.mask), bits.unit

    def can_join(self, features: Sequence[int], nodes: int) -> bool:
        is_one_word = len({self.fields[feature][0] for feature in features}) == 1
        return is_one_word and _gap(self._mask(features), nodes) is not None

    def group(self, features: Sequence[int], nodes: int) -> FeatureGroup:
        word = self.fields[features[0]][0] if features else next(iter(self.columns))
        mask = self._mask(features)
        key = sql("({} & {})", word, mask)
        if node := _gap(mask, nodes) if nodes > 1 else None:
            key = sql("({} + {} * {})", key, NODE, node.unit)
        assert node or nodes == 1, "one feature always leaves room for any batch of nodes"
        return FeatureGroup(key, self._label, {at: self.fields[at][1] for at in features}, node)

    def _mask(self, features: Sequence[int]) -> int:
        return self._label.mask + sum(self.fields[feature][1].mask for feature in features)


def _bits(coding: Coding) -> int:
    return (len(coding.codes) - 1).bit_length()


def _share_out(codings: Sequence[Coding], bits_per_word: int) -> list[list[int]]:
    """The features of each word: wide and narrow ones together, as those join best."""
    bits = [_bits(each) for each in codings]
    words: list[list[int]] = [[] for _ in range(max(1, -(-sum(bits) // bits_per_word)))]
    used = [0] * len(words)
    for feature in sorted(range(len(bits)), key=lambda at: -bits[at]):
        emptiest = used.index(min(used))
        if used[emptiest] + bits[feature] > bits_per_word:
            emptiest = len(words)
            words.append([])
            used.append(0)
        words[emptiest].append(feature)
        used[emptiest] += bits[feature]
    return words


def _gap(mask: int, nodes: int) -> Field | None:
    """The lowest bits outside the mask that can hold a node."""
    bits = nodes.bit_length()
    shift = f"{mask:0{_WORD_BITS}b}"[::-1].find("0" * bits)
    return None if shift < 0 else Field(1 << shift, 1 << bits)


def joined(parts: Iterable[Groups]) -> Groups:
    """Each key once, in order, with the sum of its rows."""
    keys, rows = map(np.concatenate, zip(_NO_GROUPS, *parts, strict=True))
    if not len(keys):
        return keys, rows
    if keys.max() <= min(8 * len(keys) + 4096, 2**21):
        totals = np.bincount(keys, rows)  # exact, since no count nears 2^53
        present = np.flatnonzero(totals > 0)
        return present, totals[present].astype(np.int64)
    order = np.argsort(keys)
    keys, rows = keys[order], rows[order]
    starts = np.flatnonzero(np.diff(keys, prepend=-1))
    return keys[starts], np.add.reduceat(rows, starts)


class Unpacking:
    def __init__(self, layout: Layout, target: Coding, codings: Sequence[Coding]) -> None:
        self.layout = layout
        self._cells = [
            np.asarray(each.codes, dtype=np.int64) + offset
            for each, offset in zip(codings, layout.offsets.tolist(), strict=True)
        ]
        self._target_codes = np.asarray(target.codes, dtype=np.int64)

    def target_counts(self, group: FeatureGroup, counted: Groups) -> Integers:
        """The rows with each of the target's codes."""
        codes = self._target_codes[_field_of(counted[0], group.label)]
        return np.bincount(codes, counted[1], len(self._target_codes)).astype(np.int64)

    def margins(self, group: FeatureGroup, counted: Groups) -> list[Groups]:
        """Each feature's counts, under the layout's keys but with nodes numbered from 0."""
        layout, (keys, rows) = self.layout, counted
        classes = self._target_codes[_field_of(keys, group.label)] - 1
        # Rows whose class arrived after the profile, or went, are left out.
        if not (known := (classes >= 0) & (classes < layout.classes)).all():
            keys, rows, classes = keys[known], rows[known], classes[known]
        first_cell = (_field_of(keys, group.node) - 1) * layout.cells if group.node else 0
        margins = []
        for feature, field in group.features.items():
            cells = first_cell + self._cells[feature][_field_of(keys, field)]
            margin = cells * layout.classes + classes, rows
            margins.append(joined([margin]) if len(group.features) > 1 else margin)
        return margins

    def counts(self, margins: Iterable[Groups], nodes: range) -> Counts:
        keys, rows = joined(margins)
        return Counts(keys + nodes.start * self.layout.cells * self.layout.classes, rows)


def _field_of(keys: Integers, field: Field) -> Integers:
    return keys // field.unit % field.radix
