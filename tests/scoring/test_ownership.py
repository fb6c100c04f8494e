"""Nothing replaces a schedule's scores by accident."""

import re
from contextlib import closing

import pytest

import id3sql
from id3sql import schedules
from id3sql.scoring.job import ScoringJob
from id3sql.scoring.runner import scoring_in
from tests.servers.database import fresh_database
from tests.shop import COLUMNS, Shop, customers, eventually


@pytest.fixture
def shop(db):
    return Shop(db)


@pytest.fixture
def other_database(db, server_url):
    with closing(fresh_database(db.name, server_url(db.name))) as database:
        yield database


def test_a_run_by_hand_must_do_the_schedules_work(shop):
    shop.schedule(every="1d", runner="worker")
    shop.train(max_depth=1)
    url, before = shop.db.url, shop.scores()
    some = id3sql.Table(url, "SELECT * FROM customers WHERE id < 400", key=["id"])
    for model, table, words in (
        ("churn", shop.table.filter("id < 400"), "from all rows"),
        ("churn", some, "from 'customers'"),
        ("churn", id3sql.Table(url, "customers", key=["id", "plan"]), r"by the key \(id\)"),
        ("churn@2", shop.table, "with churn@1"),
    ):
        with pytest.raises(id3sql.RefusedError, match=f"{words}.*--force"):
            id3sql.score(shop.store, model, table, into="scores")
    assert (shop.scores(), shop.problems()) == (before, "")
    same = id3sql.Table(url, "customers", key=["id"])
    assert id3sql.score(shop.store, "churn@1", same, into="scores").rows_written == 0
    assert shop.score(where="id < 400", force=True).rows_written == 200
    schedules.resume(shop.store, "scores")
    assert shop.scores() == before


@pytest.mark.engines("sqlite")
def test_the_live_version_does_not_replace_a_pinned_one(shop):
    shop.schedule("churn@1", every="1d")
    shop.promote_another()
    with pytest.raises(id3sql.RefusedError, match="with churn@1"):
        shop.score()
    assert shop.scores() == shop.expected("churn@1")


def test_a_file_never_replaces_scores(shop, tmp_path):
    shop.score()
    (path := tmp_path / "scores.csv").write_text("id,x\n1,2\n")
    with pytest.raises(id3sql.RefusedError, match="holds scores"):
        id3sql.import_file(path, shop.db.url, replace=True)
    assert shop.scores() == shop.expected()


@pytest.mark.engines("sqlite")
def test_a_scheduled_refusal_gives_advice_that_a_schedule_can_follow(shop):
    shop.schedule(every="1d")
    shop.db.execute("DROP TABLE scores")
    shop.db.execute("CREATE TABLE scores (mine INTEGER)")
    shop.make_due()
    (tick,) = schedules.run_due(shop.store)
    assert "Remove the schedule" in str(tick.error)
    assert "--into" not in str(tick.error)


@pytest.mark.engines("mysql", "mariadb")
def test_one_table_has_one_lock_and_one_owner_from_any_default_database(shop, other_database):
    shop.schedule(every="1d", runner="worker")
    home = shop.table.database.engine.url
    visitor = id3sql.Table(other_database.url, f"{home.database}.customers")
    with pytest.raises(id3sql.RefusedError, match="The schedule 'scores' fills"):
        id3sql.score(shop.store, "churn", visitor, into=f"{home.database}.scores", where="id < 400")
    with scoring_in(visitor.database, shop.store) as scorer:
        job = ScoringJob.of(scorer.session, shop.store, visitor, f"{home.database}.scores")
        with shop.holding_the_lock(), scorer.try_turn(job) as held:
            assert not held
        with scorer.try_turn(job) as held:
            assert held


@pytest.mark.engines("mysql")
def test_an_event_takes_the_lock_of_the_scores_schema(shop):
    ((home,),) = shop.db.rows("SELECT DATABASE()")
    shop.schedule(into=f"{home}.scores", runner="event")
    body = "SELECT event_definition FROM information_schema.events WHERE event_schema = DATABASE()"
    assert (
        shop.table.database.connector.dialect.lock_name((home,), "scores scores")
        in shop.db.rows(body)[0][0]
    )
    eventually(lambda: any((run.runner, run.outcome) == ("event", "ok") for run in shop.runs()))


