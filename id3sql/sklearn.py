"""scikit-learn estimators, which take text columns and missing values as they are."""

import warnings
from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any, ClassVar, Literal, Self

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from id3sql.frames.columns import FrameColumn
from id3sql.frames.database import TABLE_NAME, FrameDatabase
from id3sql.frames.frame import Frame
from id3sql.frames.scores import Answers
from id3sql.table import Table
from id3sql.tree import Tree, Value
from id3sql.tree.settings import Task
from id3sql.tree.values import coerce
from id3sql.workflows.training import train

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.utils import Tags, assert_all_finite, check_array, check_consistent_length
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data
except ImportError as error:
    raise ImportError(
        "id3sql.sklearn needs scikit-learn 1.6 or later: pip install '.[sklearn]'."
    ) from error


class _Estimator(BaseEstimator):
    _task: ClassVar[Task]
    _names: list[str]
    _is_named: bool
    tree_: Tree

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """`Tree.importances` by input column. A date has those of its parts too."""
        check_is_fitted(self)
        shares = dict.fromkeys(self._names, 0.0)
        for name, share in self.tree_.importances.items():
            shares[self.tree_.features[name].column] += share
        return np.array([*shares.values()])

    def _fit(self, X: Any, name: object, y: NDArray[Any], sample_weight: Any) -> None:
        inputs = self._inputs(X, reset=True)[0]
        columns, options = [inputs[each] for each in self._names], self.get_params()
        target = _free_name(name if name and isinstance(name, str) else "target", self._names)
        columns.append(FrameColumn.of_array(target, y))
        if sample_weight is not None:
            weights = check_array(sample_weight, ensure_2d=False, input_name="sample_weight")
            if weights.ndim != 1 or not weights.any() or ((weights < 0) | (weights % 1 > 0)).any():
                raise ValueError(
                    "sample_weight says how many rows each stands for. Give whole numbers, not"
                    " all zero or any negative. To weigh classes, use class_weight."
                )
            options["weight"] = _free_name("weight", [*self._names, target])
            columns.append(FrameColumn.of_array(options["weight"], weights))
        check_consistent_length(*(each.array for each in columns))
        database = FrameDatabase(columns, ())
        for column, kind in database.unusable.items():
            mend = "Turn it into numbers, dates or text."
            warnings.warn(f"Column {column!r} is left out: it holds {kind}. {mend}", stacklevel=3)
        # Named, or one that rises by 1 in each row, as years do, would pass for a row number.
        unused = {*database.key, *database.unusable}
        options["features"] = [each for each in self._names if each not in unused]
        table = Table(database, TABLE_NAME)
        # A search makes hundreds of fits, which would each draw a bar in a notebook.
        self.tree_ = train(table, target, task=self._task, progress=lambda *_: None, **options)

    def _answers(self, X: Any) -> Answers:
        check_is_fitted(self)
        return Answers(self.tree_, *self._inputs(X, reset=False))

    def _inputs(self, X: Any, *, reset: bool) -> tuple[Mapping[str, FrameColumn], int]:
        """The columns by the names that they had in `fit`, and the number of rows."""
        if not (is_frame := nw.dependencies.is_into_dataframe(X)) or 0 in X.shape:
            # NumPy would turn the numbers of a list into text, if it has any text.
            dtype = object if isinstance(X, list) else None
            array = check_array(X, dtype=dtype, ensure_all_finite=False, estimator=self)
        validate_data(self, X, reset=reset, skip_check_array=True)
        # Not from feature_names_in_, which scikit-learn finds only in frames that it knows.
        own: list[Any] = nw.from_native(X).columns if is_frame else [0]
        is_named = all(isinstance(each, str) for each in own)
        if reset:
            self._is_named = is_named
            self._names = own if is_named else [f"x{at}" for at in range(self.n_features_in_)]
        if is_frame:
            return Frame(X, () if is_named and self._is_named else self._names), len(X)
        columns = map(FrameColumn.of_array, self._names, array.T)
        return {each.name: each for each in columns}, len(array)


