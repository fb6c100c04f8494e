"""Data frames and arrays: as a table to train on, and as rows to score."""
