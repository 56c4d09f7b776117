"""Seeded events, spines and definitions that favour the places where engines go wrong."""

import math
import struct
import sys
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import duckdb
import numpy as np
import pyarrow as pa

from reference import SECOND, duration, features_of

TIME = pa.timestamp("us", "UTC")
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)

# Operations, by the inputs that they take

BY_TIME = ["first", "last", "first_k", "last_k", "first_distinct_k", "last_distinct_k"]
BY_VALUE = ["min", "max", "top_k", "bottom_k", "unique_count", "histogram", "approx_count_distinct", "approx_top_k"]
MOMENTS = ["var_pop", "var_samp", "stddev_pop", "stddev_samp", "skew", "kurtosis"]
ON_SCALARS = ["count", *BY_TIME, *BY_VALUE]
ON_HUGE_INTEGERS = [*ON_SCALARS, *MOMENTS, "average", "approx_quantile"]  # Their sums would fail the whole run.
ON_NUMBERS = [*ON_HUGE_INTEGERS, "sum"]

# Values

NOT_FINITE = [math.nan, math.nan, math.inf, -math.inf]
EDGE_FLOATS = [0.0, -0.0, 0.1, 1.0, 2.0**53, 2.0**-53, 1e300, 1e-300, 5e-324, sys.float_info.min, sys.float_info.max]
EDGE_INTEGERS = [-(2**63), 1 - 2**63, -1, 0, 1, 2**31, 2**53, 2**53 + 1, 2**63 - 2, 2**63 - 1]
EDGE_STRINGS = ["", "\0", "a", "a\0", "a\0b", "ab", "B", " a", "é", "\uffff", "😀", "null", "x" * 40, "x" * 40 + "y"]


def or_null(rng, value):
    return None if rng.random() < 0.12 else value


def price(rng):
    return round(rng.lognormvariate(3, 1), 2) * rng.choice([1, 1, 1, -1])


def wild_float(rng):
    if rng.random() < 0.03:
        return rng.choice(NOT_FINITE)
    any_size = math.ldexp(rng.random(), rng.randint(-1074, 1023))
    return rng.choice([rng.choice(EDGE_FLOATS), any_size, price(rng)]) * rng.choice([1, -1])


def spiky_float(rng):
    """Mostly ordinary, so that an outlier enters and leaves otherwise calm windows."""
    return rng.choice([*NOT_FINITE, 1e300, -1e300, 1e-300]) if rng.random() < 0.04 else price(rng)


def single_float(rng):
    value = rng.choice([*NOT_FINITE, -0.0, 1e-45, 3e38]) if rng.random() < 0.06 else price(rng)
    return struct.unpack("f", struct.pack("f", value))[0]


