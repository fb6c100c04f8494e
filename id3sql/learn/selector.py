"""Choosing among the columns' candidates."""

from typing import NamedTuple

import numpy as np

from id3sql.learn import penalties
from id3sql.learn.candidates import NO_CANDIDATE, TIE, SplitCandidates
from id3sql.learn.ragged import Floats, Integers
from id3sql.tree import Settings

CLASSIC_MIN_GAIN = 1e-6
_MORE_THAN_ANY_GAIN = 64


class Selection(NamedTuple):
    gains: Floats
    """Shape (nodes, features): the gain by the criterion, or NO_CANDIDATE."""
    nodes: Integers
    """The nodes that split."""
    features: Integers
    """What each of those splits on."""


class FeatureSelector:
    """Picks each node's column. It must see the levels in order, from the root down."""

    def __init__(
        self,
        settings: Settings,
        features: int,
        rows: int,
        min_score: float,
        *,
        lookahead_levels: int | None = None,
    ) -> None:
        self._settings = settings
        self._min_score = min_score
        if lookahead_levels is None:
            lookahead_levels = 0 if settings.classic else penalties.lookahead_levels(rows)
        self._lookahead_levels = lookahead_levels
        default_min_gain = CLASSIC_MIN_GAIN if settings.classic else 0.0
        self._min_gain = default_min_gain if settings.min_gain is None else settings.min_gain
        # Whole bits, so that the order of the batches cannot change their sum.
        self.past_scores = np.zeros(features, dtype=np.int64)
        self._bonus = np.zeros(features)
        self._depth = 0

    def choose(
        self,
        candidates: SplitCandidates,
        scores: Floats,
        rows: Integers,
        exact: Integers,
        depth: int,
    ) -> Selection:
        """`scores`, of shape (columns,), are bits less penalties. `rows` has shape (nodes,).

        The `exact` columns determine the class, and need no least score.
        """
        gains, bits, split_entropy, scores = (
            each.reshape(len(rows), -1) for each in (*candidates, scores)
        )
        is_ratio = self._settings.criterion == "gain-ratio"
        split_entropy = np.maximum(split_entropy, TIE)
        shown = (
            np.where(gains == NO_CANDIDATE, NO_CANDIDATE, gains / split_entropy)
            if is_ratio
            else gains
        )
        allowed = (shown >= self._min_gain - TIE) & (scores > penalties.BELOW_ANY_SCORE)
        if self._settings.prune:
            columns = np.count_nonzero(gains != NO_CANDIDATE, axis=1, keepdims=True)
            floor = self._min_score + penalties.choice_bits(columns)
            if depth < self._lookahead_levels:
                floor[:] = penalties.MIN_LOOKAHEAD_SCORE
            passes = scores > floor
            passes.flat[exact] = True
            allowed &= passes

        adjusted, bonus = gains, np.zeros_like(gains)
        if not self._settings.classic:
            # Whatever the criterion, a gain loses the share of its bits that the penalty takes.
            # A split under min_score ranks below all others.
            gain_per_bit = gains / np.maximum(bits, TIE)
            excess = scores - self._min_score
            adjusted = np.where(excess > 0, gain_per_bit * scores, excess / rows[:, None])
            bonus = (excess > 0) * gain_per_bit * self._bonus_at(depth, scores)
        if is_ratio:
            # As in C4.5, only gains of at least the average compete, or slivers would win.
            rivals = allowed & (adjusted >= 0)
            means = (adjusted * rivals).sum(axis=1) / np.maximum(rivals.sum(axis=1), 1)
            competes = adjusted >= means[:, None] - TIE
            adjusted = np.where(competes, adjusted / split_entropy, adjusted - _MORE_THAN_ANY_GAIN)
            bonus *= competes / split_entropy

        nodes = np.flatnonzero(allowed.any(axis=1))
        adjusted = np.where(allowed, adjusted, -np.inf)[nodes]
        best = adjusted[np.arange(len(nodes)), (adjusted + bonus[nodes]).argmax(axis=1)]
        return Selection(shown, nodes, (np.abs(adjusted - best[:, None]) <= TIE).argmax(axis=1))

    def _bonus_at(self, depth: int, scores: Floats) -> Floats:
        """What each column has earned at the levels above. These scores count from the next."""
        if depth > self._depth:
            self._depth, self._bonus = depth, penalties.prior_bonus(self.past_scores)
        self.past_scores += np.maximum(scores + 1e-6, 0).astype(np.int64).sum(axis=0)
        return self._bonus
