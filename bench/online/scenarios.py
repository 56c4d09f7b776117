"""What is asked over HTTP, and of which store."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from bench.features import VIEW, numeric
from bench.online.events import HEAD_SPAN, HISTORY_SPAN, Columns, Events, Keys, Uniform
from bench.online.schemas import (
    FAMILIES,
    KEYS,
    PAYMENTS,
    REFERENCE,
    Schema,
    Source,
    View,
    feature_names,
    million_keys,
    one_view,
)
from bench.online.wire import Post, arrow_post, json_post

USERS = Uniform(5_000, "user_id")
ITEMS = Uniform(100_000, "item_id")
ITEMS_OF_A_USER = 200
CANDIDATE_ROWS = 2_000


@dataclass(frozen=True)
class Scenario:
    name: str
    about: str
    schema: Schema
    service: str
    draw: Callable[[np.random.Generator, int], pl.DataFrame]  # The rows of so many requests, end to end.
    requests: int  # After which they repeat.
    is_arrow: bool = True
    rate: int = 100
    connections: int = 8
    checked_rows: int = 2000

    def rows(self) -> pl.DataFrame:
        return self.draw(np.random.default_rng(3), self.requests)

    def batches(self) -> list[pl.DataFrame]:
        rows = self.rows()
        return list(rows.iter_slices(len(rows) // self.requests))

    def post(self, rows: pl.DataFrame) -> Post:
        path = f"/v1/features/{self.service}"
        if self.is_arrow:
            return arrow_post(path, rows.to_arrow())
        return json_post(path, {"rows": rows.to_dict(as_series=False)})


@dataclass(frozen=True)
class Pairs:
    """Each user has met items of their own."""

    def draw(self, random: np.random.Generator, n: int) -> Columns:
        users = USERS.draw(random, n)["user_id"]
        return {"user_id": users, "item_id": self.items(random, users)}

    @staticmethod
    def items(random: np.random.Generator, users: NDArray[np.int64]) -> NDArray[np.int64]:
        return (users * 7919 + random.integers(0, ITEMS_OF_A_USER, len(users)) * 499) % ITEMS.count


def _columns(count: int) -> tuple[str, ...]:
    return tuple(f"x{i}" for i in range(count))


def _wide_view(name: str, keys: Keys, columns: int, history: int, feed_rate: int) -> View:
    events = Events(keys, history, HISTORY_SPAN, _columns(columns))
    source = Source(name, events, replace(events, count=history // 5, span=HEAD_SPAN), feed_rate)
    return View(source, numeric(*events.columns), tuple(keys.draw(np.random.default_rng(), 0)))


def _candidates(random: np.random.Generator, requests: int) -> pl.DataFrame:
    """One user for each request, who has met a tenth of its items."""
    n = requests * CANDIDATE_ROWS
    users = np.repeat(USERS.draw(random, requests)["user_id"], CANDIDATE_ROWS)
    items = np.where(random.random(n) < 0.1, Pairs.items(random, users), ITEMS.draw(random, n)["item_id"])
    return pl.DataFrame({"user_id": users, "item_id": items, "price": random.lognormal(3, 1, n)})


def _payments(random: np.random.Generator, requests: int) -> pl.DataFrame:
    return pl.DataFrame({**KEYS.draw(random, requests), "price": random.lognormal(3, 1, requests)})


# Each column gives 20 features. The more of them a view has, the fewer its keys, to keep the store under 5 GB.
WIDE = Schema(
    {
        "users": _wide_view("user_events", USERS, columns=440, history=50_000, feed_rate=100),
        "items": _wide_view("item_events", ITEMS, columns=50, history=500_000, feed_rate=1_900),
        "pairs": _wide_view("pair_events", Pairs(), columns=10, history=3_000_000, feed_rate=8_000),
    },
    {
        "candidates": {
            "views": [
                {"view": "users", "features": feature_names(numeric("x200"))},
                {"view": "items", "features": feature_names(numeric("x5", "x25", "x45"))},
                {"view": "pairs", "features": feature_names(numeric("x5"))},
            ],
            "request": {"price": "double"},
            "derived": {
                "relative_price": "price / users__x200_average_30d",
                "share": "pairs__x5_count_30d / (1 + users__x200_count_30d)",
                "trend": "ln(1 + items__x5_count_1d) - ln(1 + items__x5_count_30d / 30)",
            },
        },
        "everything": {"views": ["users", "items", "pairs"]},
    },
)

RANKING = Scenario(
    "ranking",
    "1,000 of 1M keys x 100 features, Arrow",
    one_view(million_keys("clicks", _columns(5)), numeric(*_columns(5))),
    "default",
    lambda random, requests: pl.DataFrame(KEYS.draw(random, requests * 1000)),
    requests=1000,
)
CANDIDATES = Scenario(
    "candidates",
    "2,000 rows x 100 of 10,000 features of users, items and pairs, 3 derived, Arrow",
    WIDE,
    "candidates",
    _candidates,
    requests=500,
)
ALL_FEATURES = Scenario(
    "all_features",
    "1 row x 10,000 features, Arrow",
    WIDE,
    "everything",
    lambda random, requests: pl.DataFrame(Pairs().draw(random, requests)),
    requests=5000,
    checked_rows=20,
)
ALL_FEATURES_JSON = replace(
    ALL_FEATURES, name="all_features_json", about="1 row x 10,000 features, JSON", is_arrow=False
)
SINGLE_KEY = Scenario(
    "single_key",
    "1 of 1M keys x 20 features, 1 derived, JSON",
    replace(
        one_view(PAYMENTS, FAMILIES[REFERENCE]),
        services={
            "fraud": {
                "views": [VIEW],
                "request": {"price": "double"},
                "derived": {"unusual": f"price / {VIEW}__amount_average_30d"},
            }
        },
    ),
    "fraud",
    _payments,
    requests=100_000,
    is_arrow=False,
    rate=5000,
    connections=32,
)
SCENARIOS = {each.name: each for each in (RANKING, CANDIDATES, ALL_FEATURES, ALL_FEATURES_JSON, SINGLE_KEY)}
