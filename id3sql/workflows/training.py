"""From a table to a tree."""

import time
from dataclasses import replace
from typing import Any

from id3sql.arguments import checked
from id3sql.counting.growth import Progress
from id3sql.counting.planner import DEFAULT_SERVER_MEMORY
from id3sql.evaluation.evaluate import cross_validate, measure_holdout, setback_notes
from id3sql.report.progress import reporting
from id3sql.report.summary import TrainingPlan
from id3sql.table import Table
from id3sql.table.reader import DEFAULT_CONNECTIONS, Reader
from id3sql.tree import Origin, Settings, Tree
from id3sql.workflows.trainer import Trainer


@checked
def train(
    table: Table,
    target: str,
    *,
    where: str | None = None,
    connections: int = DEFAULT_CONNECTIONS,
    server_memory: int = DEFAULT_SERVER_MEMORY,
    progress: Progress | None = None,
    **options: Any,
) -> Tree:
    """Grow a tree that predicts the target column, from count queries.

    `options` are the fields of `Settings`. `connections` and `server_memory` (in MB) bound what
    training takes of the server, and never change the tree.
    """
    settings, table = _settings(table, options), table.filter(where)
    started = time.perf_counter()
    with reporting(progress) as report, table.open(connections) as reader:
        report("Finding categories and bins", None)
        trainer = Trainer(reader, target, settings, server_memory)
        tree, fold_trees = trainer.with_profile(lambda profile: trainer.grow(profile, report))
        evaluations, held_out = [], {}
        if trainer.holdout is not None:
            measured = measure_holdout(reader, tree, trainer.holdout)
            evaluations, held_out = [measured.evaluation], dict(measured.by_node)
        if trainer.fold is not None:
            evaluations.append(
                cross_validate(reader, tree, fold_trees, trainer.fold, *trainer.not_held_out)
            )
        tested = map(reader.source.usable_column, tree.columns)
        tree = tree.with_training(
            origin=_origin(reader, table),
            has_zone={each.name: each.has_zone for each, kind in tested if kind.is_temporal},
            from_frame=reader.source.is_frame,
            evaluations=(*(each.to_dict() for each in evaluations), *tree.training.evaluations),
            held_out_from=trainer.held_out_from,
            queries=reader.queries,
            scans=reader.scans,
            seconds=time.perf_counter() - started,
            **held_out,
        )
    return tree.with_training(notes=(*tree.training.notes, *setback_notes(tree)))


@checked
def plan_training(
    table: Table,
    target: str,
    *,
    where: str | None = None,
    connections: int = DEFAULT_CONNECTIONS,
    server_memory: int = DEFAULT_SERVER_MEMORY,
    **options: Any,
) -> TrainingPlan:
    """A dry run: find the columns and the counting path, but code and count nothing more."""
    settings = _settings(table, options)
    with table.filter(where).open(connections) as reader:
        trainer = Trainer(reader, target, settings, server_memory)
        return trainer.with_profile(trainer.plan)


def _settings(table: Table, options: dict[str, Any]) -> Settings:
    """With the categories that a frame declares, so that they hold in a retraining too."""
    settings = Settings.of(options)
    declared = [
        name
        for name in table.database.categorical
        if name not in (*settings.categorical, *settings.bins, settings.weight)
    ]
    return replace(settings, categorical=(*settings.categorical, *declared))


def _origin(reader: Reader, table: Table) -> Origin | None:
    source = reader.source
    if source.is_frame:
        return None
    # Afresh, as training may have read rows that arrived while it ran.
    keys = reader.find_keys() if source.is_keyed_by_one_index else range(0)
    return Origin(
        source=table.source,
        where=table.where,
        key=tuple(column.name for column in source.key),
        highest_key=keys.stop - 1 if keys else None,
    )
