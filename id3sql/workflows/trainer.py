"""The stages of training, in order, on one open table."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import TypeVar

from id3sql.counting.boosting import boost_on, boosting_sample
from id3sql.counting.growth import Growth, Progress, growth_measures, needs_recount
from id3sql.counting.growth_sample import GrowthSample
from id3sql.counting.measures import in_steps
from id3sql.counting.planner import CountingPlan, Planner
from id3sql.counting.profile import Profile
from id3sql.counting.recounter import MissedRowsError
from id3sql.counting.repeats import repeat_notes
from id3sql.counting.selection import select_columns
from id3sql.counting.task import AmountsFoundError, first_guess
from id3sql.counting.warnings import (
    column_notes,
    date_notes,
    idle_columns,
    memorised_notes,
    outlier_notes,
    text_notes,
)
from id3sql.errors import Id3sqlError, UsageError
from id3sql.evaluation.evaluate import measure
from id3sql.evaluation.metrics import Basis
from id3sql.evaluation.unseen import unpredicted_notes
from id3sql.learn.boosting import can_boost
from id3sql.report.summary import TrainingPlan
from id3sql.sql.compose import NULL, Sql, case, sql, unless
from id3sql.sql.conditions import coding
from id3sql.sql.hashing import fold
from id3sql.table.holdout import in_holdout, splitting_key
from id3sql.table.latest import start_of_latest
from id3sql.table.reader import Reader
from id3sql.table.weights import weigh
from id3sql.tree import Feature, Settings, Tree
from id3sql.tree.boosting import MAX_CLASSES
from id3sql.tree.settings import Task
from id3sql.tree.values import to_json
from id3sql.tree.words import feature_words

T = TypeVar("T")


class Trainer:
    def __init__(self, reader: Reader, target: str, settings: Settings, megabytes: int) -> None:
        if megabytes < 0:
            raise UsageError("--server-memory cannot be negative. Give it in MB, such as 512.")
        source = reader.source
        self.selection = select_columns(source, target, settings)
        if settings.weight is not None:
            weigh(reader, settings.weight)
        self._reader = reader
        self._whole = source
        self._settings = settings
        self._budget = megabytes * 2**20
        self._is_task_given = settings.task is not None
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

    def with_profile(self, work: Callable[[Profile], T]) -> T:
        """Meanwhile the reader reads only the training rows."""
        if self.holdout is not None:
            self._check_both_sides(self.holdout)
        with self._reader.narrowed(*self.not_held_out):
            try:
                return self._as(
                    first_guess(self._reader, self.selection.target, self._settings), work
                )
            except AmountsFoundError:
                return self._as("regression", work)

    def plan(self, profile: Profile) -> TrainingPlan:
        reader, settings, sample = self._reader, self._settings, profile.growth_sample()
        with self._planned(profile, sample, fill=False) as plan:
            trees, is_sum = 1 + (settings.cv or 0), bool(settings.boost)
            scans = trees * needs_recount(sample, plan) + (settings.holdout is not None) + is_sum
            scans += trees - 1 if profile.scale or is_sum else settings.cv is not None
            if is_sum:
                scans += trees * boosting_sample(profile).takes_a_scan(reader)
            grants = [f"SELECT on {reader.source.title}"]
            if grant := reader.aggregator.work_table_grant:
                grants.append(f"{grant}, for the fast counting path")
            return TrainingPlan(
                rows=profile.rows,
                target=profile.column.name,
                task="regression" if profile.scale else "classification",
                class_count=0 if profile.scale else profile.target.width - 2,
                columns={each.name: feature_words(each) for each in profile.features},
                left_out=profile.left_out,
                counting_path=plan.name,
                reason=plan.reason,
                connections=len(reader.partitions),
                server_memory=plan.server_memory,
                grants=tuple(grants),
                sample_rows=sample.rows,
                scans=reader.scans + scans,
                scans_a_level=int(not plan.holds_a_copy and sample.takes_a_scan(reader)),
                is_estimate=profile.extent.is_estimate,
            )

    def grow(self, profile: Profile, report: Progress) -> tuple[Tree, list[Tree]]:
        """The model, and one without each fold."""
        (tree, features), *folds = self._grow_trees(profile, report)
        limits = tree.training.notes
        if self._settings.boost:
            tree = self._boosted(profile, tree, features, report)
            for at, each in enumerate(folds):
                with self._reader.narrowed(sql("{} <> {}", self.fold or NULL, at)):
                    folds[at] = self._boosted(profile, *each, report), each[1]
        if tree.boosting:
            report("Scoring the training rows", None)
            measured = measure(self._reader, tree, Basis.TRAINING)
            tree = replace(tree, boosting=replace(tree.boosting, predicted=measured.predicted))
            tree = tree.with_training(evaluations=(measured.evaluation.to_dict(),))
        notes = (*limits, *self._notes(tree, profile, features))
        return tree.with_training(notes=notes), [each for each, _ in folds]

    def _as(self, task: Task | None, work: Callable[[Profile], T]) -> T:
        if task is not None:
            self._settings = self._settings.for_task(task)
        with self._reader.narrowed():
            profile = Profile(self._reader, self._whole, self.selection, self._settings)
            self._check_classes(profile)
            return work(profile)

    @contextmanager
    def _planned(
        self, profile: Profile, sample: GrowthSample, *, fill: bool = True
    ) -> Iterator[CountingPlan]:
        measures = growth_measures(self._reader.source.dialect, profile)
        planner = Planner(
            self._reader, profile, profile.features, sample, self.fold, self._budget, measures
        )
        with ExitStack() as resources:
            yield planner.take(resources, fill=fill)

    def _grow_trees(
        self, profile: Profile, report: Progress
    ) -> list[tuple[Tree, Sequence[Feature]]]:
        """The readable trees, each with all the features. It starts again where a sample missed
        something."""
        wider: GrowthSample | None = None
        while True:
            report("Coding rows", None)
            sample = wider or profile.growth_sample()
            try:
                with self._planned(profile, sample) as plan:
                    growth = Growth(self._reader, profile, sample, plan, self._settings, self.fold)
                    start = growth.counter.start()
                    overflowing = [each.name for each in start.layout.features if each.is_pooled]
                    if start.rows_of_new_classes:
                        overflowing.append(profile.target.name)
                    if profile.correct(overflowing):
                        continue
                    self._check_classes(profile)
                    tree, features, unlabelled = growth.tree(start, report, None, wider is None)
                    folds = [
                        growth.tree(growth.counter.start(at), report, at, False)[:2]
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
                counting_path=plan.name,
            )
            return [(tree, features), *folds]

    def _boosted(
        self, profile: Profile, tree: Tree, features: Sequence[Feature], report: Progress
    ) -> Tree:
        def on_tree(done: int) -> None:
            report("Boosting", done / self._settings.boost)

        if not can_boost(tree):
            return tree
        return boost_on(self._reader, profile, tree, features, self._budget, on_tree)

    def _check_classes(self, profile: Profile) -> None:
        if self._settings.boost and (classes := profile.target.width - 2) > MAX_CLASSES:
            raise UsageError(
                f"--boost takes up to {MAX_CLASSES} classes, and {profile.target.name!r} has"
                f" {classes:,}. Leave it out, or group the classes in a view."
            )

    def _notes(self, tree: Tree, profile: Profile, features: Sequence[Feature]) -> Iterator[str]:
        reader, settings, dialect = self._reader, self._settings, self._reader.source.dialect
        if tree.regression and not self._is_task_given:
            yield (
                f"{tree.target!r} is a number with many values, so this is a regression tree."
                " If they are labels, give --task classification."
            )
        if settings.boost and not tree.boosting:
            yield "Boosting found nothing to correct, so the model is the one tree."
        yield from unpredicted_notes(tree, blame_limits=bool(tree.training.notes))
        yield from outlier_notes(tree)
        yield from memorised_notes(tree)
        yield from date_notes(tree, features)
        texts = [each for each in features if each.name not in settings.categorical]
        yield from text_notes(reader, texts, profile.categories.examples)
        target = replace(tree.target_feature, counts=(0, *tree.root.counts, 0))
        yield from column_notes(reader, features if tree.regression else (target, *features))
        if settings.holdout_by is None and self._side:
            label = coding(dialect, profile.column, target).expression
            if profile.scale:
                label = in_steps(dialect, profile.column, profile.scale)
            yield from repeat_notes(reader, self._whole, label, features, self._side)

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
