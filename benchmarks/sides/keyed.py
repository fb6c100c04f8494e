"""id3sql on a table that has no primary key, with nothing else run in the process."""

import id3sql
from benchmarks.measure import measured


def train(url, table, key, target, **settings):
    with measured(url) as result:
        tree = id3sql.train(id3sql.Table(url, table, key=key), target, **settings)
    return result | {"rows": tree.rows, "leaves": tree.leaves, "queries": tree.training.queries}
