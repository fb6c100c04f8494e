"""From a table to a tree."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

from id3sql.arguments import checked
from id3sql.counting.counter import RootCounts, SqlCountSource
from id3sql.counting.planner import DEFAULT_SERVER_MEMORY, CountingPlan, Planner
from id3sql.counting.profile import Profile
from id3sql.counting.repeats import repeat_notes
from id3sql.counting.selection import select_columns
from id3sql.counting.warnings import column_notes, idle_columns, memorised_notes, text_notes
from id3sql.errors import Id3sqlError, UsageError
from id3sql.evaluation.evaluate import evaluate_rows
from id3sql.evaluation.metrics import Basis, Evaluation
from id3sql.evaluation.unseen import unpredicted_notes
from id3sql.learn.grower import grow
from id3sql.learn.limits import USUAL_DEPTH
from id3sql.report.summary import TrainingPlan
from id3sql.sql.compose import Sql, case, sql, unless
from id3sql.sql.hashing import fold
from id3sql.table import Table
from id3sql.table.holdout import in_holdout, splitting_key
from id3sql.table.reader import DEFAULT_CONNECTIONS, Reader
from id3sql.tree import Origin, Settings, Tree
from id3sql.tree.words import feature_words

Progress = Callable[[str, float | None], None]
"""Told what training is doing, and what share of that is done where it is known."""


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
    settings, table = Settings.of(options), table.filter(where)
    report = progress or (lambda doing, share: None)
    started = time.perf_counter()
    report("Finding categories and bins", None)
    with table.open(connections) as reader:
        trainer = _Trainer(reader, target, settings, server_memory)
        with trainer.profiled() as profile:
            tree, fold_trees = trainer.grow(profile, report)
        evaluations = []
        if trainer.holdout is not None:
            evaluations.append(evaluate_rows(reader, tree, Basis.HOLDOUT, trainer.holdout))
        if trainer.fold is not None:
            folds = trainer.fold, fold_trees
            basis = Basis.CROSS_VALIDATION
            evaluations.append(
                evaluate_rows(reader, tree, basis, *trainer.not_held_out, folds=folds)
            )
        training = replace(
            tree.training,
            origin=_origin(reader, table),
            evaluations=tuple(map(Evaluation.to_dict, evaluations)),
            queries=reader.queries,
            seconds=time.perf_counter() - started,
        )
    return replace(tree, training=training)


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
    settings = Settings.of(options)
    with table.filter(where).open(connections) as reader:
        trainer = _Trainer(reader, target, settings, server_memory)
        with trainer.profiled() as profile, trainer.planned(profile, fill=False) as plan:
            grants = [f"SELECT on {reader.source.title}"]
            if grant := reader.aggregator.work_table_grant:
                grants.append(f"{grant}, for the fast counting path")
            return TrainingPlan(
                rows=profile.rows,
                target=target,
                class_count=profile.target.width - 2,
                columns={each.name: feature_words(each) for each in profile.features},
                left_out=profile.left_out,
                counting_path=plan.name,
                reason=plan.reason,
                connections=len(reader.partitions),
                server_memory=plan.server_memory,
                grants=tuple(grants),
            )


class _Trainer:
    def __init__(self, reader: Reader, target: str, settings: Settings, megabytes: int) -> None:
        if megabytes < 0:
            raise UsageError("--server-memory cannot be negative. Give it in MB, such as 512.")
        source = reader.source
        self._reader = reader
        self._whole = source
        self._settings = settings
        self._budget = megabytes * 2**20
        self.selection = select_columns(source, target, settings)
        self.holdout = None if settings.holdout is None else in_holdout(source, settings)
        self.not_held_out = [] if self.holdout is None else [unless(self.holdout)]
        self.fold: Sql | None = None
        if settings.cv is not None:
            self.fold = fold(source.dialect, splitting_key(source, settings), settings.cv)
        self._side = self.fold if self.holdout is None else case([(self.holdout, 1)], 0)

    @contextmanager
    def profiled(self) -> Iterator[Profile]:
        """Inside, the reader reads only the training rows."""
        if self.holdout is not None:
            self._check_both_sides(self.holdout)
        with self._reader.narrowed(*self.not_held_out):
            yield Profile(self._reader, self._whole, self.selection, self._settings)

    @contextmanager
    def planned(self, profile: Profile, *, fill: bool = True) -> Iterator[CountingPlan]:
        with ExitStack() as resources:
            yield Planner(self._reader, profile, self.fold, self._budget).take(resources, fill=fill)

    def grow(self, profile: Profile, report: Progress) -> tuple[Tree, list[Tree]]:
        """The tree, and one without each fold. The rows are coded once for them all."""
        while True:
            report("Coding rows", None)
            with self.planned(profile) as plan:
                counter = SqlCountSource(
                    self._reader, profile, plan, is_reused=self.fold is not None
                )
                start = counter.start()
                overflowing = [each.name for each in start.layout.features if each.is_pooled]
                if start.rows_of_new_classes:
                    overflowing.append(start.target.name)
                if profile.correct(overflowing):  # the sample missed a rare value
                    continue
                tree = self._grow_one(counter, start, report, "Growing the tree")
                fold_trees = [
                    self._grow_one(counter, counter.start(at), report, f"Growing fold {at + 1}")
                    for at in range(self._settings.cv or 0)
                ]
            return self._described(tree, profile, start, plan), fold_trees

    def _grow_one(
        self, counter: SqlCountSource, start: RootCounts, report: Progress, doing: str
    ) -> Tree:
        rows, levels = sum(start.target.counts), 0

        def on_level(open_rows: int) -> None:
            nonlocal levels
            levels += 1
            by_depth = levels / (self._settings.max_depth or USUAL_DEPTH)
            report(doing, min(1, max(by_depth, 1 - open_rows / rows)))

        counter.on_level = on_level
        return grow(counter, start.layout, start.counts, start.target, self._settings)

    def _described(
        self, tree: Tree, profile: Profile, start: RootCounts, plan: CountingPlan
    ) -> Tree:
        reader, features = self._reader, start.layout.features
        chosen = self._settings.categorical
        texts = [each for each in features if each.name not in chosen]
        notes = (
            *tree.training.notes,
            *unpredicted_notes(tree),
            *memorised_notes(tree),
            *text_notes(reader, texts, profile.categories.examples),
            *column_notes(reader, (start.target, *features)),
        )
        if self._settings.holdout_by is None and (side := self._side):
            notes += tuple(repeat_notes(reader.session, self._whole, features, side))
        training = replace(
            tree.training,
            rows_without_target=profile.rows_without_target,
            left_out=profile.left_out | idle_columns(features),
            notes=notes,
            counting_path=plan.name,
        )
        return replace(tree, training=training)

    def _check_both_sides(self, holdout: Sql) -> None:
        source, session = self._reader.source, self._reader.session
        labelled = sql("{} IS NOT NULL", self.selection.target.column.fetched)
        held, kept = (
            session.value(sql("{} LIMIT 1", source.select([1], labelled, side)))
            for side in (holdout, *self.not_held_out)
        )
        if held != kept:
            raise Id3sqlError(
                f"--holdout {self._settings.holdout} sets {'every' if held else 'no'} row aside."
                " Use another share, more rows, or a --holdout-by column with more values."
                " Only the whole part of a number counts, so scale fractions up in a view."
            )


def _origin(reader: Reader, table: Table) -> Origin:
    source = reader.source
    has_one_number = source.is_keyed_by_one_index and reader.keys
    return Origin(
        source=table.source,
        where=table.where,
        key=tuple(column.name for column in source.key),
        highest_key=reader.keys.stop - 1 if has_one_number else None,
    )
