"""Alembic revisions of the store.

A revision is `versions/NNNN_topic.py`, with `revision = "NNNN"`. MySQL commits each DDL statement
by itself, so a revision may be cut short anywhere and run again: build it from `steps`.
A released revision never changes, and imports nothing from `id3sql.store`.
"""
