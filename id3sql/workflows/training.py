"""From a table to a tree."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from id3sql.arguments import checked
from id3sql.counting.growth import Growth, Progress, needs_recount
from id3sql.counting.growth_sample import GrowthSample
from id3sql.counting.planner import DEFAULT_SERVER_MEMORY, CountingPlan, Planner
from id3sql.counting.profile import Profile
from id3sql.counting.recounter import MissedRowsError
from id3sql.counting.repeats import repeat_notes
from id3sql.counting.selection import select_columns
from id3sql.counting.warnings import (
    column_notes,
    date_notes,
    idle_columns,
    memorised_notes,
    text_notes,
)
from id3sql.errors import Id3sqlError, UsageError
from id3sql.evaluation.evaluate import by_class, evaluate_counts
from id3sql.evaluation.metrics import Basis, Evaluation
from id3sql.evaluation.unseen import unpredicted_notes
from id3sql.report.summary import TrainingPlan
from id3sql.sql.compose import Sql, case, sql, unless
from id3sql.sql.hashing import fold
from id3sql.table import Table
from id3sql.table.holdout import in_holdout, splitting_key
from id3sql.table.latest import start_of_latest
from id3sql.table.queries import count_by_leaf
from id3sql.table.reader import DEFAULT_CONNECTIONS, Reader
from id3sql.tree import Feature, Origin, Settings, Tree
from id3sql.tree.values import to_json
from id3sql.tree.words import feature_words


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
        evaluations, held_out = [], {}
        if trainer.holdout is not None:
            [counts] = count_by_leaf(reader, [tree], trainer.holdout)
            evaluations.append(evaluate_counts(tree, Basis.HOLDOUT, [(tree, counts)]))
            held_out = by_class(tree, counts)
        if trainer.fold is not None:
            counted = count_by_leaf(reader, fold_trees, *trainer.not_held_out, chooser=trainer.fold)
            by_fold = zip(fold_trees, counted, strict=True)
            evaluations.append(evaluate_counts(tree, Basis.CROSS_VALIDATION, by_fold))
        return tree.with_training(
            origin=_origin(reader, table),
            evaluations=tuple(map(Evaluation.to_dict, evaluations)),
            held_out_counts=held_out,
            held_out_from=trainer.held_out_from,
            queries=reader.queries,
            scans=reader.scans + len(evaluations),
            seconds=time.perf_counter() - started,
        )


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
        with (
            trainer.profiled() as profile,
            trainer.planned(profile, sample := profile.growth_sample(), fill=False) as plan,
        ):
            trees = 1 + (settings.cv or 0)
            last_scans = trees * needs_recount(sample, plan)
            last_scans += (settings.holdout is not None) + (settings.cv is not None)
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
                sample_rows=sample.rows,
                scans=reader.scans + last_scans,
                scans_a_level=int(not plan.holds_a_copy and sample.takes_a_scan(reader)),
                is_estimate=profile.extent.is_estimate,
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
        self._labelled = sql("{} IS NOT NULL", self.selection.target.column.fetched)
        self.holdout = self.held_out_from = None
        if settings.holdout is not None:
            if (name := settings.holdout_last) is not None:
                start = start_of_latest(reader, name, settings.holdout, self._labelled)
                self.held_out_from = to_json(start)
            self.holdout = in_holdout(source, settings, (), self.held_out_from)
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
    def planned(
        self, profile: Profile, sample: GrowthSample, *, fill: bool = True
    ) -> Iterator[CountingPlan]:
        with ExitStack() as resources:
            yield Planner(self._reader, profile, sample, self.fold, self._budget).take(
                resources, fill=fill
            )

    def grow(self, profile: Profile, report: Progress) -> tuple[Tree, list[Tree]]:
        """The tree, and one without each fold. It starts again where a sample missed something."""
        wider: GrowthSample | None = None
        while True:
            report("Coding rows", None)
            sample = wider or profile.growth_sample()
            try:
                with self.planned(profile, sample) as plan:
                    growth = Growth(self._reader, profile, sample, plan, self._settings, self.fold)
                    start = growth.counter.start()
                    overflowing = [each.name for each in start.layout.features if each.is_pooled]
                    if start.rows_of_new_classes:
                        overflowing.append(start.target.name)
                    if profile.correct(overflowing):
                        continue
                    tree, features, unlabelled = growth.tree(start, report, None, wider is None)
                    fold_trees = [
                        growth.tree(growth.counter.start(at), report, at, False)[0]
                        for at in range(self._settings.cv or 0)
                    ]
            except MissedRowsError as missed:
                if (wider := missed.sample) is None:
                    profile.correct([self.selection.target.name])
                continue
            tree = tree.with_training(
                rows_without_target=profile.extent.rows_without_target or unlabelled,
                left_out=profile.left_out
                | idle_columns(features, is_sample=sample.size is not None),
                notes=(*tree.training.notes, *self._notes(tree, profile, start.target, features)),
                counting_path=plan.name,
            )
            return tree, fold_trees

    def _notes(
        self, tree: Tree, profile: Profile, target: Feature, features: Sequence[Feature]
    ) -> Iterator[str]:
        reader, settings = self._reader, self._settings
        yield from unpredicted_notes(tree, blame_limits=bool(tree.training.notes))
        yield from memorised_notes(tree)
        yield from date_notes(tree, features)
        texts = [each for each in features if each.name not in settings.categorical]
        yield from text_notes(reader, texts, profile.categories.examples)
        yield from column_notes(reader, (target, *features))
        if settings.holdout_by is None and self._side:
            yield from repeat_notes(reader, self._whole, target, features, self._side)

    def _check_both_sides(self, holdout: Sql) -> None:
        source, session = self._reader.source, self._reader.session
        held, kept = (
            session.value(sql("{} LIMIT 1", source.select([1], self._labelled, side)))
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
    # Afresh, as training may have read rows that arrived while it ran.
    keys = reader.find_keys() if source.is_keyed_by_one_index else range(0)
    return Origin(
        source=table.source,
        where=table.where,
        key=tuple(column.name for column in source.key),
        highest_key=keys.stop - 1 if keys else None,
    )
