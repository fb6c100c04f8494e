import json
import random
from datetime import date
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.calibration import calibration_curve

from id3sql.errors import Id3sqlError
from id3sql.evaluation.costs import Cheapest, Costs
from id3sql.evaluation.metrics import Basis, Evaluation, ScoredGroup
from id3sql.evaluation.ranking import ROC_POINTS
from id3sql.evaluation.stored import read_evaluation
from id3sql.tree import Kind

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:sklearn")


def evaluate(groups, classes=("a", "b"), positive=None, basis=Basis.HOLDOUT):
    return Evaluation.of(
        groups, classes=classes, positive=positive, majority=classes[0], basis=basis
    )


def binary(score, negatives, positives, classes=("a", "b")):
    first, second = classes
    probabilities = {first: 1 - score, second: score}
    return ScoredGroup(classes[score > 0.5], probabilities, {first: negatives, second: positives})


@st.composite
def scored_groups(draw):
    """Groups with tied scores, zero probabilities and sometimes a label outside the classes."""
    classes = tuple("abcd"[: draw(st.integers(2, 4))])
    labels = classes + ("z",) * draw(st.booleans())
    weights = st.tuples(*[st.integers(0, 3)] * len(classes)).filter(any)
    group = st.builds(
        ScoredGroup,
        st.sampled_from(classes),
        weights.map(lambda each: {c: w / sum(each) for c, w in zip(classes, each, strict=True)}),
        st.dictionaries(st.sampled_from(labels), st.integers(0, 9)),
    )
    groups = st.lists(group, min_size=1, max_size=7)
    return classes, draw(groups.filter(lambda each: any(any(g.actual.values()) for g in each)))


@settings(max_examples=80)
@given(scored_groups(), st.sampled_from([None, "a"]))
def test_figures_equal_scikit_learns(case, positive):
    classes, groups = case
    ours = evaluate(groups, classes, positive)
    labels = list(ours.labels)
    rows = [(label, g) for g in groups for label, n in g.actual.items() for _ in range(n)]
    truth = np.array([label for label, _ in rows])
    predicted = [group.predicted for _, group in rows]
    scores = np.array([[g.probabilities.get(label, 0.0) for label in labels] for _, g in rows])

    assert ours.rows == len(rows)
    assert ours.accuracy == pytest.approx(metrics.accuracy_score(truth, predicted))
    assert ours.baseline == pytest.approx(np.mean(truth == "a"))
    balanced = metrics.balanced_accuracy_score(truth, predicted)
    assert ours.balanced_accuracy == pytest.approx(balanced)
    assert ours.log_loss == pytest.approx(metrics.log_loss(truth, scores, labels=labels))
    assert np.array_equal(ours.confusion, metrics.confusion_matrix(truth, predicted, labels=labels))
    theirs = metrics.precision_recall_fscore_support(
        truth, predicted, labels=labels, zero_division=0
    )
    table = [(each.precision, each.recall, each.f1, each.support) for each in ours.per_class]
    assert np.allclose(table, np.transpose(theirs))

    present = set(truth)
    if len(classes) == 2:
        is_positive = truth == (positive or "b")
        expected = None
        if 0 < is_positive.sum() < len(rows):
            expected = metrics.roc_auc_score(is_positive, scores[:, labels.index(ours.positive)])
        assert ours.auc == pytest.approx(expected)
    elif present == set(labels):
        assert ours.auc == pytest.approx(metrics.roc_auc_score(truth, scores, multi_class="ovr"))
        by_class = zip(labels, scores.T, strict=True)
        briers = (metrics.brier_score_loss(np.array(truth) == label, p) for label, p in by_class)
        assert ours.brier == pytest.approx(sum(briers))
        if positive is None:
            mean = metrics.average_precision_score(truth, scores)
            assert ours.average_precision == pytest.approx(mean)
    else:
        assert (ours.auc is None) == (len(present) == 1)
    for label, curve in ours.roc.items():
        score = scores[:, labels.index(label)]
        x, y, _ = metrics.roc_curve(truth == label, score, drop_intermediate=False)
        assert np.allclose(curve, np.column_stack([x, y]))
        assert ours.score(label).auc == pytest.approx(metrics.auc(x, y))


@given(st.lists(st.tuples(st.integers(0, 20), st.integers(0, 9), st.integers(1, 9)), min_size=1))
def test_the_figures_of_probabilities_equal_scikit_learns(sizes):
    ours = evaluate([binary(step / 20, no, yes) for step, no, yes in sizes])
    rows = [(step / 20, hit) for step, *both in sizes for hit in (0, 1) for _ in range(both[hit])]
    scores, truth = map(np.array, zip(*rows, strict=True))
    assert ours.average_precision == pytest.approx(metrics.average_precision_score(truth, scores))
    assert ours.brier == pytest.approx(metrics.brier_score_loss(truth, scores, pos_label=1))
    observed, predicted = calibration_curve(truth, scores, n_bins=10, pos_label=1)
    found = [(each.observed, each.predicted) for each in ours.calibration]
    assert np.allclose(found, np.column_stack([observed, predicted]))
    precision, recall, thresholds = metrics.precision_recall_curve(truth, scores)
    flagged = [np.sum(scores >= each) for each in thresholds]
    table = [(t.threshold, t.flagged, t.precision, t.recall) for t in reversed(ours.thresholds)]
    assert np.allclose(table, np.column_stack([thresholds, flagged, precision[:-1], recall[:-1]]))


