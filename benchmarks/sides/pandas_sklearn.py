"""Peer A: read the table with pandas, one-hot code it, and use scikit-learn's entropy tree."""

import pandas as pd
from sklearn.tree import DecisionTreeClassifier

from benchmarks.measure import measured
from tests.servers.database import connect


def train(url, table, test_table, target, max_depth=None, min_samples_leaf=1, max_leaves=None):
    with measured(url) as result:
        tree = _fit(
            _read(url, table),
            target,
            max_depth=max_depth,
            min_samples_leaf=min_samples_leaf,
            max_leaf_nodes=max_leaves,
        )
    test = _read(url, test_table)
    accuracy = tree.score(_features(tree, test, target), test[target])
    return result | {"accuracy": accuracy, "leaves": int(tree.get_n_leaves())}


def score(url, table, test_table, target, into, **settings):
    # Any tree of this depth predicts as fast, so it is fitted on the smaller table.
    tree = _fit(_read(url, test_table), target, **settings)
    with measured(url) as result:
        rows = _read(url, table)
        shares = tree.predict_proba(_features(tree, rows, target))
        scores = rows[["id"]].assign(
            prediction=tree.classes_[shares.argmax(axis=1)],
            confidence=shares.max(axis=1),
            p_positive=shares[:, -1],
        )
        scores.to_sql(into, connect(url), index=False, chunksize=50_000)
    return result


def import_file(url, path, into):
    with measured(url) as result:
        pd.read_csv(path).to_sql(into, connect(url), index=False, chunksize=50_000)
    return result


def _read(url, table):
    return pd.read_sql(f"SELECT * FROM {table}", connect(url))


def _one_hot(rows, target):
    return pd.get_dummies(rows.drop(columns=["id", target]))


def _fit(rows, target, **settings):
    tree = DecisionTreeClassifier(criterion="entropy", random_state=0, **settings)
    return tree.fit(_one_hot(rows, target), rows[target])


def _features(tree, rows, target):
    return _one_hot(rows, target).reindex(columns=tree.feature_names_in_, fill_value=False)
