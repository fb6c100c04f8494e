"""Which columns a tree may split on, and why the others are left out."""

from dataclasses import dataclass

from id3sql.errors import UsageError
from id3sql.sql.schema import Column
from id3sql.table.source import Source
from id3sql.tree import Kind, Settings, Value
from id3sql.tree.values import coerce


@dataclass(frozen=True, slots=True)
class InputColumn:
    column: Column
    kind: Kind
    is_categorical: bool
    edges: tuple[Value, ...] | None = None
    """Set where the user chose the bins."""

    @property
    def name(self) -> str:
        return self.column.name

    @property
    def has_number_bins(self) -> bool:
        return not self.is_categorical and not self.kind.is_temporal


@dataclass(frozen=True, slots=True)
class InputColumns:
    target: InputColumn
    features: tuple[InputColumn, ...]
    left_out: dict[str, str]


def select_columns(source: Source, target: str, settings: Settings) -> InputColumns:
    target_column, target_kind = source.usable_column(target)
    for name in settings.exclude:
        source.column(name)
    asked_for = {*settings.features, *settings.categorical, *settings.bins}
    for name in sorted(asked_for):
        source.usable_column(name)
    if target in settings.features or target in settings.bins:
        raise UsageError(f"{target!r} is the target. Take it out of --features and --bins.")
    key = {column.name for column in (*source.key, *source.primary_key)}
    features, left_out = [], {}
    for name, column in source.columns.items():
        if name == target:
            continue
        if name in settings.exclude:
            left_out[name] = "excluded"
        elif settings.features and name not in settings.features:
            left_out[name] = "not among the features"
        elif name in key and name not in asked_for:
            left_out[name] = "key"
        elif name == settings.holdout_by and name not in asked_for:
            left_out[name] = "chooses the held-out rows"
        elif column.kind is None:
            left_out[name] = f"unusable type {column.type or 'BLOB'}"
        else:
            features.append(_input_column(column, column.kind, settings))
    return InputColumns(InputColumn(target_column, target_kind, True), tuple(features), left_out)


def _input_column(column: Column, kind: Kind, settings: Settings) -> InputColumn:
    name = column.name
    if name not in settings.bins:
        is_categorical = settings.classic or name in settings.categorical or not kind.is_ordered
        return InputColumn(column, kind, is_categorical)
    if kind is Kind.TEXT:
        raise UsageError(f"--bins needs numbers or dates, but {name!r} is text.")
    try:
        edges = {coerce(edge, kind) for edge in settings.bins[name]}
    except ValueError as error:
        raise UsageError(f"--bins for {name!r}: {error}.") from None
    if isinstance(settings.bins[name], str) or not edges or None in edges or len(edges) > 1000:
        raise UsageError(f"--bins for {name!r} needs from 1 to 1,000 edges, as in age=30,50.")
    return InputColumn(column, kind, False, tuple(sorted(edges)))
