"""Where the boxes of a top-down picture go, so that none touch."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Generic, TypeVar

T = TypeVar("T")


@dataclass(eq=False)
class Box(Generic[T]):
    content: T
    width: float
    children: list["Box[T]"] = field(default_factory=list)
    x: float = 0
    """Its centre."""


def levels(root: Box[T]) -> Iterator[list[Box[T]]]:
    """The boxes at each depth, from left to right."""
    level = [root]
    while level:
        yield level
        level = [child for box in level for child in box.children]


def arrange(root: Box[T], gap: float) -> float:
    """Set every `x`, with the leftmost box starting at 0. Returns the width of the whole."""
    outline = _pack(root, gap)
    root.x = -min(left for left, _ in outline)
    for level in levels(root):
        for box in level:
            for child in box.children:
                child.x += box.x
    return root.x + max(right for _, right in outline)


def _pack(box: Box[T], gap: float) -> list[tuple[float, float]]:
    """Place the children relative to the box. Returns the subtree's two edges at each depth."""
    outline: list[tuple[float, float]] = []
    for child in box.children:
        edges = _pack(child, gap)
        beside = zip(outline, edges, strict=False)
        child.x = max((taken + gap - left for (_, taken), (left, _) in beside), default=0)
        for depth, (left, right) in enumerate(edges):
            if depth < len(outline):
                outline[depth] = (outline[depth][0], right + child.x)
            else:
                outline.append((left + child.x, right + child.x))
    middle = box.children[-1].x / 2 if box.children else 0
    for child in box.children:
        child.x -= middle
    below = [(left - middle, right - middle) for left, right in outline]
    return [(-box.width / 2, box.width / 2), *below]