class ID3Classifier(ClassifierMixin, _Estimator):
    """A decision tree of classes. The parameters are those of `id3sql.train`."""

    _task = "classification"

    def __init__(
        self,
        *,
        max_depth: int | None = None,
        max_leaves: int | None = None,
        min_samples_leaf: int | None = None,
        min_gain: float | None = None,
        prune: bool = True,
        boost: int = 0,
        categorical: Sequence[str] = (),
        bins: Mapping[str, Sequence[Value]] | None = None,
        sample: int | Literal["all"] | None = None,
        on_unseen: str = "majority",
        classic: bool = False,
        criterion: str = "gain",
        class_weight: Literal["balanced"] | Mapping[Value, float] | None = None,
        positive: Value | None = None,
        threshold: float | None = None,
    ) -> None:
        self.max_depth = max_depth
        self.max_leaves = max_leaves
        self.min_samples_leaf = min_samples_leaf
        self.min_gain = min_gain
        self.prune = prune
        self.boost = boost
        self.categorical = categorical
        self.bins = bins
        self.sample = sample
        self.on_unseen = on_unseen
        self.classic = classic
        self.criterion = criterion
        self.class_weight = class_weight
        self.positive = positive
        self.threshold = threshold

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Each of `sample_weight` is a whole number of rows."""
        labels = _target(y)
        check_classification_targets(labels)
        self._fit(X, getattr(y, "name", None), labels, sample_weight)
        self.classes_ = np.unique(labels)
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        labels = self._answers(X).labels
        predicted: NDArray[Any] = self.classes_[self._class_places()][labels]
        return predicted

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        answers = self._answers(X)
        probabilities = np.zeros((len(answers.node_ids), len(self.classes_)))
        for label, place in enumerate(self._class_places()):
            probabilities[:, place] = answers.probability(label)
        return probabilities

    def _class_places(self) -> list[int]:
        """Where each of the tree's classes is in `classes_`, which may have more, of no weight."""
        known = FrameColumn.of_array("", self.classes_)
        kind = self.tree_.target_kind
        places = {coerce(known.value_at(at), kind): at for at in range(len(known))}
        return [places[label] for label in self.tree_.classes]


class ID3Regressor(RegressorMixin, _Estimator):
    """A decision tree of amounts. The parameters are those of `id3sql.train`."""

    _task = "regression"

    def __init__(
        self,
        *,
        max_depth: int | None = None,
        max_leaves: int | None = None,
        min_samples_leaf: int | None = None,
        min_gain: float | None = None,
        prune: bool = True,
        boost: int = 0,
        categorical: Sequence[str] = (),
        bins: Mapping[str, Sequence[Value]] | None = None,
        sample: int | Literal["all"] | None = None,
        on_unseen: str = "majority",
    ) -> None:
        self.max_depth = max_depth
        self.max_leaves = max_leaves
        self.min_samples_leaf = min_samples_leaf
        self.min_gain = min_gain
        self.prune = prune
        self.boost = boost
        self.categorical = categorical
        self.bins = bins
        self.sample = sample
        self.on_unseen = on_unseen

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Each of `sample_weight` is a whole number of rows."""
        amounts = check_array(_target(y), ensure_2d=False, dtype=float, input_name="y")
        self._fit(X, getattr(y, "name", None), amounts, sample_weight)
        return self

    def predict(self, X: Any) -> NDArray[np.float64]:
        return self._answers(X).amounts


def _target(y: Any) -> NDArray[Any]:
    values: NDArray[Any] = column_or_1d(y, warn=True)
    if FrameColumn.of_array("y", values).is_null.any():
        raise ValueError("y has missing values, such as NaN. Leave those rows out.")
    assert_all_finite(values, input_name="y")
    return values


def _free_name(name: str, taken: Sequence[str]) -> str:
    names = (name + "_" * extra for extra in count())
    return next(each for each in names if each.lower() not in map(str.lower, taken))
