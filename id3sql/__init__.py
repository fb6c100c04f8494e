"""Decision trees that are grown, stored and scored inside your SQL database."""

import lazy_loader

__version__ = "0.1.0"

# Each public name is listed in __init__.pyi and loads on first use, to keep start-up short.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
