"""Choosing among the splits that a node's columns offer."""

from typing import NamedTuple

import numpy as np

from id3sql.learn import evidence
from id3sql.learn.counter import Integers
from id3sql.learn.offers import NO_OFFER, TIE, Offers
from id3sql.learn.runs import Floats
from id3sql.tree import Settings

CLASSIC_MIN_GAIN = 1e-6
_MORE_THAN_ANY_GAIN = 64


class Verdict(NamedTuple):
    gains: Floats
    """For each node and feature, the gain by the criterion, or NO_OFFER."""
    nodes: Integers
    """The nodes that split."""
    features: Integers
    """What each of those splits on."""


class Judge:
    """Picks each node's column. It must see the levels in order, from the root down."""

    def __init__(self, settings: Settings, features: int, rows: int, least_score: float) -> None:
        self._settings = settings
        self._least_score = least_score
        self._trial_levels = 0 if settings.classic else evidence.trial_levels(rows)
        self._keeps_records = rows >= evidence.SMALL_TABLE
        default_min_gain = CLASSIC_MIN_GAIN if settings.classic else 0.0
        self._min_gain = default_min_gain if settings.min_gain is None else settings.min_gain
        # Whole bits, so that the order of the batches cannot change their sum.
        self._records = np.zeros(features, dtype=np.int64)
        self._credits = np.zeros(features)
        self._depth = 0

    def choose(self, offers: Offers, scores: Floats, rows: Integers, depth: int) -> Verdict:
        """`scores` are the offers' bits less their charges, and `rows` the nodes' sizes."""
        gains, bits, spreads, scores = (each.reshape(len(rows), -1) for each in (*offers, scores))
        is_ratio = self._settings.criterion == "gain-ratio"
        spreads = np.maximum(spreads, TIE)
        shown = np.where(gains == NO_OFFER, NO_OFFER, gains / spreads) if is_ratio else gains
        bar = evidence.LEAST_TRIAL_SCORE if depth < self._trial_levels else self._least_score
        allowed = (shown >= self._min_gain - TIE) & (scores > bar)

        merits, credits = gains, np.zeros_like(gains)
        if not self._settings.classic:
            # Whatever the criterion, a gain loses the share of its bits that the charge takes.
            # A split under the bar ranks below all others.
            gain_a_bit = gains / np.maximum(bits, TIE)
            excess = scores - self._least_score
            merits = np.where(excess > 0, gain_a_bit * scores, excess / rows[:, None])
            credits = (excess > 0) * gain_a_bit * self._credits_at(depth, scores)
        if is_ratio:
            # As in C4.5, only gains of at least the average compete, or slivers would win.
            rivals = allowed & (merits >= 0)
            means = (merits * rivals).sum(axis=1) / np.maximum(rivals.sum(axis=1), 1)
            competes = merits >= means[:, None] - TIE
            merits = np.where(competes, merits / spreads, merits - _MORE_THAN_ANY_GAIN)
            credits *= competes / spreads

        nodes = np.flatnonzero(allowed.any(axis=1))
        merits = np.where(allowed, merits, -np.inf)[nodes]
        best = merits[np.arange(len(nodes)), (merits + credits[nodes]).argmax(axis=1)]
        return Verdict(shown, nodes, (np.abs(merits - best[:, None]) <= TIE).argmax(axis=1))

    def _credits_at(self, depth: int, scores: Floats) -> Floats:
        """What each column has earned at the levels above. These scores count from the next."""
        if depth > self._depth and self._keeps_records:
            self._depth, self._credits = depth, evidence.credits(self._records)
        self._records += np.maximum(scores + 1e-6, 0).astype(np.int64).sum(axis=0)
        return self._credits
