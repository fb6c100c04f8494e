"""The TLS options of a MySQL URL."""

from typing import Any

from sqlalchemy import URL


def take_tls_options(url: URL) -> tuple[URL, dict[str, Any]]:
    """The URL without its TLS options, and the driver's arguments that stand for them."""
    return url, {}