def copy_of_scores(db, name):
    """With the comment that marks a scores table."""
    if db.name == "sqlite":
        ((definition,),) = db.rows("SELECT sql FROM sqlite_master WHERE name = 'scores'")
        db.execute(definition.replace("`scores`", name, 1))
    elif db.name == "postgresql":
        db.execute(f"CREATE TABLE {name} (LIKE scores INCLUDING ALL)")
        ((comment,),) = db.rows("SELECT obj_description('scores'::regclass)")
        db.execute(f"COMMENT ON TABLE {name} IS '{comment}'")
    else:
        db.execute(f"CREATE TABLE {name} LIKE scores")
    db.execute(f"INSERT INTO {name} SELECT * FROM scores")


def test_a_copy_and_a_renamed_table_are_left_alone_until_forced(shop):
    shop.score()
    copy_of_scores(shop.db, "archive")
    shop.db.execute("ALTER TABLE scores RENAME TO renamed")
    shop.churn_a_little()
    for name in ("archive", "renamed"):
        before = shop.scores(name)
        with pytest.raises(id3sql.RefusedError, match=r"another name.*--force"):
            shop.score(into=name)
        assert shop.scores(name) == before
        assert shop.score(into=name, force=True).rows_written == 3
        assert shop.score(into=name).rows_written == 0


@pytest.mark.engines("sqlite", "mysql", "mariadb", "postgresql", "trino")
def test_a_table_belongs_to_its_model_and_source(shop):
    db = shop.db
    shop.store.save("other", shop.store.load("churn"))
    db.create("leads", COLUMNS, customers(600, first=500))
    own, leads = (id3sql.Table(db.url, name, key=["id"]) for name in ("customers", "leads"))
    id3sql.score(shop.store, "churn", own, into="scores")
    before = shop.scores()
    for model, table, words in (("other", own, "model 'churn'"), ("churn", leads, "'customers'")):
        with pytest.raises(id3sql.RefusedError, match=f"holds the scores of .*{words}"):
            id3sql.score(shop.store, model, table, into="scores")
    assert shop.scores() == before
    id3sql.score(shop.store, "other", leads, into="scores", force=True)
    assert id3sql.score(shop.store, "other", leads, into="scores").rows_written == 0
    with pytest.raises(id3sql.RefusedError, match="model 'other'"):
        id3sql.score(shop.store, "churn", own, into="scores")


def test_another_spelling_or_a_new_store_is_the_same_owner(shop, tmp_path):
    db = shop.db
    shop.score()
    schema = {"sqlite": "main", "postgresql": "public"}.get(db.name) or db.database
    spelled = id3sql.Table(db.url, f"{schema}.customers")
    assert id3sql.score(shop.store, "churn", spelled, into=f"{schema}.scores").rows_written == 0
    fresh = id3sql.Store(f"sqlite:///{tmp_path}/models.db")
    fresh.save("churn", shop.store.load("churn"))
    assert id3sql.score(fresh, "churn", shop.table, into="scores").rows_written == 0


def test_another_scores_table_that_takes_the_name_is_not_taken_for_it(event_db):
    shop = Shop(event_db)
    shop.store.save("other", shop.store.load("churn"))
    shop.score("other", into="theirs", where="id < 590")
    shop.schedule()
    with shop.holding_the_lock():
        shop.db.execute("ALTER TABLE scores RENAME TO aside")
        shop.db.execute("ALTER TABLE theirs RENAME TO scores")
    assert shop.tick().outcome != "ok"
    assert len(shop.scores()) == 590


@pytest.mark.engines("mysql", "mariadb")
def test_a_copy_of_the_same_name_in_another_database_or_case_is_a_copy(shop, other_database):
    shop.score()
    for name in (f"{other_database.database}.scores", "SCORES"):
        copy_of_scores(shop.db, name)
        with pytest.raises(id3sql.RefusedError, match="another name"):
            shop.score(into=name)


@pytest.mark.engines("mysql")
def test_a_comment_that_was_replaced_can_be_put_back(shop):
    shop.score()
    shop.db.execute("ALTER TABLE scores COMMENT 'mine'")
    with pytest.raises(id3sql.RefusedError, match="another comment") as refusal:
        shop.score()
    comment = re.search("put '(.*)' in", str(refusal.value))[1]
    shop.db.execute(f"ALTER TABLE scores COMMENT 'mine; {comment}'")
    assert shop.score().rows_written == 0
