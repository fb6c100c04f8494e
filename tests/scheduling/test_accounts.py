"""A command that an account may not finish changes nothing."""

import pytest

import id3sql
from id3sql import models, schedules
from tests.shop import Shop


def state(shop):
    events = [(row[1], row[2], row[10]) for row in shop.db.rows("SHOW EVENTS")]
    return schedules.list(shop.store), events, len(shop.runs()), shop.scores()


@pytest.mark.engines("mysql")
def test_an_event_of_roots_is_not_half_changed_by_another_account(db):
    shop = Shop(db)
    shop.schedule(every="1d")
    shop.train(max_depth=1)
    shop.churn_a_little()
    url, before = db.user("ALL"), state(shop)
    store, table = id3sql.Store(url), id3sql.Table(url, "customers")
    for command in (
        lambda: schedules.pause(store, "scores"),
        lambda: schedules.resume(store, "scores"),
        lambda: schedules.remove(store, "scores"),
        lambda: id3sql.score(store, "churn", table, into="scores", force=True),
        lambda: models.promote(store, "churn@2", force=True),
    ):
        with pytest.raises(id3sql.Id3sqlError, match=r"SYSTEM_USER.*add it again"):
            command()
        assert state(shop) == before


@pytest.mark.engines("mysql", "mariadb")
def test_an_account_that_cannot_write_the_store_leaves_the_event_alone(event_db):
    shop, db = Shop(event_db), event_db
    owner = db.user("ALL")
    schedules.add(
        id3sql.Store(owner), "churn", id3sql.Table(owner, "customers"), into="scores", every="1d"
    )
    store, before = id3sql.Store(db.user("SELECT", "EVENT")), state(shop)
    for command in (schedules.pause, schedules.resume, schedules.remove):
        with pytest.raises(id3sql.DatabaseError, match="grant"):
            command(store, "scores")
        assert state(shop) == before


@pytest.mark.engines("sqlite")
def test_a_version_in_use_names_its_schedule(db):
    shop = Shop(db)
    shop.schedule("churn@1", name="sc2")
    shop.promote_another()
    with pytest.raises(id3sql.RefusedError) as refusal:
        models.delete(shop.store, "churn@1")
    assert str(refusal.value) == (
        "churn@1 is in use by the schedule 'sc2'. Remove that first, with `id3sql schedule remove`."
    )


@pytest.mark.engines("mysql", "mariadb")
def test_an_administrators_promotion_leaves_the_event_with_its_account(event_db):
    shop, url = Shop(event_db), event_db.user("ALL")
    store = id3sql.Store(url)
    schedules.add(store, "churn", id3sql.Table(url, "customers"), into="scores", every="1s")
    definer = event_db.rows("SHOW EVENTS")[0][2]
    shop.promote_another()
    shop.score(force=True)
    assert (shop.next_run().version, event_db.rows("SHOW EVENTS")[0][2]) == (2, definer)
    assert schedules.pause(store, "scores").paused
