"""What users call: train, score, promote, schedule."""

import lazy_loader

# These two are public as whole modules: `id3sql.models` and `id3sql.schedules`.
__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, submodules=["models", "schedules"])
