"""Tables with awkward names, values and types, and ways to compare what is made of them."""

from collections import Counter
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal

import sqlalchemy as sa
from hypothesis import strategies as st

import id3sql
from id3sql.tree.serialization import to_document

NAMES = ["order", "Sepal Length", "education-num", "年龄", "a%b", "x :y", "q`\"'", "node", "label"]
TEXTS = ["a", "A", "a ", "", "NULL", "don't", "a\\b", "50%", "%s", "a,b", "</svg>", "=1+1", " :b"]
TEXTS += ["é", "e\u0301", "ß", "ss", "😀", "😁", "line\r\nbreak", "{}", "0", "00", "1e0"]
FLOATS = [0.671, 0.6710000000000002, 0.1, 0.7, -0.0, 0.0, 1e-300, -1e300, 1234567.875, 2.5, 1 / 3]
DECIMALS = [Decimal(text) for text in ("0.671", "0.672", "-5", "0", "99999999.999", "0.001")]
INTEGERS = [0, 1, -1, 2, 30, 2**31, 2**53, 2**53 + 1, 2**63 - 1, -(2**63) + 1]
DATES = [
    date(1000, 1, 1),
    date(1969, 12, 31),
    date(2024, 2, 29),
    date(2024, 3, 1),
    date(9999, 12, 31),
]
MOMENTS = [datetime(1969, 12, 31, 23, 59, 59), datetime(2024, 3, 31, 2, 30), datetime(2024, 3, 31)]
TYPES = [
    (sa.String(40), TEXTS),
    (sa.Text(), TEXTS),
    (sa.Double(), FLOATS),
    (sa.Numeric(11, 3), DECIMALS),
    (sa.BigInteger(), INTEGERS),
    (sa.Boolean(), [True, False]),
    (sa.Date(), DATES),
    (sa.DateTime(), MOMENTS),
]


@dataclass
class Example:
    types: dict
    columns: dict
    target: str

    @property
    def rows(self):
        names = list(self.columns)
        return [
            dict(zip(names, row, strict=True)) for row in zip(*self.columns.values(), strict=True)
        ]

    def create(self, db, name="t", *, reverse=False, url=None):
        rows = [{"id": at, **row} for at, row in enumerate(self.rows)]
        db.create(name, {"id": sa.Integer, **self.types}, rows[::-1] if reverse else rows)
        return id3sql.Table(url or db.url, name)


@st.composite
def examples(draw):
    """A target that mostly follows the other columns, so that trees have some depth."""
    names = draw(st.lists(st.sampled_from(NAMES), min_size=2, max_size=5, unique=True))
    random = draw(st.randoms(use_true_random=True))
    size = draw(st.sampled_from([1, 7, 60, 300]))
    types, pools = {}, {}
    for name in names:
        types[name], values = draw(st.sampled_from(TYPES))
        pool = st.lists(st.sampled_from(values), min_size=2, max_size=6, unique_by=repr)
        pools[name] = draw(pool) + [None] * draw(st.booleans())
    *features, target = names
    columns = {name: random.choices(pools[name], k=size) for name in features}
    labels = {}
    columns[target] = [
        labels.setdefault(row[:2], random.choice(pools[target]))
        if random.random() < 0.9
        else random.choice(pools[target])
        for row in zip(*columns.values(), strict=True)
    ]
    columns[target][0] = pools[target][0]
    return Example(types, columns, target)


def shape(tree):
    """What must be the same wherever a tree was grown."""
    document = to_document(tree)
    trees = {**document.get("boosting", {}), "predicted": None}
    return document["classes"], document["root"], document.get("regression"), trees


def stored_counts(tree):
    return {
        (place.id, label): rows
        for place in tree.places
        if not place.children
        for label, rows in zip(tree.classes, place.node.counts, strict=True)
        if rows
    }


def walked_counts(tree, rows):
    return dict(Counter((tree.locate(row).id, row[tree.target]) for row in rows))


def sql_scores(db, tree, table):
    """Node ids by key, from the exported SELECT."""
    return {row[0]: row[-1] for row in db.rows(id3sql.to_sql(tree, table).rstrip(";"))}
