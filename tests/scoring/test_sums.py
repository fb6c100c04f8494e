"""Scores of regression and boosted models: by hand, by event and by worker."""

import pytest
import sqlalchemy as sa

import id3sql
from id3sql.workflows import models, schedules
from tests.conftest import ENGINES
from tests.orders import MODELS, options_of, orders, orders_table, score_of
from tests.shop import Shop

COLUMNS = "id, prediction, confidence, p_positive, node_id, reason_1"


class OrderShop(Shop):
    def __init__(self, db, model, **options):
        self.db, self.store = db, id3sql.Store(db.store_url)
        rows = [row | {"updated": row["id"] * 1000} for row in orders(600)]
        self.table = self.scored = orders_table(db, rows, updated=sa.Integer)
        self.options = options_of(model, **options)
        self.train()

    def train(self, **settings):
        return self.store.save("churn", id3sql.train(self.table, **self.options | settings))

    def is_right(self):
        tree = self.store.load("churn")
        found = {row[0]: tuple(row[1:]) for row in self.db.rows(f"SELECT {COLUMNS} FROM scores")}
        assert found == {
            row["id"]: (*score_of(tree, row), next(iter(tree.explain(row).reasons), None))
            for row in self.table.rows()
        }
        return True


@pytest.mark.engines(*ENGINES)
@pytest.mark.parametrize("model", MODELS)
def test_scores_are_pythons_to_the_last_bit_and_stay_fresh(event_db, model):
    db, shop = event_db, OrderShop(event_db, model)
    assert (shop.score(reasons=1).rows_written, shop.is_right()) == (600, True)
    assert shop.score().rows_written == 0
    shop.schedule(updated_column="updated", every="1s" if db.name != "trino" else "1h")
    db.execute(
        "UPDATE orders SET items = 13 - items, channel = 'post', updated = 900000 WHERE id < 9"
    )
    assert (shop.tick().outcome, shop.is_right()) == ("ok", True)
    db.execute("DELETE FROM orders WHERE id = 20")
    models.promote(shop.store, f"churn@{shop.train(max_depth=2)}", force=True)
    assert (shop.tick().outcome, shop.is_right()) == ("ok", True)
    schedules.remove(shop.store, "scores")


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("boosted two", {"threshold": 0.3, "positive": "no"}),
        ("boosted six", {"threshold": 0.2, "positive": "rail", "class_weight": "balanced"}),
    ],
)
def test_thresholds_and_class_weights_steer_the_label(db, model, options):
    shop = OrderShop(db, model, **options)
    shop.score(reasons=1)
    assert shop.is_right()


@pytest.mark.engines("sqlite", "mysql")
@pytest.mark.parametrize("model", ["regression", "boosted amounts", "boosted two"])
def test_a_swing_in_the_predictions_is_refused(db, model):
    shop = OrderShop(db, model)
    shop.score()
    before = shop.scores()
    db.execute("UPDATE orders SET items = 1, distance = 0")
    with pytest.raises(id3sql.RefusedError, match="The mix of predictions has swung"):
        shop.score()
    assert shop.scores() == before


@pytest.mark.engines("sqlite")
def test_a_row_with_no_branch_fails_the_run_where_that_was_asked_for(db):
    shop = OrderShop(db, "boosted amounts", on_unseen="error")
    db.execute("UPDATE orders SET channel = 'post' WHERE id < 50")
    with pytest.raises(id3sql.UnseenValueError, match="post"):
        shop.score()


@pytest.mark.engines("sqlite")
def test_amounts_are_not_put_into_a_table_of_classes(db):
    shop = OrderShop(db, "regression", target="distance", features=["items"], task="classification")
    shop.score()
    version = f"churn@{shop.train(task='regression')}"
    with pytest.raises(id3sql.RefusedError, match="a model of regression"):
        models.promote(shop.store, version)
    with pytest.raises(id3sql.RefusedError, match="holds the scores of classes"):
        shop.score(version)
