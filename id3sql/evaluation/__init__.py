"""Measuring trees: metrics, drift and comparisons of versions. It writes nothing."""