@given(
    st.lists(st.tuples(st.floats(0.001, 0.999), st.integers(0, 30), st.integers(1, 9)), min_size=1),
    st.sampled_from([0.5, 2, 30]),
)
def test_the_cheapest_threshold_is_that_of_trying_them_all(sizes, miss):
    def total(threshold):
        return sum(no + yes if score >= threshold else miss * yes for score, no, yes in sizes)

    ours = evaluate([binary(*each) for each in sizes])
    best = Cheapest.among(ours.thresholds, Costs(miss, 1), ours.flagged_and_missed)
    assert best.total == total(best.threshold) == min(map(total, [1, *(s for s, _, _ in sizes)]))
    assert 0 < best.threshold < 1


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 9), st.integers(1, 9)), min_size=1))
def test_deciles_share_out_tied_rows(sizes):
    ours = evaluate([binary(step / 4, no, yes) for step, no, yes in sizes])
    tenths_of_rows = []
    for step in range(4, -1, -1):
        no, yes = (sum(each[at] for each in sizes if each[0] == step) for at in (1, 2))
        tenths_of_rows += [yes / (no + yes or 1)] * (10 * (no + yes))
    rates = np.reshape(tenths_of_rows, (10, -1)).mean(axis=1)
    assert np.allclose([each.rate for each in ours.deciles], rates)
    assert np.allclose([each.lift for each in ours.deciles], rates / rates.mean())
    assert np.allclose([each.captured for each in ours.deciles], rates.cumsum() / rates.sum())
    assert ours.lift == ours.deciles[0].lift


def test_a_long_roc_curve_is_thinned_but_its_area_is_exact():
    chance = random.Random(0)
    scores = [chance.random() for _ in range(20_000)]
    truth = [chance.random() < score for score in scores]
    groups = [binary(score, 1 - hit, int(hit)) for score, hit in zip(scores, truth, strict=True)]
    ours = evaluate(groups)
    curve = ours.roc["b"]
    assert ours.auc == pytest.approx(metrics.roc_auc_score(truth, scores), abs=1e-12)
    assert 100 < len(curve) <= ROC_POINTS
    assert (curve[0], curve[-1]) == ((0, 0), (1, 1))
    assert metrics.auc(*zip(*curve, strict=True)) == pytest.approx(ours.auc, abs=1e-3)


def test_a_thousand_classes():
    groups = [ScoredGroup(n, {n: 1.0}, {n: 3, (n + 1) % 1000: 1}) for n in range(1000)]
    ours = evaluate(groups, tuple(range(1000)))
    assert (ours.accuracy, ours.balanced_accuracy, ours.baseline) == (0.75, 0.75, 0.001)
    assert ours.auc == pytest.approx(0.875, abs=1e-3)


def test_one_class_has_no_auc():
    ours = evaluate([ScoredGroup("a", {"a": 1.0}, {"a": 5})], ("a",))
    assert (ours.accuracy, ours.auc, ours.lift, ours.roc) == (1, None, None, {})


def test_no_rows_is_an_error():
    with pytest.raises(Id3sqlError, match="no rows"):
        evaluate([binary(0.5, 0, 0)])


def test_a_target_of_identifiers_is_refused():
    group = ScoredGroup("a", {"a": 1.0}, {f"id{n}": 1 for n in range(1001)})
    with pytest.raises(Id3sqlError, match="1,001 labels that the tree never saw"):
        evaluate([group])


@given(scored_groups(), st.sampled_from(Basis))
def test_the_document_is_strict_json_and_reads_back(case, basis):
    ours = evaluate(case[1], case[0], basis=basis)
    document = json.loads(json.dumps(ours.to_dict(), allow_nan=False))
    assert (document["rows"], document["accuracy"]) == (ours.rows, ours.accuracy)
    assert document["measured_on"] == basis.words
    assert read_evaluation(document) == ours


@pytest.mark.parametrize(
    ("kind", "classes"),
    [
        (Kind.INTEGER, (0, 1)),
        (Kind.TEXT, ("", "NULL")),
        (Kind.FLOAT, (0.5, float("inf"))),
        (Kind.DECIMAL, (Decimal("0.1"), Decimal("0.10000000000000000001"))),
        (Kind.DATE, (date(2024, 1, 1), date(2024, 1, 2))),
    ],
)
def test_labels_get_their_type_back(kind, classes):
    ours = evaluate([binary(0.2, 3, 1, classes), binary(0.9, 1, 4, classes)], classes, classes[0])
    document = json.loads(json.dumps(ours.to_dict(), allow_nan=False))
    assert read_evaluation(document, kind) == ours
    assert ours.positive == classes[0]


GOOD = evaluate([binary(0.2, 3, 1), binary(0.9, 1, 4)]).to_dict()


@pytest.mark.parametrize(
    "change",
    [
        {"basis": "a guess"},
        {"labels": ["a", "a"]},
        {"labels": ["a", "b", "c"]},
        {"labels": [["a"], "b"]},
        {"labels": ["\ud800", "b"], "majority": "b"},
        {"confusion": [[0, 0], [0, 0]]},
        {"confusion": [[1, -1], [1, 1]]},
        {"confusion": [[1, 1], [1]]},
        {"majority": "c"},
        {"positive": None},
        {"auc": float("nan")},
        {"log_loss": "low"},
        {"roc": [{"label": "b", "points": [["<b>", 0]]}]},
        {"roc": [{"label": "c", "points": []}]},
        {"deciles": [{}]},
        {"brier": "low"},
        {"thresholds": GOOD["thresholds"][::-1]},
        {"thresholds": GOOD["thresholds"][:1] * 2},
    ],
)
def test_a_broken_document_gets_a_clear_error(change):
    with pytest.raises(Id3sqlError, match="stored evaluation is not valid"):
        read_evaluation(GOOD | change)


@pytest.mark.parametrize("document", [{}, [], None, "text"])
def test_what_is_no_evaluation_gets_a_clear_error(document):
    with pytest.raises(Id3sqlError, match="stored evaluation is not valid"):
        read_evaluation(document)
