"""Counts in, tree out: criteria, splits, growth, pruning and binning, with no SQL."""

from id3sql.learn.binning import choose_edges
from id3sql.learn.counter import FINISHED, ROOT, Branch, Counter, Counts, Layout, Split
from id3sql.learn.decisions import decision_for
from id3sql.learn.growth import grow

__all__ = [
    "FINISHED",
    "ROOT",
    "Branch",
    "Counter",
    "Counts",
    "Layout",
    "Split",
    "choose_edges",
    "decision_for",
    "grow",
]
