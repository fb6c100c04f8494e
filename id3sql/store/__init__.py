"""Models, their versions and scoring runs, as plain rows."""

from id3sql.store.store import Store
from id3sql.store.versions import Model, Version

__all__ = ["Model", "Store", "Version"]
