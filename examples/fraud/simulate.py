"""Made-up card payments: `simulate.py history` writes the last month's, and `simulate.py live URL` sends new ones."""

import random
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import polars as pl

from tilesaw import Client

CARDS, MERCHANTS = 2_000, 50
LATE_SHARE = 0.2

Payment = dict[str, Any]


def payment(rng: random.Random, card: int, time: datetime, is_fraud: bool) -> Payment:
    return {
        "payment_id": rng.getrandbits(62),
        "ts": time,
        "card_id": card,
        "merchant": f"shop-{int(MERCHANTS ** rng.random())}",
        "amount": round(rng.lognormvariate(4 if is_fraud else 3, 0.8), 2),
        "status": "declined" if rng.random() < (0.4 if is_fraud else 0.02) else "approved",
    }


def write_history(rng: random.Random) -> None:
    end, rows = datetime.now(UTC) - timedelta(hours=2), []
    for _ in range(100_000):
        card, time, is_fraud = rng.randrange(CARDS), end - timedelta(days=30 * rng.random()), rng.random() < 0.005
        for _ in range(rng.randint(3, 8) if is_fraud else 1):
            time -= timedelta(seconds=rng.uniform(10, 90))
            delay = timedelta(seconds=rng.uniform(60, 3600) if rng.random() < LATE_SHARE else rng.random())
            rows.append(payment(rng, card, time, is_fraud) | {"received_at": time + delay, "is_fraud": is_fraud})
    payments = pl.DataFrame(rows).sort("received_at")
    Path("history").mkdir(exist_ok=True)
    payments.drop("is_fraud").write_parquet("history/month.parquet")
    payments.select("ts", "card_id", "merchant", "amount", "is_fraud").write_parquet("labels.parquet")


def send_live(rng: random.Random, url: str) -> None:
    """Scores each payment and then reports it. Some reports are held back, and some are repeated."""
    held: list[Payment] = []
    with Client(url) as client:
        for _ in range(500):
            new = payment(rng, rng.randrange(40), datetime.now(UTC), is_fraud=False)
            client.get(card_id=new["card_id"], merchant=new["merchant"], amount=new["amount"], at=new["ts"])
            if rng.random() < LATE_SHARE:
                held.append(new)
            else:
                client.ingest("payments", [new, *rng.sample(held, min(len(held), rng.random() < 0.1))])
        print(client.ingest("payments", rng.sample(held, len(held))))


if __name__ == "__main__":
    if sys.argv[1] == "history":
        write_history(random.Random(0))
    else:
        send_live(random.Random(), sys.argv[2])
