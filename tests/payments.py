"""Made-up payments. `python -m tests.payments` writes them to examples/payments.csv.gz."""

import gzip
import random
from datetime import datetime, timedelta
from pathlib import Path

import sqlalchemy as sa

import id3sql

COLUMNS = {
    "id": sa.Integer,
    "created_at": sa.DateTime,
    "method": sa.String(10),
    "country": sa.String(2),
    "amount": sa.Integer,
    "status": sa.String(10),
}
START = datetime(2026, 1, 1)


def two_causes(created_at, method, country, amount):
    if method == "bank" and created_at.isoweekday() > 5:
        return 0.1
    return 0.25 if method == "wallet" and 2 <= created_at.hour < 4 else 0.003


def payments(count, risk=two_causes, seed=0, days=270):
    """In order of time. `risk` gives the chance that one fails."""
    chance = random.Random(seed)
    rows = []
    for number, second in enumerate(sorted(chance.choices(range(days * 86400), k=count)), 1):
        row = (
            START + timedelta(seconds=second),
            chance.choices(["card", "wallet", "bank", "voucher"], [5, 2, 2, 1])[0],
            chance.choice(["DE", "ES", "FR", "GB", "IT", "US"]),
            1 + int(chance.expovariate(1 / 60)),
        )
        rows.append((number, *row, "failed" if chance.random() < risk(*row) else "paid"))
    return rows


def payments_table(db, rows, name="payments"):
    db.create(name, COLUMNS, rows)
    return id3sql.Table(db.url, name, key=["id"])


if __name__ == "__main__":
    text = "".join(",".join(map(str, row)) + "\n" for row in [COLUMNS, *payments(30_000)])
    path = Path(__file__).parents[1] / "examples" / "payments.csv.gz"
    path.write_bytes(gzip.compress(text.encode(), mtime=0))
