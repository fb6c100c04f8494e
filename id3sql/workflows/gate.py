"""The check before a promotion: which rows to compare two versions on, and the verdict."""

from dataclasses import replace

from id3sql.engines.database import Connectable
from id3sql.errors import Id3sqlError
from id3sql.evaluation.comparison import (
    AdjustedEvaluation,
    Comparison,
    Verdict,
    gives_one_answer,
    has_two_labels,
    ranking_power,
    shortfall_words,
)
from id3sql.evaluation.evaluate import evaluate_rows
from id3sql.evaluation.metrics import Basis
from id3sql.evaluation.relabelling import with_threshold
from id3sql.evaluation.stored import AnyEvaluation
from id3sql.sql.compose import FALSE, TRUE, Sql, case, sql, unless
from id3sql.table import Table
from id3sql.table.holdout import (
    filter_holds,
    is_training_source,
    may_hide_training_rows,
    trained_on,
)
from id3sql.table.reader import DEFAULT_CONNECTIONS, Reader
from id3sql.table.weights import weigh_as
from id3sql.tree import Origin, Tree
from id3sql.tree.words import value_words
from id3sql.workflows.optimism import estimate_optimism

_MIN_FAIR_ROWS_PER_LABEL = 5
_GIVE_ROWS = "Name labelled rows to compare on with --table and --where, or table= in Python."


def training_table(db: Connectable, origin: Origin) -> Table:
    return Table(db, origin.source, where=origin.where, key=origin.key)


def judge(
    live: Tree, candidate: Tree, db: Connectable, table: Table | None, **limits: int
) -> Verdict:
    """Compare on the given table, else on the first training table that both trees can read."""
    if change := _change_of_meaning(live, candidate):
        return Verdict(change)
    if live.decision.threshold == candidate.decision.threshold:
        return _judge_alike(live, candidate, db, table, limits)
    bare = with_threshold(live, None), with_threshold(candidate, None)
    verdict = _judge_alike(*bare, db, table, limits)
    note = "Their thresholds differ, so they are compared with none: a threshold is your choice."
    return replace(verdict, note=verdict.note or note)


def _judge_alike(
    live: Tree, candidate: Tree, db: Connectable, table: Table | None, limits: dict[str, int]
) -> Verdict:
    if table is not None:
        with table.open(limits.get("connections", DEFAULT_CONNECTIONS)) as reader:
            _check_readable(reader, candidate)
            return _Contest(reader, table, live, candidate, limits).verdict()
    origins = [each.training.origin for each in (candidate, live) if each.training.origin]
    if not origins:
        return Verdict(f"Neither version has a training table. {_GIVE_ROWS}")
    tables = [training_table(db, origin) for origin in origins]
    problems = [_problem(each, candidate) for each in tables]
    usable = [each for each, problem in zip(tables, problems, strict=True) if problem is None]
    if not usable:
        return Verdict(f"It cannot be checked on the training table: {problems[0]} {_GIVE_ROWS}")
    chosen = next((each for each in usable if _problem(each, live) is None), usable[0])
    whole = Table(db, chosen.source, key=chosen.given_key)
    with whole.open(limits.get("connections", DEFAULT_CONNECTIONS)) as reader:
        return _Contest(reader, whole, live, candidate, limits, chosen.where).verdict()


def _change_of_meaning(live: Tree, candidate: Tree) -> str | None:
    """What would silently change for those who read the scores."""
    if candidate.target != live.target:
        return f"It predicts {candidate.target!r}, but the live version predicts {live.target!r}."
    if candidate.task != live.task:
        return f"It is a model of {candidate.task}, but the live version is one of {live.task}."
    before, after = live.target_kind.family, candidate.target_kind.family
    if before != after:
        return f"Its labels are {after}, but those of the live version are {before}."
    if live.positive is not None and candidate.positive is not None:
        old, new = live.classes[live.positive], candidate.classes[candidate.positive]
        if old != new:
            return (
                f"Its p_positive would be the probability of {value_words(new)},"
                f" where it is now that of {value_words(old)}."
            )
    return None


def _check_readable(reader: Reader, tree: Tree) -> None:
    reader.source.columns_for(tree)
    reader.source.column_for(tree.target_feature)


def _problem(table: Table, tree: Tree) -> str | None:
    """Why the tree cannot be evaluated on the table. A failure to connect is raised instead."""
    try:
        with table.open() as reader:
            _check_readable(reader, tree)
    except Id3sqlError as error:
        with table.database.session():
            return str(error)
    return None


