"""Saving and loading models."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from threading import Barrier

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import id3sql
from id3sql import Id3sqlError, Store, UsageError
from id3sql.engines.backend import catalog_of
from id3sql.store import tree_rows
from id3sql.tree import Feature, Kind, Origin, Prediction, Training
from id3sql.tree.serialization import to_document
from id3sql.workflows import models
from tests.awkward import examples
from tests.memory import train_in_memory
from tests.report.trees import AWKWARD, ages, key, one_of, tennis, tree_of


def table_names(db):
    with Store(db.url).database.session() as session:
        return catalog_of(session).table_names()


def one_leaf_a_value(values):
    values = tuple(sorted(values))
    branches = [(one_of(value), Prediction("yes", (0, 1))) for value in values]
    return tree_of(key("c", *branches), Feature("c", Kind.TEXT, values))


@settings(max_examples=20)
@given(example=examples(), classic=st.booleans())
def test_a_loaded_tree_is_the_saved_one(db, example, classic):
    tree = train_in_memory(example.columns, example.target, classic=classic)
    store = Store(db.url)
    loaded = store.load(f"m@{store.save('m', tree)}")
    assert loaded == tree
    assert to_document(loaded) == to_document(tree)
    assert list(map(type, loaded.classes)) == list(map(type, tree.classes))


def test_all_that_is_known_of_the_training_is_kept(db):
    training = Training(
        origin=Origin("SELECT * FROM `t` -- 😀", "a LIKE '5%\0' AND b = :b", ("k", "年"), 2**63),
        rows_without_target=3,
        left_out={"id": "it is the key"},
        notes=("a\0b",),
        evaluations=({"large": "\\'😀" * 800_000},),
        counting_path="memory",
        queries=7,
        seconds=0.1 + 0.2,
    )
    store = Store(db.url)
    store.save("m", tennis(training=training))
    assert store.load("m").training == training


def test_values_and_labels_of_any_text_are_kept(db):
    labels = tuple(sorted({*AWKWARD, "😀", "😁"}))
    counts = [tuple(int(each == label) for each in labels) for label in labels]
    branches = [(one_of(v), Prediction(v, n)) for v, n in zip(labels, counts, strict=True)]
    tree = tree_of(key("c", *branches), Feature("c", Kind.TEXT, labels), classes=labels)
    store = Store(db.url)
    store.save("m", tree)
    assert store.load("m") == tree


def test_the_rules_can_be_read_with_plain_sql(db):
    store, tree = Store(db.url), ages()
    store.save("m", tree)
    store.save("m", tennis())
    rows = db.rows(
        "SELECT node_id, is_leaf, rule_text, label, confidence, row_count FROM id3sql_rules"
        " WHERE model = 'm' AND is_live = 1 ORDER BY node_id"
    )
    assert rows == [
        (p.id, not p.children, tree.rule(p), p.label, p.confidence, p.rows) for p in tree.places
    ]


def test_a_huge_list_of_values_is_abbreviated_only_in_the_words(db):
    values = tuple(f"v{at:04}" for at in range(1000))
    root = key(
        "c",
        (one_of(*values[:900]), Prediction("no", (9, 0))),
        (one_of(*values[900:]), Prediction("yes", (0, 9))),
    )
    store, tree = Store(db.url), tree_of(root, Feature("c", Kind.TEXT, values))
    store.save("m", tree)
    [(rule,)] = db.rows("SELECT rule_text FROM id3sql_rules WHERE node_id = 1")
    assert rule.endswith("v0019, and 880 more)")
    assert store.load("m") == tree


def test_the_first_version_is_live_and_later_ones_wait(db):
    store = Store(db.url)
    assert [store.save("m", tree) for tree in (tennis(), ages(), ages())] == [1, 2, 3]
    assert [store.version(each).number for each in ("m", "m@2", "m@latest")] == [1, 2, 3]
    assert [each.is_live for each in store.versions("m")] == [True, False, False]
    assert (store.load("m"), store.load("m@2")) == (tennis(), ages())


def test_names_are_exact_and_may_be_awkward(db):
    names = ["a", "A", "á", "😀", "😁", "don't", "50%", "a\\b", "x :y", "me@home", "年" * 128]
    store = Store(db.url)
    assert [store.save(name, tennis()) for name in names] == [1] * len(names)
    assert [each.model for each in store.versions()] == sorted(names)
    assert [store.version(f"{name}@1").model for name in names] == names
    for absent in ("a ", "a\0", "\ud800", ""):
        with pytest.raises(Id3sqlError, match="no model"):
            store.load(absent)


@pytest.mark.parametrize("name", ["", "a ", "a@1", "a@latest", "a\nb", "x" * 129])
def test_a_name_that_could_be_misread_is_refused_before_anything_is_made(tmp_path, name):
    with pytest.raises(UsageError, match="--name"):
        Store(f"sqlite:///{tmp_path}/new.db").prepare(name)
    assert not list(tmp_path.iterdir())


def test_what_is_missing_is_named(db):
    store = Store(db.url)
    store.save("churn", tennis())
    with pytest.raises(Id3sqlError, match="Did you mean 'churn'"):
        store.load("chrun")
    with pytest.raises(Id3sqlError, match=r"no version 99999999999\. It has 1\."):
        store.load("churn@99999999999")


def test_reading_creates_nothing(db, tmp_path):
    store = Store(db.url)
    assert store.versions() == []
    with pytest.raises(Id3sqlError, match="no model 'm'"):
        store.load("m")
    with pytest.raises(Id3sqlError, match="no models"), store.session():
        pass
    assert table_names(db) == []
    with pytest.raises(Id3sqlError, match="no SQLite file"):
        Store(f"sqlite:///{tmp_path}/new.db").load("m")
    assert not list(tmp_path.iterdir())


def test_select_is_enough_to_read_and_prepare_says_that_it_is_not_enough_to_save(db):
    reader = Store(db.user("SELECT"))
    with pytest.raises(id3sql.DatabaseError, match="--store"):
        reader.prepare("m")
    Store(db.url).save("m", tennis())
    assert reader.load("m") == tennis()
    assert [str(each) for each in reader.versions()] == ["m@1"]
    assert reader.check()
    with pytest.raises(id3sql.DatabaseError, match="--store"):
        reader.prepare("m")


def test_trainers_that_start_at_once_on_an_empty_database_all_succeed(db):
    start = Barrier(4)

    def save(size):
        start.wait()
        return Store(db.url).save("m", one_leaf_a_value(map(str, range(size))))

    with ThreadPoolExecutor(4) as threads:
        numbers = list(threads.map(save, range(1, 5)))
    assert sorted(numbers) == [1, 2, 3, 4]
    assert [Store(db.url).load(f"m@{number}").leaves for number in numbers] == [1, 2, 3, 4]
    assert Store(db.url).version("m").number == 1


def test_a_save_that_fails_halfway_leaves_nothing(db, monkeypatch):
    store = Store(db.url)
    store.save("m", tennis())

    def write_then_fail(*arguments):
        tree_rows.write_rows(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("id3sql.store.store.write_rows", write_then_fail)
        store.save("m", ages())
    assert db.rows("SELECT DISTINCT version FROM id3sql_nodes") == [(1,)]
    assert store.save("m", ages()) == 2


def test_missing_rows_are_noticed(db):
    store = Store(db.url)
    store.save("m", tennis())
    db.execute("DELETE FROM id3sql_nodes WHERE node_id = 7")
    with pytest.raises(Id3sqlError, match="rows of m@1 were changed"):
        store.load("m")
    with pytest.raises(Id3sqlError, match="m@1 does not have the nodes"):
        store.check()


def test_a_large_tree_takes_few_statements(db, caplog):
    store, tree = Store(db.url), one_leaf_a_value(map(str, range(4_500)))
    store.prepare("m")
    with caplog.at_level("DEBUG", "id3sql.sql"):
        store.save("m", tree)
        assert store.load("m") == tree
    assert len(caplog.records) < 50


def test_a_small_packet_limit_and_lax_server_defaults_do_no_harm(private_server):
    options = "--max-allowed-packet=1M", "--default-storage-engine=MyISAM"
    db = private_server("mariadb", *options, "--character-set-server=latin1").database()
    training = Training(evaluations=({"large": "'😀" * 700_000},))
    tree = replace(one_leaf_a_value(f"😀{at}" * 100 for at in range(2_000)), training=training)
    store = Store(db.url)
    store.save("m", tree)
    assert to_document(store.load("m")) == to_document(tree)
    db.close()


def test_a_store_in_memory_works():
    store = Store("sqlite://")
    store.save("m", tennis())
    assert store.load("m") == tennis()


def test_a_current_store_does_not_load_alembic(tmp_path):
    url = f"sqlite:///{tmp_path}/store.db"
    Store(url).save("m", tennis())
    script = (
        "import sys, id3sql; store = id3sql.Store(sys.argv[1]); store.save('m', store.load('m'));"
        " print('alembic' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script, url], text=True) == "False\n"


def test_an_engine_that_cannot_hold_a_store_names_the_option():
    with pytest.raises(UsageError, match="--store"):
        Store("trino://user@127.0.0.1/memory/default")


@pytest.mark.engines("mysql", "mariadb", "postgresql")
def test_the_documented_grants_are_enough(db):
    views = ["CREATE VIEW"] * (db.name != "postgresql")
    Store(db.user("SELECT", "INSERT", "UPDATE", "CREATE", *views)).save("m", tennis())
    writer = Store(db.user("SELECT", "INSERT", "UPDATE"))
    writer.save("m", ages())
    models.promote(writer, "m", force=True)
    keeper = Store(db.user("SELECT", "INSERT", "UPDATE", "DELETE"))
    models.rollback(keeper, "m")
    models.delete(keeper, "m@2")
    assert [str(each) for each in keeper.versions()] == ["m@1"]


def test_reading_and_scoring_do_not_load_numpy():
    script = (
        "import sys, id3sql; id3sql.Store('sqlite://'), id3sql.score, id3sql.render;"
        " sys.exit('numpy' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
