"""`--updated-column`: a run reads only what changed, and gives the scores of a full run."""

from datetime import UTC, datetime, timedelta

import pytest
import sqlalchemy as sa

import id3sql
from id3sql.workflows import models, schedules
from tests.servers.database import connect, run_sql
from tests.shop import COLUMNS, Shop, customers
from tests.support import run_cli

EVERY_ENGINE = pytest.mark.engines("sqlite", "mysql", "mariadb", "postgresql", "trino")
LONG_AGO = datetime(2024, 1, 1)
FLIP = "plan = 'monthly', tenure = 1"


class StampedShop(Shop):
    """Row n was last written n hours after LONG_AGO."""

    def __init__(self, db, stamp=sa.DateTime, spell=lambda moment: moment, **options):
        super().__init__(db, **options)
        rows = [(*row, spell(LONG_AGO + timedelta(hours=row[0]))) for row in customers(600)]
        db.create("customers", COLUMNS | {"updated": stamp}, rows)
        self.table = self.scored = id3sql.Table(db.url, "customers", key=["id"])
        if db.name != "trino":
            db.execute("CREATE INDEX by_time ON customers (updated)")
        self.spell = spell
        self.loyal = [row[0] for row in rows if row[1] == "forever"]

    def score(self, model="churn", **options):
        return super().score(model, **{"updated_column": "updated"} | options)

    def write(self, settings, where, moment=None):
        stamp = self.spell(moment or datetime.now(UTC).replace(tzinfo=None, microsecond=0))
        literal = stamp if isinstance(stamp, int) else f"'{stamp}'"
        typed = "TIMESTAMP " * (self.db.name == "trino")
        self.db.execute(
            f"UPDATE customers SET {settings}, updated = {typed}{literal} WHERE {where}"
        )

    def write_unseen(self):
        """A change that only a full pass can find. It gives the row's key."""
        self.db.execute(f"UPDATE customers SET {FLIP} WHERE id = {self.loyal[0]}")
        return self.loyal.pop(0)

    def stale(self, **options):
        scores, expected = self.scores(), self.expected(**options)
        return sorted(key for key in scores | expected if scores.get(key) != expected.get(key))


@pytest.fixture
def shop(db):
    return StampedShop(db)


@EVERY_ENGINE
def test_changed_and_new_rows_are_scored_and_the_rest_wait_for_a_full_pass(shop):
    assert shop.score().rows_written == 600
    straggler = shop.write_unseen()
    shop.write(FLIP, f"id = {shop.loyal[0]}")
    shop.db.execute("INSERT INTO customers VALUES (900, 'monthly', 1, 'no', NULL)")
    shop.db.execute("DELETE FROM customers WHERE id = 77")
    run = shop.score()
    assert (run.rows, run.rows_written, run.warnings) == (601, 2, ())
    assert shop.stale() == [straggler, 77]
    assert shop.score().rows_written == 0

    with shop.store.session() as session:
        due = "UPDATE id3sql_schedule_options SET content = '1' WHERE name = 'full_pass_at'"
        session.run(sa.text(due))
    assert (shop.score().rows, shop.stale()) == (600, [])
    del shop.loyal[0]
    straggler = shop.write_unseen()
    shop.score()
    assert shop.stale() == [straggler]


@pytest.mark.parametrize(
    ("stamp", "spell"),
    [
        (sa.DateTime, lambda moment: moment),
        (sa.Date, lambda moment: moment.date()),
        (sa.BigInteger, lambda moment: int(moment.replace(tzinfo=UTC).timestamp())),
    ],
    ids=["times", "dates", "numbers"],
)
def test_a_row_that_commits_late_is_scored(db, stamp, spell):
    shop = StampedShop(db, stamp, spell)
    shop.write(FLIP, "id = 599", LONG_AGO + timedelta(days=40, minutes=2))
    shop.score()
    straggler = shop.write_unseen()
    shop.write(FLIP, f"id = {shop.loyal[0]}", LONG_AGO + timedelta(days=40, minutes=-5))
    shop.score()
    assert shop.stale() == [straggler]


@pytest.mark.engines("sqlite")
def test_times_held_as_text_serve_on_sqlite(db):
    shop = StampedShop(db, sa.Text, datetime.isoformat)
    shop.score()
    straggler = shop.write_unseen()
    shop.write(FLIP, f"id = {shop.loyal[0]}")
    shop.score()
    assert shop.stale() == [straggler]


@pytest.mark.engines("mysql", "mariadb", "postgresql")
@pytest.mark.parametrize("offset", ["-07:00", "+09:00"])
@pytest.mark.parametrize("stamp", [sa.DateTime(), sa.TIMESTAMP(timezone=True)], ids=str)
def test_a_late_commit_after_a_burst_is_scored_in_any_zone(db, monkeypatch, stamp, offset):
    monkeypatch.setattr("id3sql.scoring.incremental._MOST_REREAD", 20)
    shop = StampedShop(db, stamp)
    zone = f"TIME ZONE INTERVAL '{offset}'" if db.name == "postgresql" else f"time_zone='{offset}'"
    engine = connect(db.url, poolclass=sa.NullPool, isolation_level="AUTOCOMMIT")
    sa.event.listen(engine, "engine_connect", lambda each: run_and_commit(each, f"SET {zone}"))
    shop.table = shop.scored = id3sql.Table(engine, "customers")
    run_sql(engine, "UPDATE customers SET updated = LOCALTIMESTAMP(0) WHERE id > 550")
    shop.score()
    straggler = shop.write_unseen()
    late = "LOCALTIMESTAMP(0) - INTERVAL '1' MINUTE"
    run_sql(engine, f"UPDATE customers SET {FLIP}, updated = {late} WHERE id = {shop.loyal[0]}")
    shop.score()
    assert shop.stale() == [straggler]


