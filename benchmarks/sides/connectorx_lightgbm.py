"""Peer B: read the table with connectorx on two partitions, and grow one LightGBM tree.

With more than two classes LightGBM has no single tree: its one round grows a tree a class.
"""

import connectorx
import lightgbm
import pandas as pd
import pyarrow.compute  # noqa: F401  (loaded here, so that no import is timed)
import sqlalchemy as sa

from benchmarks.measure import measured


def train(
    url, table, test_table, target, max_depth=-1, min_samples_leaf=1, max_leaves=None, rows=None
):
    """With `rows`, on only the first so many, which are a fair sample of made-up tables."""
    with measured(url) as result:
        features, labels = _read(url, table, target, rows)
        codes, classes = pd.factorize(labels, sort=True)
        options = {
            "learning_rate": 1,
            "max_depth": max_depth,
            "num_leaves": max_leaves or 2**max_depth,
            "min_data_in_leaf": min_samples_leaf,
            # Otherwise it first spends time on trying both layouts.
            "force_col_wise": True,
            "verbosity": -1,
        }
        # Squared error on 0 and 1 splits as Gini does, and leaves hold the classes' shares.
        if len(classes) > 2:
            options |= {"objective": "multiclass", "num_class": len(classes)}
        model = lightgbm.train(options, lightgbm.Dataset(features, codes), num_boost_round=1)
    features, labels = _read(url, test_table, target)
    shares = model.predict(features)
    predicted = shares.argmax(axis=1) if len(classes) > 2 else (shares > 0.5).astype(int)
    accuracy = (classes.to_numpy()[predicted] == labels.to_numpy()).mean()
    leaves = sum(tree["num_leaves"] for tree in model.dump_model()["tree_info"])
    return result | {"accuracy": accuracy, "leaves": leaves}


def _read(url, table, target, first=None):
    parts = sa.make_url(url)
    backend = parts.get_backend_name()
    address = (
        f"sqlite://{parts.database}"
        if backend == "sqlite"
        else parts.set(drivername=backend).render_as_string(hide_password=False)
    )
    query = f"SELECT * FROM {table}" + (f" WHERE id <= {first}" if first else "")
    # Through Arrow, text becomes categories without a Python string for each cell.
    rows = connectorx.read_sql(
        address, query, partition_on="id", partition_num=2, return_type="arrow"
    )
    rows = rows.drop_columns("id").to_pandas(strings_to_categorical=True, split_blocks=True)
    labels = rows.pop(target)
    return rows, labels
