"""Exporting and importing models."""

import json

import pytest

import id3sql
from id3sql import Id3sqlError
from id3sql.tree.serialization import to_document
from id3sql.workflows import models
from tests.report.trees import tennis

TENNIS = to_document(tennis(target="spaß"))


@pytest.fixture
def store(tmp_path):
    return id3sql.Store(f"sqlite:///{tmp_path}/store.db")


def changed(**fields):
    return json.dumps(TENNIS | fields).encode()


def test_a_model_moves_between_stores_without_its_sql(shop, store, tmp_path):
    tree, path = shop.train(where="region < 39", holdout=0.2), tmp_path / "churn.json"
    models.export_file(shop.store, "churn", path)
    assert "region < 39" not in path.read_text()
    assert str(models.import_file(store, path)) == "churn@1"
    assert to_document(store.load("churn")) == to_document(tree)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_is_read_as_editors_save_it(store, tmp_path, encoding):
    path = tmp_path / "m.json"
    path.write_text(json.dumps(TENNIS, indent=2, ensure_ascii=False), encoding, newline="\r\n")
    models.import_file(store, path)
    assert store.load("m") == tennis(target="spaß")


def test_a_file_cannot_bring_a_source_to_run(store, tmp_path):
    path = tmp_path / "m.json"
    origin = {"origin": {"source": "SELECT 1 FROM t", "where": "1 = 1"}}
    path.write_bytes(changed(**origin, training=origin, run=origin))
    assert models.import_file(store, path).source is None
    assert store.load("m").training.origin is None
    with pytest.raises(Id3sqlError, match="was imported"):
        models.retrain(store, "m")


BAD_FILES = {
    "empty": b"",
    "cut short": changed()[:-20],
    "binary": b"\x80\x04\x95",
    "nested": b"[" * 100_000,
    "a list": b"[]",
    "newer": changed(format=2),
    "no root": changed(root=None),
    "evaluation": changed(training={"evaluations": [{"basis": "holdout"}]}),
    "option": changed(settings={"depth": 3}),
    "surrogate": changed(settings={"exclude": ["\ud800"]}),
    "not a number": changed(settings={"classic": float("nan")}),
    "bins": changed(settings={"bins": ["age"]}),
    "counts": changed(root={"label": "no", "counts": [2**63 - 1] * 2}),
}


@pytest.mark.parametrize("fault", BAD_FILES)
def test_a_bad_file_gets_a_clear_error_and_creates_nothing(store, tmp_path, fault):
    path = tmp_path / "m.json"
    path.write_bytes(BAD_FILES[fault])
    with pytest.raises(Id3sqlError):
        models.import_file(store, path)
    assert list(tmp_path.iterdir()) == [path]
