"""A made-up table of customers, some of whom leave."""

import random

import sqlalchemy as sa

import id3sql

COLUMNS = {
    "id": sa.Integer,
    "plan": sa.String(20),
    "age": sa.Integer,
    "region": sa.Integer,
    "churned": sa.String(8),
}


def customers(count, seed=0, first_id=0):
    """Monthly plans and young people leave most. `region` is noise."""
    chance = random.Random(seed)
    rows = []
    for number in range(first_id, first_id + count):
        plan, age = chance.choice(["monthly", "yearly", "lifetime"]), chance.randint(18, 77)
        risk = 0.05 + 0.55 * (plan == "monthly") + 0.3 * (age < 35)
        churned = "yes" if chance.random() < risk else "no"
        row = (number, plan, age, chance.randrange(40), churned)
        rows.append(dict(zip(COLUMNS, row, strict=True)))
    return rows


class Shop:
    """The table and a store, in one database."""

    def __init__(self, db, count=2000):
        self.db = db
        self.store = id3sql.Store(db.url)
        self.rows = customers(count)
        self.table = self.fill(self.rows)

    def fill(self, rows, name="customers", **options):
        self.db.create(name, COLUMNS, rows, **options)
        return id3sql.Table(self.db.url, name)

    def train(self, target="churned", table=None, **options):
        """Save the next version of the model `churn`."""
        tree = id3sql.train(table or self.table, target, **options)
        self.store.save("churn", tree)
        return tree

    @property
    def live(self):
        return self.store.version("churn").number
