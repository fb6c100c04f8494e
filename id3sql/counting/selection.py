"""Which columns a tree may split on, and why the others are left out."""

from dataclasses import dataclass

from id3sql.errors import UsageError
from id3sql.sql.schema import Column
from id3sql.table.source import Source
from id3sql.tree import DatePart, Feature, Kind, Settings
from id3sql.tree.values import coerce


@dataclass(frozen=True, slots=True)
class InputColumn:
    column: Column
    kind: Kind
    is_categorical: bool
    fixed: Feature | None = None
    """Set where the rows have no say in its codes: for the user's bins, and for a date part."""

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
    forms = {name: _date_forms(source, name, settings) for name in source.columns if name != target}
    derived = {name for each in forms.values() for name in each}
    for name in sorted({*settings.exclude, *settings.features} - derived - {*source.columns}):
        if parts := forms.get(name.partition("(")[2].removesuffix(")")):
            raise UsageError(f"There is no date part {name!r}. Choose from {', '.join(parts)}.")
        source.column(name)
    asked_for = {*settings.features, *settings.categorical, *settings.bins}
    for name in sorted({*settings.features} - derived | {*settings.categorical, *settings.bins}):
        source.usable_column(name)
    if target in settings.features or target in settings.bins:
        raise UsageError(f"{target!r} is the target. Take it out of --features and --bins.")
    if settings.weight in (target, *asked_for):
        raise UsageError(
            f"{settings.weight!r} is the weight, so it cannot also be the target or an input."
            " Give it a second name in a view or a SELECT."
        )
    key = {column.name for column in (*source.key, *source.primary_key)}
    features, left_out = [], {}
    for name, its_forms in forms.items():
        column, named = source.columns[name], asked_for.intersection([name, *its_forms])
        if name == settings.weight:
            left_out[name] = "the weight"
        elif name in settings.exclude:
            left_out[name] = "excluded"
        elif settings.features and not named.intersection(settings.features):
            left_out[name] = "not among the features"
        elif name in key and not named:
            left_out[name] = "key"
        elif name == settings.holdout_by and not named:
            left_out[name] = "chooses the held-out rows"
        elif column.kind is None:
            left_out[name] = f"unusable type {column.type or 'BLOB'}"
        elif not its_forms:
            features.append(_input_column(column, column.kind, settings))
        else:
            wanted = [each for each in its_forms if each in named or name in named or not named]
            features += [its_forms[each] for each in wanted if each not in settings.exclude]
            left_out |= {each: "excluded" for each in wanted if each in settings.exclude}
    return InputColumns(InputColumn(target_column, target_kind, True), tuple(features), left_out)


def absolute_date_name(column: str) -> str:
    """What --features and --exclude call a date itself, apart from its parts."""
    return f"date({column})"


def _date_forms(source: Source, name: str, settings: Settings) -> dict[str, InputColumn]:
    """A date and its parts, by the names that options give them, unless a column has the name."""
    column = source.columns[name]
    is_as_told = settings.classic or name in settings.categorical or name in settings.bins
    if column.kind is None or not column.kind.is_temporal or is_as_told:
        return {}
    itself = name if absolute_date_name(name) in source.columns else absolute_date_name(name)
    forms = {itself: InputColumn(column, column.kind, False)}
    for part in DatePart.all_of(column.kind):
        if (feature := Feature.of_part(part, name)).name not in source.columns:
            derived = source.column_for(feature)
            forms[feature.name] = InputColumn(
                derived, feature.kind, feature.is_categorical, feature
            )
    return forms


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
    return InputColumn(column, kind, False, Feature(name, kind, edges=tuple(sorted(edges))))
