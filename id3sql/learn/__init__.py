"""Counts in, tree out: criteria, splits, growth, pruning and binning, with no SQL."""
