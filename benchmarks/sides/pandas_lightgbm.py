"""The peer of boosting: read the table with pandas, and fit the fewest trees that rank as well."""

import lightgbm
import pandas as pd
from sklearn.metrics import roc_auc_score

from benchmarks.measure import measured
from tests.servers.database import connect

MOST_TREES = 200


def train(url, table, test_table, target, auc):
    """How many trees reach that AUC is found afterwards, and only so many are timed."""
    with measured(url) as reading:
        rows, labels = _read(url, table, target)
    test, truth = _read(url, test_table, target)
    whole = lightgbm.LGBMClassifier(n_estimators=MOST_TREES, verbose=-1).fit(rows, labels)
    for trees in range(10, MOST_TREES + 1, 10):
        if (
            found := roc_auc_score(truth, whole.predict_proba(test, num_iteration=trees)[:, 1])
        ) >= auc:
            break
    with measured(url) as result:
        lightgbm.LGBMClassifier(n_estimators=trees, verbose=-1).fit(rows, labels)
    totals = {name: reading[name] + result[name] for name in ("seconds", "cpu_seconds")}
    return {**totals, "peak_mb": result["peak_mb"], "auc": found, "leaves": 31 * trees}


def _read(url, table, target):
    rows = pd.read_sql(f"SELECT * FROM {table}", connect(url))
    texts = dict.fromkeys(rows.select_dtypes(exclude="number"), "category")
    return rows.drop(columns=["id", target]).astype(texts), rows[target]
