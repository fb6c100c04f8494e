"""Users are told, with the mend, when a tree or its figures are about to mislead them."""

import random
import re
from datetime import date, timedelta

import pytest
import sqlalchemy as sa

import id3sql
from id3sql.report.evaluation import evaluation_text
from id3sql.report.summary import summary_text
from tests.counting.test_cases import TEXT, table_of
from tests.shop import eventually

EVERY_ENGINE = pytest.mark.engines("sqlite", "mysql", "mariadb", "postgresql", "trino")
ON_SQLITE = pytest.mark.engines("sqlite")


def note_with(tree, words):
    [note] = [each for each in tree.training.notes if words in each]
    assert f"Note: {note}" in summary_text(tree)
    return note


@EVERY_ENGINE
@pytest.mark.parametrize(
    "spell",
    [
        str,
        lambda n: str(date(2023, 1, 1) + timedelta(n)),
        lambda n: f"2023-01-01 00:{n // 60:02}:{n % 60:02}",
    ],
    ids=["numbers", "dates", "datetimes"],
)
def test_the_cast_in_the_note_on_text_gives_a_threshold(db, spell):
    rows = [(spell(at), int(at >= 50)) for at in range(100)]
    table_of(db, {"held": TEXT, "y": sa.Integer}, rows)
    tree = id3sql.train(id3sql.Table(db.url, "t", key=["id"]), "y")
    cast = re.search(r"a SELECT as (.*?)\.( If|$)", note_with(tree, "'held' holds"))[1]
    mended = id3sql.train(id3sql.Table(db.url, f"SELECT {cast} AS held, y FROM t"), "y")
    assert [each.child.counts for each in mended.root.relations] == [(50, 0), (0, 50)]
    assert not any("as text" in note for note in mended.training.notes)


@ON_SQLITE
@pytest.mark.parametrize(
    ("spell", "rows", "words"),
    [
        (lambda n: f"{n * 1.5}", 21_000, "holds numbers as text"),
        (lambda n: f"${n * 100:,}.50", 100, "once they are written as 1234.5"),
        (lambda n: f"{n % 28 + 1}/{n // 28 + 1}/2024", 100, "once they are written as 2026-01-31"),
        (lambda n: f"{n:05}", 100, None),
        (lambda n: str(n % 5), 100, None),
    ],
)
def test_formatted_numbers_and_dates_are_noted_and_codes_are_not(db, spell, rows, words):
    table = table_of(db, {"x": TEXT, "y": sa.Integer}, [(spell(n), n % 2) for n in range(rows)])
    notes = [each for each in id3sql.train(table, "y").training.notes if "as text" in each]
    assert [words in each for each in notes] == [True] * (words is not None)


@EVERY_ENGINE
@pytest.mark.parametrize("key", [["id"], None])
def test_a_row_number_is_left_out_unless_asked_for(db, key):
    rows = [(at + 1, at * 7 % 5, "yes" if at < 18 else "no") for at in range(40)]
    table_of(db, {"no": sa.Integer, "weight": sa.Integer, "good": TEXT}, rows)
    source = "t" if key else f"SELECT {db.quote('no')}, weight, good FROM t"
    table = id3sql.Table(db.url, source, key=key)
    for options in ({}, {"holdout": 0.3, "holdout_by": "no" if key is None else "id"})[
        : 1 + bool(key)
    ]:
        tree = id3sql.train(table, "good", **options)
        assert tree.leaves == 1
        assert "numbers the rows" in tree.training.left_out["no"]
    assert "no" in id3sql.plan_training(table, "good").left_out
    assert list(id3sql.train(table, "good", features=["no", "weight"]).features) == ["no"]


@ON_SQLITE
def test_whole_numbers_in_another_order_are_no_row_number(db):
    rows = [(at * 37 % 100, at % 3, int(at * 37 % 100 >= 60)) for at in range(100)]
    table = table_of(db, dict.fromkeys(["rank", "other", "y"], sa.Integer), rows)
    assert list(id3sql.train(table, "y").features) == ["rank"]


@ON_SQLITE
def test_classic_keeps_a_leaf_for_each_name_and_warns(db):
    rows = [(f"n{at}", "mf"[at % 2], at * at % 7 % 2) for at in range(60)]
    table = table_of(db, {"name": TEXT, "sex": TEXT, "y": sa.Integer}, rows)
    tree = id3sql.train(table, "y", classic=True)
    assert tree.leaves == 60
    assert note_with(tree, "like an identifier").endswith("--exclude name.")


def copied(db, distinct, copies, digits=3):
    choose = random.Random(0)
    rows = [
        (*(round(choose.random(), digits) for _ in "abc"), choose.randrange(2))
        for _ in range(distinct)
    ] * copies
    table_of(db, dict.fromkeys("abc", sa.Double) | {"y": sa.Integer}, rows)
    return id3sql.Table(db.url, "t", key=["id"])


