"""Lists of models and versions, as text."""

from collections.abc import Sequence
from textwrap import shorten

from id3sql.report.columns import aligned
from id3sql.store import Model, Version

_FACTS = ("target", "rows", "leaves", "depth", "saved (UTC)", "trained on")


def models_text(models: Sequence[Model]) -> str:
    """A line a model, with the facts of its live version."""
    if not models:
        return "There are no models yet. Train one with `id3sql train`."
    rows = [
        (each.name, each.live.number, each.latest.number, *_facts(each.live)) for each in models
    ]
    return aligned(("model", "live", "latest", *_FACTS), rows)


def versions_text(model: Model) -> str:
    rows = [(each, "live" if each.is_live else "", *_facts(each)) for each in model.versions]
    return aligned(("version", "", *_FACTS), rows)


def _facts(version: Version) -> tuple[object, ...]:
    source = version.source or "(imported)"
    source += f" where {version.where}" if version.where else ""
    return (
        version.target,
        f"{version.rows:,}",
        f"{version.leaves:,}",
        version.depth,
        f"{version.created_at:%Y-%m-%d %H:%M}",
        shorten(source, 70, placeholder=" …"),
    )
