"""Both estimators on a pandas frame, which is made before the timing starts."""

import pandas as pd
from sklearn.tree import DecisionTreeClassifier

from benchmarks.measure import measured
from benchmarks.workloads import workloads
from id3sql.sklearn import ID3Classifier

FIT_ROWS = 100_000


def id3sql(url, workload, scale, **settings):
    rows, labels = _frame(workload, scale)
    with measured(url) as fitting:
        model = ID3Classifier(**settings).fit(rows[:FIT_ROWS], labels[:FIT_ROWS])
    with measured(url) as predicting:
        found = model.tree_.predict_frame(rows)["prediction"]
    return _results(fitting, predicting, found == labels)


def sklearn(url, workload, scale, **settings):
    rows, labels = _frame(workload, scale)
    model = DecisionTreeClassifier(criterion="entropy", random_state=0, **settings)
    with measured(url) as fitting:
        model.fit(pd.get_dummies(rows[:FIT_ROWS]), labels[:FIT_ROWS])
    with measured(url) as predicting:
        coded = pd.get_dummies(rows).reindex(columns=model.feature_names_in_, fill_value=False)
        found = model.predict(coded)
    return _results(fitting, predicting, found == labels)


def _frame(name, scale):
    workload = workloads(scale)[name]
    rows = pd.concat(workload.chunks(), ignore_index=True)
    return rows, rows.pop(workload.target)


def _results(fitting, predicting, are_right):
    return {"fit": fitting, "predict": predicting | {"accuracy": float(are_right.mean())}}
