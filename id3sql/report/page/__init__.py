"""A tree as one web page."""