class _Contest:
    """Two trees on one open table. `scope` is the filter of the rows that they are meant for."""

    def __init__(
        self,
        reader: Reader,
        table: Table,
        live: Tree,
        candidate: Tree,
        limits: dict[str, int],
        scope: str | None = None,
    ) -> None:
        weigh_as(reader, candidate)
        self._reader, self._table, self._limits = reader, table, limits
        self._trees = live, candidate
        self._scope = TRUE if scope is None else reader.source.dialect.user_sql(scope)
        target = reader.source.column(candidate.target)
        if candidate.regression:
            reader.cap(target.name, *_usual_range(live, candidate))
        self._known: dict[int, tuple[Sql, bool]] = {}
        self._labelled = sql("{} IS NOT NULL", target.fetched)

    def verdict(self) -> Verdict:
        try:
            _check_readable(self._reader, self._trees[0])
        except Id3sqlError as error:
            return self._verdict_alone(str(error))
        comparison = self._comparison()
        if comparison is None:
            return self._too_few_labels()
        return Verdict(shortfall_words(comparison) if comparison.is_worse else None, comparison)

    def _comparison(self) -> Comparison | None:
        unseen = [unless(each) for each in map(self._learned_by, self._trees) if each != FALSE]
        fair = self._compare(self._scope, *unseen, rows_per_label=_MIN_FAIR_ROWS_PER_LABEL)
        is_settled = fair is not None and (fair.is_precise or not unseen)
        if fair is None and self._scope != TRUE:
            fair = self._compare(*unseen, rows_per_label=_MIN_FAIR_ROWS_PER_LABEL)
        if fair is not None and (is_settled or fair.is_worse or fair.is_better):
            return fair
        # A handful of rows, or rows of another sort, could let a far worse tree through.
        overall = self._compare(self._scope, rows_per_label=1)
        return overall if fair is None or (overall is not None and overall.is_worse) else fair

    def _compare(self, *conditions: Sql, rows_per_label: int) -> Comparison | None:
        """On the rows that meet the conditions, if two labels have so many of them."""
        evaluations = []
        for tree in self._trees:
            evaluation = self._evaluate(tree, *conditions)
            if evaluation is None or not has_two_labels(evaluation, rows_per_label):
                return None
            evaluations.append(evaluation)
        shares = [self._share(tree, *conditions) for tree in self._trees]
        # Equal trees memorised alike, and a tree that flags nobody gets no benefit of the doubt.
        is_guess = gives_one_answer(evaluations[1]) and not gives_one_answer(evaluations[0])
        if is_guess or self._trees[0] == self._trees[1]:
            live, candidate = map(AdjustedEvaluation, evaluations)
        else:
            live, candidate = map(self._adjusted, self._trees, evaluations, shares)
        words = f"rows of {self._reader.source.title}"
        if any(shares):
            words += ", training rows among them"
        elif None in shares:
            words += ", which a version may have been trained on"
        else:
            words += " that neither version was trained on"
        return Comparison.of(live, candidate, words, is_fair=shares == [0, 0])

    def _adjusted(
        self, tree: Tree, evaluation: AnyEvaluation, share: float | None
    ) -> AdjustedEvaluation:
        if share == 0:
            return AdjustedEvaluation(evaluation)
        learned = self._scope if share is None else self._learned_by(tree)
        optimism = estimate_optimism(self._reader, self._table, tree, learned, self._limits)
        return (
            AdjustedEvaluation(evaluation)
            if optimism is None
            else optimism.adjust(evaluation, share)
        )

    def _verdict_alone(self, problem: str) -> Verdict:
        """A live version that no longer runs gives way to any candidate that beats a guess."""
        evaluation = self._evaluate(self._trees[1], self._scope)
        if evaluation is None or not has_two_labels(evaluation):
            return self._too_few_labels()
        note = f"The live version can no longer be evaluated: {problem}"
        is_of_amounts = self._trees[1].regression is not None
        if (is_of_amounts or gives_one_answer(evaluation)) and ranking_power(evaluation) <= 0:
            guess = "mean" if is_of_amounts else "commonest label"
            return Verdict(f"It does no better than guessing the {guess}.", note=note)
        return Verdict(note=note)

    def _too_few_labels(self) -> Verdict:
        return Verdict(
            f"It cannot be checked, as the rows of {self._reader.source.title} do not have two"
            f" different labels. {_GIVE_ROWS}"
        )

    def _learned_by(self, tree: Tree) -> Sql:
        """True for the rows of this table that the tree may have trained on."""
        if id(tree) not in self._known:
            self._known[id(tree)] = self._find_learned(tree)
        return self._known[id(tree)][0]

    def _find_learned(self, tree: Tree) -> tuple[Sql, bool]:
        """With whether it did train on all of them."""
        source = self._reader.source
        if not is_training_source(tree, self._table.source):
            return FALSE, True
        try:
            condition = trained_on(source, tree, by_filter=True)
            self._reader.session.rows(sql("{} LIMIT 0", source.select([1], condition)))
        except Id3sqlError:  # its filter or key names a column that has gone
            return TRUE, True
        if filter_holds(self._reader, tree):
            return condition, True
        return trained_on(source, tree, by_filter=False), False

    def _evaluate(self, tree: Tree, *conditions: Sql) -> AnyEvaluation | None:
        any_row = sql("{} LIMIT 1", self._reader.source.select([1], self._labelled, *conditions))
        if not self._reader.session.value(any_row):
            return None
        return evaluate_rows(self._reader, tree, Basis.MAY_INCLUDE_TRAINING, *conditions)

    def _share(self, tree: Tree, *conditions: Sql) -> float | None:
        """The share of these rows that the tree trained on; None if that cannot be told."""
        if may_hide_training_rows(self._reader.session, tree, self._table.source):
            return None
        if (learned := self._learned_by(tree)) == FALSE or unless(learned) in conditions:
            return 0
        counts = self._reader.count_groups([case([(learned, 1)], 0)], self._labelled, *conditions)
        is_sure = self._known[id(tree)][1] or not counts[1,]
        return counts[1,] / max(counts.total(), 1) if is_sure else None


def _usual_range(*trees: Tree) -> tuple[float, float]:
    """Of all their amounts. A few outliers would hide any gap, though neither tree foresaw them."""
    scales = [each.regression.scale for each in trees if each.regression]
    ends = [each.centre + way * each.reach for each in scales for way in (-1, 1)]
    ends += [place.label for each in trees if each.regression for place in each.places]
    return min(ends), max(ends)
