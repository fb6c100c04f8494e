"""Giving each branch of a grown tree all the codes that it is to take."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain

from id3sql.learn.binning import Thresholds
from id3sql.learn.node import GrowingNode
from id3sql.tree import NULL_CODE, Feature


def place_thresholds(root: GrowingNode, features: Sequence[Feature]) -> None:
    """Widen the children's bins until they meet, and cover all that can reach their parent."""
    thresholds = [Thresholds(each.edges) for each in features]
    spans = [(1, each.last_code) for each in features]

    def visit(node: GrowingNode) -> None:
        at = node.feature
        if features[at].is_categorical:
            ranged = []
        else:
            ranged = sorted((c for c in node.children if c.codes != (NULL_CODE,)), key=lowest_code)
        low, top = whole = spans[at]
        for child, following in zip(ranged, [*ranged[1:], None], strict=False):
            high = top
            if following is not None:
                high = thresholds[at].between(child.codes[-1], lowest_code(following))
            child.codes = (*child.codes[: child.codes[0] == NULL_CODE], low, high)
            low = high + 1
        for child in node.children:
            if child.children:
                spans[at] = (
                    (child.codes[-2], child.codes[-1]) if ranged and child.codes[-1] else whole
                )
                visit(child)
        spans[at] = whole

    if root.children:
        visit(root)


def move_null_tests_to_dates(root: GrowingNode, features: Sequence[Feature]) -> None:
    """A test for NULL costs least on one of a date's parts, but is about the date itself."""
    positions = {each.name: at for at, each in enumerate(features)}
    dates = {
        at: positions[each.column]
        for at, each in enumerate(features)
        if each.part and each.column in positions
    }
    for node in root.walk() if dates else ():
        is_null = [child.codes == (NULL_CODE,) for child in node.children]
        if node.feature in dates and sorted(is_null) == [False, True]:
            node.feature = dates[node.feature]
            node.children[is_null.index(False)].codes = (1, features[node.feature].last_code)


def drop_unreachable(root: GrowingNode, features: Sequence[Feature]) -> None:
    """Counts of changing rows can show codes at a node that the tests above it rule out."""
    reaching: list[frozenset[int] | None] = [None] * len(features)

    def spelled_out(codes: tuple[int, ...], at: int) -> Iterable[int]:
        if features[at].is_categorical or codes == (NULL_CODE,):
            return codes
        has_null = codes[0] == NULL_CODE
        return chain(codes[:has_null], range(codes[has_null], codes[-1] + 1))

    def visit(node: GrowingNode) -> None:
        while node.children and (whole := reaching[node.feature]) is not None:
            children = node.children
            for child in children:
                codes = sorted(whole.intersection(spelled_out(child.codes, node.feature)))
                is_cut = len(codes) > 3 and not features[node.feature].is_categorical
                child.codes = (*codes[:2], codes[-1]) if is_cut else tuple(codes)
            if all(child.codes for child in children):
                break
            node.keep_children([child for child in children if child.codes])
        at = node.feature
        for child in (each for each in node.children if each.children):
            whole, reaching[at] = reaching[at], frozenset(spelled_out(child.codes, at))
            visit(child)
            reaching[at] = whole

    visit(root)


def cover(root: GrowingNode, known: Mapping[int, frozenset[int]]) -> None:
    """Send each known code that no branch takes down the largest, if it can reach the node.

    `known` has, for each feature, the categories or the NULL that the table has rows with.
    """
    reaching = dict(known)

    def visit(node: GrowingNode) -> None:
        at = node.feature
        whole = reaching[at]
        if missing := whole.difference(*(child.codes for child in node.children)):
            largest = max(node.children, key=lambda child: child.weight)
            largest.codes = tuple(sorted([*missing, *largest.codes]))
        for child in node.children:
            if child.children:
                reaching[at] = whole.intersection(child.codes)
                visit(child)
        reaching[at] = whole

    if root.children:
        visit(root)


def lowest_code(node: GrowingNode) -> int:
    """NULL aside, which comes last where it stands alone."""
    codes = node.codes
    return codes[0] or (codes[1] if len(codes) > 1 else 2**31)
