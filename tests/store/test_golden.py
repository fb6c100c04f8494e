"""What users stored opens whole in every later release. Never regenerate the files in golden/."""

import json
import sqlite3
from contextlib import closing
from datetime import date
from decimal import Decimal
from pathlib import Path

import pytest

from id3sql import Store
from id3sql.evaluation.stored import stored_evaluations
from id3sql.store.revisions import head
from id3sql.tree import Origin
from id3sql.tree.serialization import to_document
from id3sql.workflows import models
from tests.orders import score_of

GOLDEN = Path(__file__).parent / "golden"
EXPORTED = json.loads((GOLDEN / "model-format-1.json").read_bytes())


def holds(found, expected):
    """Later releases may add fields, but lose and change none."""
    if isinstance(expected, dict):
        return all(name in found and holds(found[name], each) for name, each in expected.items())
    if isinstance(expected, list):
        return len(found) == len(expected) and all(map(holds, found, expected))
    return found == expected


def check_whole(tree):
    assert holds(to_document(tree), EXPORTED)
    assert [each.basis for each in stored_evaluations(tree)] == ["holdout"]
    row = {"plan": "basic", "fee": Decimal("9.50"), "joined": date(2024, 1, 1)}
    changes = [{}, {"plan": "prö 😀"}, {"fee": None}, {"joined": date(2025, 6, 1)}]
    assert [tree.predict(row | change) for change in changes] == [1, 0, 0, 0]


@pytest.fixture
def dumped(tmp_path):
    path = tmp_path / "store.db"
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript((GOLDEN / "store-0001.sql").read_text(encoding="utf-8"))
    return path


def test_an_export_of_format_1_opens(db):
    store = Store(db.url)
    models.import_file(store, GOLDEN / "model-format-1.json", "churn")
    check_whole(store.load("churn"))


def test_a_store_of_revision_1_is_read_without_being_upgraded(dumped):
    store = Store(f"sqlite:///file:{dumped}?mode=ro&uri=true")
    check_whole(store.load("churn"))
    assert store.load("churn").training.origin == Origin("customers", "id >= 0", ("id",), 399)
    assert [(str(each), each.is_live) for each in store.versions()] == [
        ("churn@1", False),
        ("churn@2", True),
    ]


@pytest.mark.parametrize("by_dba", [False, True])
def test_a_store_of_revision_1_is_upgraded_with_its_history(dumped, by_dba):
    store = Store(f"sqlite:///{dumped}")
    if by_dba:
        with closing(sqlite3.connect(dumped)) as connection:
            connection.executescript(store.upgrade_sql("0001"))
        assert store.check() == head()
    assert models.rollback(store, "churn").version.number == 1
    assert store.check() == head()
    assert store.save("churn", store.load("churn")) == 3
    check_whole(store.load("churn@2"))


@pytest.mark.parametrize("name", ["amounts", "two", "six"])
def test_a_sum_of_trees_answers_as_in_the_release_that_made_it(db, name):
    store, path = Store(db.url), GOLDEN / f"model-format-2-{name}.json"
    models.import_file(store, path, "old")
    tree, golden = store.load("old"), json.loads((GOLDEN / "answers-format-2.json").read_bytes())
    assert [list(score_of(tree, row)) for row in golden["rows"]] == golden[name]
    assert holds(to_document(tree), json.loads(path.read_bytes()))


@pytest.mark.parametrize(
    ("name", "answers"),
    [
        (
            "model-format-1.json",
            [
                (1, 0.4067796610169492),
                (1, 0.6322999912180557),
                (1, 0.8265872480274515),
                (1, 0.993063489921098),
                (0, 0.14251504276335372),
                (0, 0.06452040726714854),
                (0, 0.018159806295399514),
            ],
        ),
        (
            "model-format-2.json",
            [
                ("good", 0.444),
                ("bad", 0.3558749063296198),
                ("bad", 0.2369043291605326),
                ("good", 0.7941082981803083),
                ("good", 0.6948175742926205),
                ("good", 0.8679967343138858),
                ("bad", 0.3319660009147314),
            ],
        ),
    ],
)
def test_every_node_answers_as_in_the_release_that_made_it(db, name, answers):
    store = Store(db.url)
    models.import_file(store, GOLDEN / name, "old")
    tree = store.load("old")
    assert [(place.label, place.probabilities[1]) for place in tree.places] == answers
    assert holds(to_document(tree), json.loads((GOLDEN / name).read_bytes()))
