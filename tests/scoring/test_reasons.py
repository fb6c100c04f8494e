"""`--reasons`: the conditions that raised each row's probability most."""

import json

import pytest

import id3sql
from id3sql.tree import Feature, Key, Kind, Prediction, Relation, Tree
from id3sql.workflows import schedules
from tests.scoring.test_incremental import StampedShop
from tests.shop import Shop
from tests.support import run_cli


def stored_reasons(shop, count=2):
    names = ", ".join(f"reason_{number + 1}" for number in range(count))
    return {key: tuple(rest) for key, *rest in shop.db.rows(f"SELECT id, {names} FROM scores")}


def explained(shop, count=2, filled=None):
    tree = shop.store.load("churn")
    reasons = {row["id"]: tree.explain(row).reasons[:filled] for row in shop.table.rows()}
    return {key: (*found, *[None] * count)[:count] for key, found in reasons.items()}


def chain(*steps):
    """A tree whose first path has these columns and conditions, with a probability after each."""
    node, shares = None, [0.1, *(share for _, _, share in steps)]
    for at in range(len(steps), -1, -1):
        probabilities = (1 - shares[at], shares[at])
        if node is None:
            node = Prediction("no", (1, 1), probabilities=probabilities)
        else:
            relation = Relation(**steps[at][1], child=node)
            node = Key(steps[at][0].name, (1, 1), (relation,), probabilities=probabilities)
    return Tree(
        target="y", classes=("no", "yes"), root=node, features={f.name: f for f, _, _ in steps}
    )


def test_a_column_counts_once_with_all_its_steps_and_only_if_it_raised_the_probability():
    age, debt, fee = (Feature(name, Kind.INTEGER) for name in ("age", "debt", "fee"))
    tree = chain(
        (age, {"at_least": 30}, 0.3),
        (debt, {"at_least": 5}, 0.6),
        (fee, {"below": 9}, 0.5),
        (age, {"below": 50}, 0.7),
    )
    assert tree.explain({"age": 40, "debt": 5, "fee": 0}).reasons == ("30 <= age < 50", "debt >= 5")


def test_a_reason_is_cut_to_80_characters():
    values = tuple(f"value number {at}" for at in range(40))
    many, long = Feature("x", Kind.TEXT, values), Feature("y" * 200, Kind.INTEGER)
    tree = chain((many, {"values": values[:20]}, 0.6), (long, {"at_least": 7}, 0.7))
    assert tree.reasons(tree.places[-1]) == (
        "x in (value number 0, value number 1, value number 2, and 17 more)",
        f"{'y' * 37}...{'y' * 35} >= 7",
    )


@pytest.mark.engines("sqlite", "mysql", "mariadb", "postgresql", "trino")
def test_reasons_are_those_of_explain_and_never_go_stale(db):
    shop = Shop(db)
    shop.table = shop.scored = id3sql.Table(db.url, "customers", key=["id"])
    shop.score(reasons=2)
    assert stored_reasons(shop) == explained(shop)
    assert ("tenure < 36", "plan = monthly") in stored_reasons(shop).values()
    shop.churn_a_little()
    assert (shop.score().warnings, stored_reasons(shop)) == ((), explained(shop))
    assert shop.score().rows_written == 0
    shop.score(reasons=1)
    assert stored_reasons(shop) == explained(shop, filled=1)
    shop.score(reasons=3)
    assert stored_reasons(shop, 3) == explained(shop, 3)


def test_a_column_of_the_users_is_left_alone(db):
    shop = Shop(db)
    shop.score()
    db.execute("ALTER TABLE scores ADD reason_1 VARCHAR(99)")
    db.execute("UPDATE scores SET reason_1 = 'moved abroad' WHERE id = 7")
    shop.score()
    with pytest.raises(id3sql.RefusedError, match="'reason_1' with values of yours"):
        shop.score(reasons=2)
    assert db.rows("SELECT id FROM scores WHERE reason_1 = 'moved abroad'") == [(7,)]
    db.execute("UPDATE scores SET reason_1 = NULL")
    shop.score(reasons=2)
    assert stored_reasons(shop) == explained(shop)


@pytest.mark.parametrize("runner", ["event", "worker"])
def test_a_schedule_keeps_reasons_fresh_through_a_promotion(event_db, runner):
    if runner == "event" and event_db.name not in ("mysql", "mariadb"):
        pytest.skip("it has no events")
    shop = StampedShop(event_db)
    shop.score()
    shop.schedule(reasons=2, runner=runner, updated_column="updated")
    shop.write("plan = 'monthly', tenure = 1", f"id = {shop.loyal[0]}")
    assert (shop.tick().outcome, stored_reasons(shop)) == ("ok", explained(shop))
    shop.promote_another()
    assert (shop.tick().outcome, stored_reasons(shop)) == ("ok", explained(shop))
    with pytest.raises(id3sql.RefusedError, match="add it again with --reasons 3"):
        shop.score(reasons=3)
    schedules.remove(shop.store, "scores")
    shop.promote_another(features=["tenure"], classic=False)
    shop.score()
    assert stored_reasons(shop) == explained(shop)


@pytest.mark.engines("mysql")
def test_an_account_that_cannot_alter_is_given_the_statement(db):
    shop = Shop(db)
    shop.score()
    url = db.user("SELECT", "INSERT", "UPDATE", "DELETE", "CREATE TEMPORARY TABLES")
    command = "score", "churn", "customers", "--into", "scores", "--reasons", 2, "--db", url
    for statement in run_cli(*command).stderr.partition("Run: ")[2].split(";")[:-1]:
        db.execute(statement)
    assert (run_cli(*command).returncode, stored_reasons(shop)) == (0, explained(shop))
    row = "plan=monthly", "tenure=3"
    answer = json.loads(run_cli("predict", "churn", *row, "--json", "--db", url).stdout)
    assert tuple(answer["reasons"]) in stored_reasons(shop).values()
