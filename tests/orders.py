"""Made-up orders, with a target for each kind of model."""

import math
import random
from datetime import datetime, timedelta
from decimal import Decimal

import sqlalchemy as sa

import id3sql

INPUTS = {
    "channel": sa.String(10),
    "items": sa.Integer,
    "distance": sa.Double,
    "placed": sa.DateTime,
}
TARGETS = {"total": sa.Numeric(12, 2), "late": sa.String(5), "carrier": sa.String(10)}
COLUMNS = {"id": sa.Integer, **INPUTS, **TARGETS}
CARRIERS = ("air", "bike", "don't", "rail", "ship", "van")
MODELS = {
    "regression": ("total", {}),
    "boosted amounts": ("total", {"boost": 3}),
    "boosted two": ("late", {"boost": 3}),
    "boosted six": ("carrier", {"boost": 2}),
}


def orders(count, seed=0, first=0):
    chance, rows = random.Random(seed), []
    for number in range(first, first + count):
        channel = chance.choices(["web", "shop", "phone", None], [5, 3, 2, 1])[0]
        items, distance = chance.randint(1, 12), round(chance.expovariate(1 / 40), 1)
        placed = datetime(2026, 1, 1) + timedelta(hours=chance.randrange(9000))
        price = {"web": 20, "shop": 35}.get(channel, 50) * items + distance / 2
        risk = distance / 150 + 0.25 * (placed.weekday() > 4) + items / 40
        carrier = int(distance / 20 + items / 5 + chance.random() * 1.5) % len(CARRIERS)
        targets = (
            Decimal(f"{price * chance.lognormvariate(0, 0.15):.2f}"),
            "yes" if chance.random() < risk else "no",
            CARRIERS[carrier],
        )
        rows.append(
            dict(zip(COLUMNS, (number, channel, items, distance, placed, *targets), strict=True))
        )
    return rows


def orders_table(db, rows, name="orders", **more):
    db.create(name, COLUMNS | more, rows)
    return id3sql.Table(db.url, name, key=["id"])


def options_of(model, **more):
    """The keywords of `train`, with the other targets left out."""
    target, options = MODELS[model]
    return {"target": target, "features": list(INPUTS), **options, **more}


def score_of(tree, row):
    """Prediction, confidence, p_positive and node_id, by Python."""
    found = tree.explain(row)
    positive = None if tree.positive is None else found.probabilities[tree.classes[tree.positive]]
    return found.label, found.probabilities.get(found.label), positive, found.node_id


def claims_table(db, count, outliers=0):
    """A skewed amount and a rare class, beside an agent who has no effect on either."""
    chance, rows = random.Random(1), []
    for at in range(count):
        kind, age, insured = chance.randrange(6), chance.randrange(18, 90), chance.gauss(0, 1)
        amount = math.exp(5 + 0.8 * kind + 0.4 * insured + chance.gauss(0, 0.7))
        is_fraud = chance.random() < 1 / (1 + math.exp(3 - 1.2 * (age < 25) - 0.6 * insured))
        amount = 9e7 + at if at % 1000 == 1 and at < 1000 * outliers else amount
        agent = f"a{chance.randrange(300)}"
        rows.append((at, f"k{kind}", age, insured, agent, round(amount, 2), int(is_fraud)))
    columns = {"id": sa.Integer, "kind": sa.String(9), "age": sa.Integer, "insured": sa.Double}
    columns |= {"agent": sa.String(9), "amount": sa.Double, "fraud": sa.Integer}
    db.create("claims", columns, rows)
    return id3sql.Table(db.url, "claims")
