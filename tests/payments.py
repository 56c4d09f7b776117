"""Events and features of every type. History ends at a cutoff, and the rest is left to be ingested."""

import random
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pyarrow as pa

from server import compact

CUTOFF = datetime(2024, 7, 3, tzinfo=UTC)
AT = "2024-07-03T12:10:00Z"
USERS = [0, 1, 2, 3, -4, 2**53 + 1]

DEFINITIONS = """
sources:
  payments: {path: history.parquet, timestamp: ts}
views:
  spend:
    source: payments
    keys: [user]
    select: {loud: upper(shop), far: "if(amount > 0, 1, -1) * 'inf'::double"}
    where: cents % 7 != 0
    aggregations:
      - {operation: count, windows: [1m, 1d, {length: 6h, count: 3}, {length: 13h, kind: sliding}]}
      - {input_column: amount, operation: average, windows: [1d, {length: 2d, kind: hopping}, lifetime]}
      - {input_column: amount, operation: stddev_samp, windows: [1d]}
      - {input_column: amount, operation: approx_quantile, quantile: [0.5, 0.9]}
      - {input_column: far, operation: last}
      - {input_column: far, operation: sum}
      - {input_column: cents, operation: sum}
      - {input_column: cents, operation: top_k, k: 2}
      - {input_column: cents, operation: max, bucket: shop, windows: [1d]}
      - {input_column: cents % 3, operation: histogram, name: remainders}
      - {input_column: shop, operation: approx_top_k, k: 2}
      - {input_column: shop, operation: approx_count_distinct}
      - {input_column: loud, operation: last_k, k: 3}
      - {input_column: vector, operation: mean, lists: elementwise}
      - {input_column: ok, operation: last}
      - {input_column: stars, operation: last}
      - {input_column: ratio, operation: last}
      - {input_column: price, operation: last}
      - {input_column: due, operation: last}
      - {input_column: ts, operation: last}
      - {input_column: token, operation: last}
      - {input_column: item, operation: last}
      - {input_column: item, operation: last_k, k: 2}
  visits:
    source: payments
    keys: [user, shop]
    leading_edge: latest_event_time
    aggregations: [{operation: count, windows: [12h]}]
  everyone:
    source: payments
    aggregations: [{operation: count}]
services:
  fraud:
    views: [spend, visits, everyone, {view: spend, as: payee, keys: {user: payee}, features: [count_1d]}]
    request: {amount: double}
    derived:
      unusual: amount / spend__amount_average_1d
      alarming: abs(unusual) > 2 or payee__count_1d = 0
      label: shop || '/' || spend__loud_last_k_3_lifetime[1]
      pair: "[spend__count_1d, payee__count_1d]"
  overall: {views: [everyone]}
"""

_SHOPS = ["books", 'caf\u00e9 "\U0001f600"', "", "a\\b\n"]
_SCHEMA = pa.schema(
    {
        "user": pa.int64(),
        "ts": pa.timestamp("us", "UTC"),
        "amount": pa.float64(),
        "cents": pa.int64(),
        "shop": pa.string(),
        "ok": pa.bool_(),
        "stars": pa.int16(),
        "ratio": pa.float32(),
        "price": pa.decimal128(20, 2),
        "due": pa.date32(),
        "token": pa.binary(),
        "vector": pa.list_(pa.float64()),
        "item": pa.struct({"id": pa.int64(), "tags": pa.list_(pa.string())}),
    }
)


def _event(rng):
    time = CUTOFF + timedelta(hours=rng.uniform(-48, 12))
    return {
        "user": rng.choice(USERS),
        "ts": time,
        "amount": rng.choice([None, rng.gauss(), rng.gauss() * 1e6]),
        "cents": rng.randrange(2**54),
        "shop": rng.choice([None, *_SHOPS]),
        "ok": rng.random() < 0.5,
        "stars": rng.randrange(5),
        "ratio": rng.random(),
        "price": Decimal(rng.randrange(10**20)) / 100,
        "due": time.date(),
        "token": rng.randbytes(4),
        "vector": [rng.random(), rng.random()],
        "item": {"id": rng.choice([None, 2**53 + 1]), "tags": rng.sample(_SHOPS, rng.randrange(3))},
    }


_rng = random.Random(1)
EVENTS = pa.Table.from_pylist([_event(_rng) for _ in range(1500)], _SCHEMA)
FRESH = EVENTS.filter([time >= CUTOFF for time in EVENTS["ts"].to_pylist()])
ROWS = pa.table(
    {
        "user": [*USERS, 404, None, 1],
        "payee": [None, 404, *USERS, 1],
        "shop": [*_SHOPS, *_SHOPS, None],
        "amount": [9.5, 3, None, 0, -1e9, 0.1, 1, 2, 3],
    }
)
SPINE = ROWS.append_column("ts", [[AT] * len(ROWS)])


def set_up(project):
    """Compacts up to CUTOFF. History keeps the FRESH events too, so that a backfill gives what a read should."""
    project.write("features.yaml", DEFINITIONS)
    project.write("history.parquet", EVENTS)
    project.write("spine.parquet", SPINE)
    compact(project, "--cutoff", CUTOFF.isoformat())


def exactly(table):
    """A form in which NaN equals itself, and 3 differs from 3.0."""
    return {name: (table[name].type, repr(table[name].to_pylist())) for name in table.column_names}