@EVERY_ENGINE
def test_held_out_rows_that_repeat_training_rows_are_noted(db):
    tree = id3sql.train(copied(db, 150, 8), "y", holdout=0.2, max_depth=2)
    assert re.match(r"100% of the held-out.*--holdout-by", note_with(tree, "repeat training rows"))


@ON_SQLITE
@pytest.mark.parametrize(
    ("shape", "options", "is_noted"),
    [
        ((150, 8), {"cv": 3}, True),
        ((10_000, 3), {"holdout": 0.2}, True),
        ((1200, 1), {"holdout": 0.2}, False),
        ((5000, 1, 1), {"holdout": 0.2}, False),
    ],
)
def test_repeats_are_noted_only_beyond_chance(db, shape, options, is_noted):
    notes = id3sql.train(copied(db, *shape), "y", max_depth=2, **options).training.notes
    assert any("repeat training rows" in each for each in notes) == is_noted


@ON_SQLITE
def test_the_threshold_in_the_note_on_a_class_never_predicted_predicts_it(db):
    rows = [(at % 10, int(at % 10 >= 8 and at % 7 == 0)) for at in range(1400)]
    table = table_of(db, {"x": sa.Integer, "y": sa.Integer}, rows)
    note = note_with(id3sql.train(table, "y"), "never predicts 1.")
    threshold = float(re.search(r"--positive 1 --threshold (.*)\.$", note)[1])
    mended = id3sql.train(table, "y", positive=1, threshold=threshold)
    assert [mended.predict({"x": x}) for x in (7, 8)] == [0, 1]
    assert mended.training.notes == ()


def plans(db, name, spellings):
    rows = [(plan, int(plan.strip().lower() != "free")) for plan in spellings]
    table_of(db, {"plan": TEXT, "y": sa.Integer}, rows, name)
    return id3sql.Table(db.url, name, key=["id"])


@EVERY_ENGINE
def test_scored_values_that_differ_by_case_or_spaces_are_noted(db):
    tree = id3sql.train(plans(db, "old", ["Gold", "Köln Plus", "Free", "Free", "Free"] * 30), "y")
    store = id3sql.Store(db.store_url)
    store.save("plans", tree)
    new = plans(db, "new", ["gold"] * 12 + ["KÖLN  PLUS", "Gold\r", "Tin", "Free"])
    [warning] = id3sql.score(store, "plans", new, into="scores").warnings
    assert warning.startswith(
        "Values in 'plan' differ from known ones only by case or spaces in 14"
    )
    assert "gold for Gold (12 rows)" in warning
    assert id3sql.evaluate(tree, new).notes == (warning,)
    assert not id3sql.score(store, "plans", new, into="scores", check={"unseen": "off"}).warnings
    assert not id3sql.score(store, "plans", plans(db, "fine", ["Tin", "Gold"]), into="s").warnings


@ON_SQLITE
def test_labels_that_the_tree_never_saw_are_noted(db):
    def labelled(name, end):
        rows = [(at % 2, ["no", "yes"][at % 2] + end) for at in range(20)]
        return table_of(db, {"x": sa.Integer, "y": TEXT}, rows, name)

    result = id3sql.evaluate(id3sql.train(labelled("old", ""), "y"), labelled("new", "."))
    [note] = result.to_dict()["notes"]
    assert note.endswith("The commonest: no. for no (10 rows), yes. for yes (10 rows).")
    assert f"Note: {note}" in evaluation_text(result)


@pytest.mark.engines("mysql", "mariadb")
def test_an_event_warns_of_values_that_differ_by_case(event_db):
    db, spellings = event_db, ["Gold", "Free", "Free"] * 30
    store, table = id3sql.Store(db.url), plans(db, "t", spellings)
    store.save("plans", id3sql.train(table, "y"))
    id3sql.schedules.add(store, "plans", table, into="scores", every="1s")
    db.execute("UPDATE t SET plan = 'GOLD ' WHERE id IN (0, 3)")
    run = eventually(lambda: next((r for r in id3sql.schedules.runs(store) if r.warnings), None))
    assert (run.runner, run.outcome) == ("event", "ok")
    assert run.warnings[0].startswith("Values in 'plan' differ from known ones only by case")


@ON_SQLITE
def test_a_code_beside_its_name_is_no_repeat(db):
    choose = random.Random(0)
    rows = [(a, 3 * a, f"s{a}", choose.randrange(2)) for a in choose.choices(range(300), k=5000)]
    table = table_of(db, {"a": sa.Integer, "b": sa.Integer, "c": TEXT, "y": sa.Integer}, rows)
    assert not any("repeat" in each for each in id3sql.train(table, "y", cv=2).training.notes)


@pytest.mark.engines("sqlite", "mysql")
def test_the_cast_makes_placeholders_null(db):
    rows = [("N/A" if at % 20 == 0 else f"{at}.5", at % 2) for at in range(100)]
    note = note_with(id3sql.train(table_of(db, {"x": TEXT, "y": sa.Integer}, rows), "y"), "as text")
    cast = re.search(r"a SELECT as (.*?)\. If", note)[1]
    assert db.rows(f"SELECT COUNT({cast}) FROM t") == [(95,)]
