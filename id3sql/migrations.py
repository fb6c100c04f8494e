"""Stands for the top-level `migrations/` in a clone. Once installed, that folder hides it."""

from pathlib import Path

__path__ = [str(Path(__file__).parents[1] / "migrations")]
