"""Scoring on a timetable: events, the worker, and their health."""
