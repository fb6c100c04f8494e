"""Results that print as their command does, and draw themselves in a notebook."""

from typing import Any


class Displayed:
    """The renderers lie above every result's module, and load only when they are wanted."""

    __slots__ = ()

    def __str__(self) -> str:
        from id3sql.report.results import text_of

        return text_of(self)

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        from id3sql.report.notebook import result_html

        return result_html(self)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        return {"text/plain": str(self)}
