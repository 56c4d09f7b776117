"""Ranks 1,000 items for a user, from made-up impressions: rank.py FOLDER

It backfills a training set, fits a linear model, and scores the candidates from the online store.
"""

import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl

from tilesaw import Aggregation, Features, Service, Source, View

USERS, ITEMS, GENRES = 2_000, 1_000, 8
SCORED = ["item__clicked_average_7d", "taste__clicked_average_30d", "popularity"]


def simulate(now: datetime, count: int = 400_000) -> pl.DataFrame:
    """Some items are better than others, and each user has a favourite genre."""
    rng = np.random.default_rng(0)
    user, item = rng.integers(USERS, size=count), rng.integers(ITEMS, size=count)
    chance = rng.beta(2, 20, ITEMS)[item] + 0.3 * (item % GENRES == user % GENRES)
    rows = {"user_id": user, "item_id": item, "genre": item % GENRES, "clicked": rng.random(count) < chance}
    ago = pl.Series(rng.integers(1, 30 * 86_400_000, count))
    return pl.DataFrame(rows).with_columns(ts=now - pl.duration(milliseconds=pl.lit(ago))).sort("ts")


def define(history: pl.DataFrame) -> Features:
    source = Source("impressions", data=history, timestamp="ts")

    def clicks(name: str, keys: list[str], windows: list[str]) -> View:
        rate = Aggregation(input_column="clicked", operation="average", windows=windows)
        return View(
            name, source=source, keys=keys, aggregations=[rate, Aggregation(operation="count", windows=windows)]
        )

    last = Aggregation(input_column="item_id", operation="last_distinct_k", k=5, name="items", windows=["7d"])
    views = [
        clicks("item", ["item_id"], ["1h", "7d"]),
        clicks("taste", ["user_id", "genre"], ["30d"]),
        View("clicked", source=source, keys=["user_id"], where="clicked", aggregations=[last]),
    ]
    return Features(views, [Service("ranking", views=views, derived={"popularity": "ln(1 + item__count_7d)"})])


def inputs(rows: pl.DataFrame) -> np.typing.NDArray[np.float64]:
    return rows.select(pl.col(SCORED).fill_null(0), bias=1.0).to_numpy()


def main(folder: Path) -> None:
    now = datetime.now(UTC)
    impressions = simulate(now)
    cutoff = now - timedelta(hours=6)
    features = define(impressions)

    train = features.backfill(impressions.filter(pl.col("ts") > now - timedelta(days=7)))
    weights, *_ = np.linalg.lstsq(inputs(train), train["clicked"].cast(pl.Float64).to_numpy())
    print(f"Trained on {len(train):,} impressions.")

    user = 3
    candidates = pl.DataFrame({"item_id": range(ITEMS)}).with_columns(user_id=user, genre=pl.col("item_id") % GENRES)
    with features.open(folder / "store") as store:
        store.compact(cutoff)
        store.ingest("impressions", impressions.filter(pl.col("ts") >= cutoff))
        served = store.get(candidates, at=now)
        best = served.with_columns(score=inputs(served) @ weights).top_k(5, by="score")
        print(best.select("item_id", "genre", *SCORED, "score"))
        why = store.explain(SCORED[0], item_id=best["item_id"][0], at=now)["windows"][0]
        print(f"The first one's click rate is from {why['start']} up to {why['end']}.")

    if not served.equals(features.backfill(candidates.with_columns(ts=now)).drop("ts")):
        sys.exit("The served features differ from the backfilled ones.")
    liked, given = user % GENRES, best["genre"].mode()[0]
    print(f"User {user} likes genre {liked}, and gets {given}. All {len(served):,} vectors equal the backfill.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
