"""A model's answers for all the rows of a frame."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from id3sql.frames.columns import FrameColumn
from id3sql.frames.frame import Frame
from id3sql.frames.walking import Indexes, find_stops
from id3sql.tree import Kind, Tree
from id3sql.tree.boosting import MAX_GAP, odds_at

Floats = NDArray[np.float64]


class Answers:
    """As `Tree.answer`, with a row of each array for each row."""

    def __init__(self, tree: Tree, columns: Mapping[str, FrameColumn], rows: int) -> None:
        self._tree = tree
        self._stops = find_stops(tree, columns, rows)
        self.node_ids = self._stops[0]

    @cached_property
    def amounts(self) -> Floats:
        tree = self._tree
        if tree.boosting is None or tree.regression is None:
            return self.by_node([each.label for each in tree.places])
        excess = self.by_node([p.node.amounts and p.node.amounts.excess for p in tree.places])
        scale = tree.regression.scale
        amounts: Floats = self._scores[:, 0] * scale.step + scale.centre + excess
        return amounts

    @cached_property
    def labels(self) -> Indexes:
        """Indexes of the classes."""
        tree, decision = self._tree, self._tree.decision
        if tree.boosting is None:
            return self.by_node([tree.group_of(each.label) for each in tree.places])
        weighted = self._odds * np.array(decision.weights or 1, float)
        if decision.threshold is not None and (at := decision.positive) is not None:
            weighted[:, at] = np.where(self.probability(at) >= decision.threshold, np.inf, -1)
        labels: Indexes = weighted.argmax(axis=1)
        return labels

    def probability(self, label: int | Indexes) -> Floats:
        """Of one class, or of a class for each row."""
        if self._tree.boosting is None:
            return np.asarray(self._node_probabilities[self.node_ids, label])
        return np.asarray(self._odds[np.arange(len(self._odds)), label] / self._total_odds)

    def by_node(self, values: list[Any]) -> NDArray[Any]:
        return np.array(values).take(self.node_ids)

    @cached_property
    def _node_probabilities(self) -> Floats:
        return np.array([each.probabilities for each in self._tree.places])

    @cached_property
    def _scores(self) -> NDArray[np.int64]:
        assert self._tree.boosting is not None
        trees = zip(self._tree.boosting.scores, self._stops, strict=True)
        scores: Any = sum(np.array(by_node).take(stops, axis=0) for by_node, stops in trees)
        return np.asarray(scores)

    @cached_property
    def _odds(self) -> NDArray[np.int64]:
        scores = self._scores if self._scores.shape[1] > 1 else self._scores * [0, 1]
        gaps = np.minimum(scores.max(axis=1, keepdims=True) - scores, MAX_GAP)
        odds: NDArray[np.int64] = np.array([*map(odds_at, range(MAX_GAP + 1))]).take(gaps)
        return odds

    @cached_property
    def _total_odds(self) -> NDArray[np.int64]:
        total: NDArray[np.int64] = self._odds.sum(axis=1)
        return total


def score_frame(tree: Tree, native: object, reasons: int) -> Any:
    frame = Frame(native)
    answers, nulls = Answers(tree, frame, frame.rows), np.full(frame.rows, np.nan)
    scores: dict[str, Any] = {"prediction": None, "confidence": nulls, "p_positive": nulls}
    if tree.regression:
        scores["prediction"] = answers.amounts
    else:
        is_boolean = tree.target_kind is Kind.BOOLEAN and set(tree.classes) <= {0, 1}
        classes = [*map(bool, tree.classes)] if is_boolean else [*tree.classes]
        scores["prediction"] = classes, answers.labels
        scores["confidence"] = answers.probability(answers.labels)
        if tree.positive is not None:
            scores["p_positive"] = answers.probability(tree.positive)
    scores["node_id"] = answers.node_ids
    return frame.alike(scores | _reasons(tree, answers, reasons))


def _reasons(tree: Tree, answers: Answers, count: int) -> dict[str, Any]:
    if not count:
        return {}
    by_node, places = [*map(tree.reasons, tree.places), ()], answers.node_ids
    if tree.has_reasons_by_label:
        own = answers.by_node([tree.group_of(each.label) for each in tree.places])
        places = np.where(answers.labels == own, places, len(tree.places))
    return {
        f"reason_{at + 1}": ([each[at] if at < len(each) else None for each in by_node], places)
        for at in range(count)
    }