def decimal(rng, digits, scale):
    limit = 10 ** rng.choice([1, digits // 2, digits]) - 1
    return Decimal(f"{rng.choice([limit, -limit, rng.randint(-limit, limit)])}e-{scale}")


def list_of(draw):
    return lambda rng: [or_null(rng, draw(rng)) for _ in range(rng.randint(0, 4))]


def pair(rng):
    return {"n": or_null(rng, rng.randint(-1, 1)), "s": or_null(rng, rng.choice(EDGE_STRINGS[:5]))}


@dataclass
class Column:
    type: pa.DataType
    draw: Callable
    operations: list
    element_operations: list | tuple = ()


PAIR = pa.struct({"n": pa.int32(), "s": pa.string()})
INPUTS = {
    "price": Column(pa.float64(), price, ON_NUMBERS),
    "wild": Column(pa.float64(), wild_float, ON_NUMBERS),
    "spiky": Column(pa.float64(), spiky_float, ON_NUMBERS),
    "tiny": Column(pa.float64(), lambda rng: rng.randint(-9, 9) * rng.choice([5e-324, 1e-309]), ON_NUMBERS),
    "steady": Column(pa.float64(), lambda rng: 1e9 + rng.choice([0.1, 0.1, 0.1, 0.1000001]), ON_NUMBERS),
    "single": Column(pa.float32(), single_float, ON_NUMBERS),
    "small": Column(pa.int32(), lambda rng: rng.randint(-5, 5), ON_NUMBERS),
    "octet": Column(pa.int8(), lambda rng: rng.randint(-128, 127), ON_NUMBERS),
    "large": Column(pa.int64(), lambda rng: rng.randint(-(2**50), 2**51), ON_NUMBERS),
    "extreme": Column(pa.int64(), lambda rng: rng.choice(EDGE_INTEGERS), ON_HUGE_INTEGERS),
    "unsigned": Column(pa.uint64(), lambda rng: rng.choice(EDGE_INTEGERS) % 2**64, ON_HUGE_INTEGERS),
    "cents": Column(pa.decimal128(9, 2), lambda rng: decimal(rng, 9, 2), ON_NUMBERS),
    "wide": Column(pa.decimal128(38, 10), lambda rng: decimal(rng, 38, 10), ON_NUMBERS),
    "flag": Column(pa.bool_(), lambda rng: rng.random() < 0.6, [*ON_SCALARS, "sum", "average"]),
    "word": Column(pa.string(), lambda rng: rng.choice(EDGE_STRINGS), ON_SCALARS),
    "page": Column(pa.string(), lambda rng: f"/page/{int(500 ** rng.random())}", ON_SCALARS),
    "seen": Column(pa.timestamp("ms", "UTC"), lambda rng: EPOCH + timedelta(hours=rng.randint(-50, 50)), ON_SCALARS),
    "born": Column(pa.date32(), lambda rng: date(1970, 1, 1) + timedelta(days=rng.randint(-50, 50)), ON_SCALARS),
    "pair": Column(PAIR, pair, BY_TIME),
    "pairs": Column(pa.list_(PAIR), list_of(pair), BY_TIME),
    "tags": Column(pa.list_(pa.string()), list_of(lambda rng: rng.choice(EDGE_STRINGS)), BY_TIME, ON_SCALARS),
    "marks": Column(pa.list_(pa.int64()), list_of(lambda rng: rng.randint(-3, 3)), BY_TIME, ON_NUMBERS),
    "vector": Column(pa.list_(pa.float64()), list_of(spiky_float), [], ON_NUMBERS),
}
ORDINARY_INPUTS = ["price", "small"]
BUCKETS = ["shade", "small", "flag"]

# The first value of each key is hot. The last is never in the events.
KEYS = {
    "account": (pa.int64(), [7, 0, -1, 2**53, 2**53 + 1, 404]),
    "shop": (pa.string(), ["ab", "a", "", "a\0", "é", "unknown"]),
    "till": (pa.string(), ["c", "bc", "", "unknown"]),
}
KEY_TYPES = {name: type_ for name, (type_, _) in KEYS.items()}
EVENT_SCHEMA = pa.schema(
    {"ts": TIME, "event_id": pa.int64(), "seq": pa.int32(), "shade": pa.string()}
    | KEY_TYPES
    | {name: column.type for name, column in INPUTS.items()}
)
SPINE_SCHEMA = pa.schema({"ts": TIME, "payee": pa.int64(), "bonus": pa.int64()} | KEY_TYPES)

# SQL, with its meaning in Python


def sql_columns(fields):
    """An Arrow schema as a source's `columns`."""
    relation = duckdb.from_arrow(pa.schema(fields).empty_table())
    return dict(zip(relation.columns, map(str, relation.types), strict=True))


def strict(function, *columns):
    """Like most of SQL, gives null if any input is null."""
    return lambda row: None if any(row[c] is None for c in columns) else function(*(row[c] for c in columns))


FILTERS = {
    "not flag": strict(lambda flag: not flag, "flag"),
    "small > -2": strict(lambda small: small > -2, "small"),
    "shade <> 'red'": strict(lambda shade: shade != "red", "shade"),
    "price is null or price < 40": lambda row: row["price"] is None or row["price"] < 40,
}
NUMERIC_EXPRESSIONS = {
    "small * 2 + 1": strict(lambda small: small * 2 + 1, "small"),
    "price / 100": strict(lambda amount: amount / 100, "price"),
    "price * small": strict(lambda amount, small: amount * small, "price", "small"),
    "case when flag then 1 else 0 end": lambda row: 1 if row["flag"] else 0,
}
DERIVED = {
    "payer__count_1h - payee__count_1h": strict(lambda a, b: a - b, "payer__count_1h", "payee__count_1h"),
    "payer__small_sum_1h + bonus": strict(lambda total, bonus: total + bonus, "payer__small_sum_1h", "bonus"),
    "payee__count_1h is null": lambda row: row["payee__count_1h"] is None,
}
SQL = FILTERS | NUMERIC_EXPRESSIONS | DERIVED

# Rows


@dataclass
class Timeline:
    """Instants on a coarse grid, so that many tie or fall on a window's edge, or miss it by a microsecond."""

    start: int
    grain: int
    steps: int
    lengths: list
    hops: list

    def instant(self, rng, overshoot=0):
        on_grid = self.start + self.grain * rng.randint(-overshoot, self.steps + 4 * overshoot)
        return on_grid + rng.choice([0, 0, 0, 0, 1, -1, rng.randrange(self.grain)])


# Grain, lengths and hops. The lengths lie on both sides of each change in the default hop.
SCALES = [
    ("1s", ["1s", "5s", "9s", "10s", "12s", "30s"], ["1s", "2s", "3s"]),
    ("10s", ["30s", "99s", "100s", "105s", "2m", "9m"], ["10s", "7s", "1m"]),
    ("1m", ["1m", "599s", "10m", "15m", "49m", "50m"], ["1m", "5m", "90s"]),
    ("20m", ["1h", "61m", "90m", "9h", "10h", "1d"], ["5m", "1h", "40m"]),
    ("4h", ["12h", "1d", "630m", "36h", "2d", "7d"], ["1h", "1d", "7h"]),
]


def random_timeline(rng):
    grain, lengths, hops = rng.choice(SCALES)
    steps = 60
    midnight = rng.choice([0, -9_000, 19_800]) * duration("1d")
    return Timeline(midnight - steps // 2 * duration(grain), duration(grain), steps, lengths, hops)


def random_keys(rng, hot_share, unknown):
    keys = {name: values if unknown else values[:-1] for name, (_, values) in KEYS.items()}
    if rng.random() < hot_share:
        return {name: values[0] for name, values in keys.items()}
    return {name: or_null(rng, rng.choice(values)) for name, values in keys.items()}


def random_events(rng, timeline, count, hot_share=0.4):
    events, taken = [], set()
    while len(events) < count:
        time, event_id = timeline.instant(rng), rng.randrange(40)
        # An id recurs at other times, but at one time only in exact copies, so there is never a conflict.
        event = {"ts": time, "event_id": None if (event_id, time) in taken else or_null(rng, event_id)}
        taken.add((event_id, time))
        event["seq"] = or_null(rng, rng.randint(-1, 2))
        event["shade"] = or_null(rng, rng.choice(["red", "Red", "", "grün"]))
        event |= random_keys(rng, hot_share, unknown=False)
        event |= {name: or_null(rng, column.draw(rng)) for name, column in INPUTS.items()}
        events += [event] * rng.choice([1, 1, 1, 1, 1, 1, 2, 3])
    rng.shuffle(events)
    return sorted(events, key=lambda event: event["ts"]) if rng.random() < 0.3 else events


def random_spine(rng, timeline, count, hot_share=0.5):
    rows = [
        {"ts": timeline.instant(rng, overshoot=2), "payee": random_keys(rng, 0.2, unknown=True)["account"]}
        | {"bonus": or_null(rng, rng.randrange(9))}
        | random_keys(rng, hot_share, unknown=True)
        for _ in range(count)
    ]
    return rows + rng.sample(rows, count // 10)


# Definitions


def random_window(rng, timeline, view):
    window = {"length": rng.choice([*timeline.lengths, "lifetime"])}
    if rng.random() < 0.4:
        window["kind"] = rng.choice(["sawtooth", "hopping", "sliding"])
    settings = view | window
    if settings.get("kind") != "sliding" and rng.random() < 0.4:
        window["hop"] = rng.choice(timeline.hops)
    if rng.random() < 0.3:
        window["offset"] = rng.choice(timeline.lengths[:4])
    if window["length"] != "lifetime" and rng.random() < 0.2:
        window["count"] = rng.randint(1, 3)
        if rng.random() < 0.5:
            window["step"] = rng.choice(timeline.lengths[:4])
    if not hop_fits(view | window):
        return random_window(rng, timeline, view)
    return window if len(window) > 1 else window["length"]


def hop_fits(settings):
    if "hop" not in settings or settings["length"] == "lifetime":
        return True
    length, hop = duration(settings["length"]), duration(settings["hop"])
    return length % hop == 0 if settings.get("kind") == "hopping" else hop <= length


def random_view(rng, timeline):
    """A view that has no aggregations yet."""
    keys = rng.choice([["account"], ["account"], ["shop"], ["shop", "till"], ["till", "account"], []])
    view = {"source": "events", "keys": keys, "aggregations": []}
    if rng.random() < 0.5:
        view["kind"] = rng.choice(["sawtooth", "hopping", "sliding"])
    if rng.random() < 0.5:
        view["closed"] = rng.choice(["left", "right", "right"])
    if view.get("kind") in ("sawtooth", "hopping") and rng.random() < 0.3:
        view["hop"] = timeline.hops[0]
    edge = rng.random()
    if edge < 0.25:
        view["leading_edge"] = "latest_event_time"
    elif edge < 0.45:
        view |= {"batch_only": True, "delay": rng.choice(timeline.lengths[:3])}
        if rng.random() < 0.8:
            view["schedule"] = rng.choice(timeline.lengths[:4])
    return view


def random_parameters(rng, operation):
    if operation.endswith("_k"):
        return {"k": rng.choice([1, 2, 3, 3, 10, 70])}
    if operation == "approx_count_distinct":
        return rng.choice([{}, {"precision": 10}, {"precision": 14}])
    if operation == "approx_quantile":
        error = rng.choice([{}, {"relative_error": 0.001}, {"relative_error": 0.05}])
        return {"quantile": rng.choice([0.5, 0.875, [0.5], [0, 0.25, 0.5, 1], [0.75, 0.125]])} | error
    return {}


def every_aggregation(rng, name):
    """Each operation that the column allows, in each way that it allows it."""
    column = INPUTS[name]
    forms = [{"operation": operation} for operation in column.operations]
    forms += [{"operation": op, "lists": how} for op in column.element_operations for how in ("flatten", "elementwise")]
    return [{"input_column": name} | form | random_parameters(rng, form["operation"]) for form in forms]


def add_aggregation(view, aggregation, windows):
    """Adds it under its default name if that is free, and without windows that would share a name."""
    taken = {name for name, _, _ in features_of(view)}

    def by_name():
        alone = {"aggregations": [aggregation | {"windows": windows}]}
        return {name: window for (name, _, _), window in zip(features_of(alone), windows, strict=True)}

    if taken & by_name().keys() or aggregation.get("input_column") in SQL:
        aggregation = aggregation | {"name": f"named{len(view['aggregations'])}"}
    view["aggregations"].append(aggregation | {"windows": list(by_name().values())})


def fill_view(rng, timeline, view, aggregations, windows_each, bucket_share=0.2):
    for aggregation in aggregations:
        bucket = {"bucket": rng.choice(BUCKETS)} if rng.random() < bucket_share else {}
        add_aggregation(view, aggregation | bucket, [random_window(rng, timeline, view) for _ in range(windows_each)])
    return view


def some_aggregations(rng, columns, count):
    return [rng.choice(every_aggregation(rng, rng.choice(columns))) for _ in range(count)]


def random_sql_view(rng, timeline):
    view = random_view(rng, timeline)
    view |= {"where": rng.choice(list(FILTERS)), "select": {"computed": rng.choice(list(NUMERIC_EXPRESSIONS))}}
    aggregations = some_aggregations(rng, list(INPUTS), 6)
    for column in ["computed", "computed", rng.choice(list(NUMERIC_EXPRESSIONS))]:
        aggregations.append(rng.choice(every_aggregation(rng, "price")) | {"input_column": column})
    return fill_view(rng, timeline, view, aggregations, windows_each=2)


def random_source(rng):
    source = {"path": "events.parquet", "timestamp": "ts"}
    return source | rng.choice([{}, {}, {"sequence": "seq"}, {"id": "event_id"}, {"sequence": "seq", "id": "event_id"}])


# Inputs that are too large to draw row by row


def large_tables(key_count, events=300_000, spine_rows=100_000):
    """Thirty days of events, and a spine, with skewed keys. Whole seconds make ties common."""
    rng = np.random.default_rng(key_count)

    def keys_and_times(count):
        seconds = rng.integers(-15 * 86_400, 15 * 86_400, count)
        accounts = (key_count ** rng.random(count)).astype(np.int64)
        return {"account": accounts, "ts": pa.array(seconds * SECOND, TIME)}

    prices = rng.lognormal(3, 1, events).round(2)
    columns = {
        "price": pa.array(prices, mask=rng.random(events) < 0.05),
        "spiky": np.where(rng.random(events) < 0.001, rng.choice([1e300, -1e300, 1e-300, math.nan], events), prices),
        "small": rng.integers(-2, 3, events),
        "page": pa.array((500 ** rng.random(events)).astype(np.int64)).cast(pa.string()),
    }
    return pa.table(keys_and_times(events) | columns), pa.table(keys_and_times(spine_rows))