def run_and_commit(connection, statement):
    connection.exec_driver_sql(statement)
    connection.commit()


def test_a_stamp_far_ahead_hides_no_change(shop):
    shop.write(FLIP, "id = 599", datetime(2037, 1, 1))
    shop.score()
    shop.write(FLIP, f"id = {shop.loyal[0]}", LONG_AGO + timedelta(days=30))
    shop.score()
    assert shop.stale() == []


def test_an_old_bulk_load_is_not_read_again(shop, monkeypatch):
    monkeypatch.setattr("id3sql.scoring.incremental._MOST_REREAD", 50)
    shop.write("tenure = tenure", "1 = 1", LONG_AGO)
    shop.score()
    straggler = shop.write_unseen()
    shop.score()
    assert shop.stale() == [straggler]


@EVERY_ENGINE
def test_a_row_that_leaves_the_filter_loses_its_score(shop):
    where = "tenure < 100"
    shop.score(where=where)
    straggler = shop.write_unseen()
    shop.write("tenure = 500", "id IN (300, 301)")
    run = shop.score(where=where)
    waiting = [300, 301] * (shop.db.name == "trino")  # which has no primary keys
    assert (run.rows, shop.stale(where=where)) == (598 + len(waiting), [straggler, *waiting])


@pytest.mark.engines("sqlite", "mysql")
@pytest.mark.parametrize(
    "cause",
    [
        lambda shop: shop.promote_another(),
        lambda shop: (shop.promote_another(), shop.score(), models.rollback(shop.store, "churn")),
        lambda shop: shop.db.execute("DELETE FROM scores"),
        lambda shop: shop.write("tenure = tenure", "id > 200"),
        lambda shop: shop.score(where="id <> 5"),
    ],
    ids=["promotion", "rollback", "emptied scores", "most rows changed", "another filter"],
)
def test_what_calls_for_a_full_pass(shop, cause):
    shop.score()
    cause(shop)
    shop.write_unseen()
    shop.score()
    assert shop.stale() == []


@pytest.mark.parametrize(
    ("fault", "where", "words"),
    [
        ("plan = 'annual'", "plan = 'yearly'", "never had in training"),
        ("tenure = 70", "plan = 'monthly' AND tenure < 36", "has swung"),
        ("churned = NULL", "1 = 1", "has shrunk"),
    ],
)
def test_a_fault_that_arrives_a_little_at_a_time_is_refused_in_the_end(shop, fault, where, words):
    shop.score(where="churned IS NOT NULL")
    with pytest.raises(id3sql.RefusedError, match=words):
        for part in range(40):
            before = shop.scores()
            shop.write(
                fault, f"{where} AND id % 40 = {part}", datetime(2025, 1, 1) + timedelta(part)
            )
            shop.score(where="churned IS NOT NULL", check={"shrink": "refuse"})
    assert shop.scores() == before


@pytest.mark.parametrize("runner", ["event", "worker"])
def test_a_schedule_reads_only_changes_until_a_promotion(event_db, runner):
    if runner == "event" and event_db.name not in ("mysql", "mariadb"):
        pytest.skip("it has no events")
    shop = StampedShop(event_db)
    shop.schedule(updated_column="updated", runner=runner)
    assert schedules.list(shop.store)[0].to_dict()["updated_column"] == "updated"
    straggler = shop.write_unseen()
    for key in shop.loyal[:2]:
        shop.write(FLIP, f"id = {key}")
        run = shop.tick()
        assert (run.outcome, run.rows, shop.stale()) == ("ok", 600, [straggler])
    shop.write("plan = 'annual'", "plan = 'yearly'")
    assert shop.tick().outcome == "refused"
    shop.write("plan = 'yearly'", "plan = 'annual'")
    shop.promote_another()
    assert (shop.tick().outcome, shop.stale()) == ("ok", [])


def test_a_column_with_no_index_is_named_with_the_mend(shop):
    on_table = " ON customers" * (shop.db.name in ("mysql", "mariadb"))
    shop.db.execute(f"DROP INDEX by_time{on_table}")
    [warning] = shop.score().warnings
    shop.db.execute(warning.partition("Add one: ")[2])
    assert shop.score().warnings == ()


@pytest.mark.engines("mysql")
def test_the_option_takes_only_a_column_that_can_rise(shop):
    command = ("score", "churn", "customers", "--into", "scores", "--db", shop.db.url)
    refused = run_cli(*command, "--updated-column", "plan")
    assert (refused.returncode, "but 'plan' is text" in refused.stderr) == (2, True)
    assert "Did you mean 'updated'?" in run_cli(*command, "--updated-column", "update").stderr
    assert run_cli(*command, "--updated-column", "updated").returncode == 0
