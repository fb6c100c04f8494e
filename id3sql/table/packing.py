"""Packing a node, a few columns' codes and the class into one integer to group by."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from id3sql.engines.compose import Sql, join, sql
from id3sql.sql.coding import Coding

NODE = Sql("node")
"""A row's place among the nodes that are being counted, from 1."""

_WORD_BITS = 62


class Digit(NamedTuple):
    """One number inside a packed integer: packed // unit % radix."""

    unit: int
    radix: int

    @property
    def mask(self) -> int:
        """Its bits, where unit and radix are powers of two."""
        return self.unit * (self.radix - 1)


@dataclass(frozen=True, slots=True)
class Bundle:
    """Features that one query counts jointly. Their own counts are its margins."""

    key: Sql
    label: Digit
    features: dict[int, Digit]
    node: Digit | None
    """None where only one node is counted."""


class Packing(ABC):
    """How a row's codes are held, and so how they make a key."""

    def __init__(self, target: Coding, codings: Sequence[Coding]) -> None:
        self.target = target
        self.codings = codings
        self.columns: dict[Sql, Sql] = {}
        """The columns that keys are made of, each with its expression on a source row."""

    @abstractmethod
    def can_join(self, features: Sequence[int], nodes: int) -> bool: ...

    @abstractmethod
    def bundle(self, features: Sequence[int], nodes: int) -> Bundle: ...

    def bundles(self, codes_in_use: Sequence[int], nodes: int, most_groups: int) -> list[Bundle]:
        """As few as can be, by first fit. Features are joined up to about so many groups."""
        room = most_groups // nodes // (len(self.target.codes) - 2)
        joined: list[tuple[list[int], int]] = []
        for feature in sorted(range(len(codes_in_use)), key=lambda at: -codes_in_use[at]):
            for at, (features, groups) in enumerate(joined):
                wider = [*features, feature], groups * codes_in_use[feature]
                if wider[1] <= room and self.can_join(wider[0], nodes):
                    joined[at] = wider
                    break
            else:
                joined.append(([feature], codes_in_use[feature]))
        return [self.bundle(features, nodes) for features, _ in joined or [([], 1)]]


class SeparateCodes(Packing):
    """A column for each code, so that a query works out only those that it needs."""

    def __init__(self, target: Coding, codings: Sequence[Coding]) -> None:
        super().__init__(target, codings)
        self.columns[Sql("label")] = target.expression
        self.columns |= {sql("c{}", at): each.expression for at, each in enumerate(codings)}

    def can_join(self, features: Sequence[int], nodes: int) -> bool:
        return self._digits(features, nodes)[-1].mask.bit_length() <= _WORD_BITS

    def bundle(self, features: Sequence[int], nodes: int) -> Bundle:
        label, *codes, node = self._digits(features, nodes)
        terms = [Sql("label")]
        terms += [sql("c{} * {}", at, code.unit) for at, code in zip(features, codes, strict=True)]
        if nodes > 1:
            terms.append(sql("{} * {}", NODE, node.unit))
        key = sql("({})", join(terms, " + "))
        return Bundle(
            key, label, dict(zip(features, codes, strict=True)), node if nodes > 1 else None
        )

    def _digits(self, features: Sequence[int], nodes: int) -> list[Digit]:
        digits = [Digit(1, len(self.target.codes))]
        for radix in (*(len(self.codings[at].codes) for at in features), nodes + 1):
            digits.append(Digit(digits[-1].unit * digits[-1].radix, radix))
        return digits


class PackedWords(Packing):
    """Codes as bit fields of a few integers, each of which also holds the class.

    Such a row is quick to copy, and one mask makes the key of any features in a word.
    """

    def __init__(self, target: Coding, codings: Sequence[Coding]) -> None:
        super().__init__(target, codings)
        self._label = Digit(1, 1 << _bits(target))
        self.fields: dict[int, tuple[Sql, Digit]] = {}
        """The word that holds each feature, and where."""
        for at, features in enumerate(_share_out(codings, _WORD_BITS - _bits(target))):
            word, terms, unit = sql("w{}", at), [target.expression], self._label.radix
            for feature in features:
                self.fields[feature] = word, Digit(unit, 1 << _bits(codings[feature]))
                terms.append(sql("({}) * {}", codings[feature].expression, unit))
                unit <<= _bits(codings[feature])
            self.columns[word] = join(terms, " + ")

    def can_join(self, features: Sequence[int], nodes: int) -> bool:
        is_one_word = len({self.fields[feature][0] for feature in features}) == 1
        return is_one_word and _gap(self._mask(features), nodes) is not None

    def bundle(self, features: Sequence[int], nodes: int) -> Bundle:
        word = self.fields[features[0]][0] if features else next(iter(self.columns))
        mask = self._mask(features)
        key = sql("({} & {})", word, mask)
        if node := _gap(mask, nodes) if nodes > 1 else None:
            key = sql("({} + {} * {})", key, NODE, node.unit)
        assert node or nodes == 1, "one feature always leaves room for any batch of nodes"
        return Bundle(key, self._label, {at: self.fields[at][1] for at in features}, node)

    def _mask(self, features: Sequence[int]) -> int:
        return self._label.mask + sum(self.fields[feature][1].mask for feature in features)


def _bits(coding: Coding) -> int:
    return (len(coding.codes) - 1).bit_length()


def _share_out(codings: Sequence[Coding], bits_a_word: int) -> list[list[int]]:
    """The features of each word: wide and narrow ones together, as those join best."""
    bits = [_bits(each) for each in codings]
    words: list[list[int]] = [[] for _ in range(max(1, -(-sum(bits) // bits_a_word)))]
    used = [0] * len(words)
    for feature in sorted(range(len(bits)), key=lambda at: -bits[at]):
        emptiest = used.index(min(used))
        if used[emptiest] + bits[feature] > bits_a_word:
            emptiest = len(words)
            words.append([])
            used.append(0)
        words[emptiest].append(feature)
        used[emptiest] += bits[feature]
    return words


def _gap(mask: int, nodes: int) -> Digit | None:
    """The lowest bits outside the mask that can hold a node."""
    bits = nodes.bit_length()
    shift = f"{mask:0{_WORD_BITS}b}"[::-1].find("0" * bits)
    return None if shift < 0 else Digit(1 << shift, 1 << bits)
