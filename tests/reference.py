"""What a backfill must compute, written as plainly as possible and sharing nothing with the engine.

Definitions have the YAML's shape. Events and spine rows are dicts, with times as integer microseconds. SQL is not
parsed: the caller supplies a Python function of a row for each expression. An answer that the engine may approximate
is a `Bound`; `matches` says whether an actual value is acceptable.
"""

import math
import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction

SECOND = 1_000_000
UNITS = {"s": SECOND, "m": 60 * SECOND, "h": 3_600 * SECOND, "d": 86_400 * SECOND}
DEFAULT_HOPS = ["1h", "5m", "1m", "10s", "1s"]
ALIASES = {"avg": "average", "mean": "average", "variance": "var_pop"}
COUNTS = ["count", "unique_count", "approx_count_distinct"]
FEWEST_VALUES = {"var_pop": 1, "stddev_pop": 1, "var_samp": 2, "stddev_samp": 2, "skew": 3, "kurtosis": 4}


class SumOverflowError(Exception):
    """An integer sum does not fit in an int64."""


class ConflictingIdError(Exception):
    """Two rows have one id, key and time, but different contents."""


# Views and services


def backfill(definitions, events, spine, sql=None, service="default"):
    """One dict of features per spine row. `events` maps source names to rows, and `sql` expressions to functions."""
    chosen = definitions.get("services", {"default": {"views": list(definitions["views"])}})[service]
    results = [{} for _ in spine]
    for entry in chosen["views"]:
        use = {"view": entry} if isinstance(entry, str) else entry
        view = definitions["views"][use["view"]]
        source, rows = definitions["sources"][view["source"]], events[view["source"]]
        features = [(name, *rest) for name, *rest in features_of(view) if name in use.get("features", [name])]
        histories = events_by_key(source, view, rows, sql)
        times = [row[source["timestamp"]] for row in rows]
        for request, result in zip(spine, results, strict=True):
            key = tuple(request[use.get("keys", {}).get(column, column)] for column in view["keys"])
            edge = leading_edge(view, request[source["timestamp"]], times)
            for name, aggregation, window in features:
                value = None if None in key else feature_value(view, aggregation, window, edge, histories[key])
                result[f"{use.get('as', use['view'])}__{name}"] = value
    for request, result in zip(spine, results, strict=True):
        result |= {name: sql[text](request | result) for name, text in chosen.get("derived", {}).items()}
    return results


def features_of(view):
    for aggregation in view["aggregations"]:
        for spelling in aggregation.get("windows", ["lifetime"]):
            window = {"length": spelling} if isinstance(spelling, str) else spelling
            yield feature_name(aggregation, window), aggregation, window


def feature_name(aggregation, window):
    def part(settings, field, pattern):
        return pattern.format(settings[field]) if field in settings else ""

    default = part(aggregation, "input_column", "{}_") + aggregation["operation"]
    default += part(aggregation, "k", "_{}") + part(aggregation, "bucket", "_by_{}")
    suffix = window["length"] + part(window, "count", "_x{}") + part(window, "offset", "_offset_{}")
    return f"{aggregation.get('name', default)}_{suffix}"


def events_by_key(source, view, rows, sql):
    """Each key's events, as (time, sequence, row)."""
    expressions = dict(view.get("select", {}))
    expressions |= {text: text for a in view["aggregations"] if (text := a.get("input_column")) in (sql or {})}
    histories, seen = defaultdict(list), {}
    for raw in rows:
        row = raw | {name: sql[text](raw) for name, text in expressions.items()}
        key, time = tuple(row[column] for column in view["keys"]), row[source["timestamp"]]
        if None in key:
            continue
        if "id" in source and row[source["id"]] is not None:
            identity = (row[source["id"]], key, time)
            if identity in seen:
                if order(seen[identity]) != order(raw):
                    raise ConflictingIdError(identity)
                continue
            seen[identity] = raw
        if "where" not in view or sql[view["where"]](row):
            histories[key].append((time, row[source["sequence"]] if "sequence" in source else None, row))
    return histories


# Time


def duration(text):
    number, unit = re.fullmatch(r"(\d+)([smhd])", text).groups()
    return int(number) * UNITS[unit]


def floor(time, hop):
    return time // hop * hop


def leading_edge(view, now, source_times):
    if view.get("batch_only"):
        return floor(now - duration(view["delay"]), duration(view.get("schedule", "1d")))
    if view.get("leading_edge") == "latest_event_time":
        watermark = max((time for time in source_times if time <= now), default=now)
        return min(now, watermark if view.get("closed") == "right" else watermark + 1)
    return now


def default_hop(kind, length):
    if length is None:
        return duration("1h")
    hops = map(duration, DEFAULT_HOPS)
    return next((hop for hop in hops if 10 * hop <= length and (kind != "hopping" or length % hop == 0)), None)


def bounds(settings, edge, offset):
    """A window's start and end. `settings` are the window's own, over those of its view."""
    kind = settings.get("kind", "sawtooth")
    length = None if settings["length"] == "lifetime" else duration(settings["length"])
    hop = duration(settings["hop"]) if "hop" in settings else default_hop(kind, length)
    if kind == "sliding" or hop is None:
        hop = 1
    end = edge - offset
    start = -math.inf if length is None else floor(end - length, hop)
    return start, floor(end, hop) if kind == "hopping" or offset else end


def feature_value(view, aggregation, window, edge, history):
    def at_offset(offset):
        start, end = bounds(view | window, edge, offset)
        if view.get("closed") == "right":
            return bucketed(aggregation, [event for event in history if start < event[0] <= end])
        return bucketed(aggregation, [event for event in history if start <= event[0] < end])

    offset = duration(window.get("offset", "0s"))
    if "count" not in window:
        return at_offset(offset)
    step = duration(window.get("step", window["length"]))
    return [at_offset(offset + i * step) for i in reversed(range(window["count"]))]


# Buckets and lists


def bucketed(aggregation, events):
    if "bucket" not in aggregation:
        return aggregate(aggregation, inputs(aggregation, events))
    buckets = defaultdict(list)
    for event in events:
        label = event[2][aggregation["bucket"]]
        if label is not None:
            buckets[str(label).lower() if isinstance(label, bool) else str(label)] += inputs(aggregation, [event])
    return {label: aggregate(aggregation, found) for label, found in buckets.items() if found} or None


def inputs(aggregation, events):
    """The values that count, as (time, sequence, value, position in the event's list)."""
    found = []
    for time, sequence, row in events:
        whole = row[aggregation["input_column"]] if "input_column" in aggregation else 1
        for position, value in enumerate((whole or []) if "lists" in aggregation else [whole]):
            if value is not None and not is_nan(value):
                found.append((time, sequence, value, position))
    return found


def aggregate(aggregation, found):
    if aggregation.get("lists") != "elementwise":
        return operate(aggregation, found)
    width = max((position + 1 for *_, position in found), default=0)
    return [operate(aggregation, [item for item in found if item[3] == position]) for position in range(width)] or None


# Operations


def is_nan(value):
    return isinstance(value, float) and math.isnan(value)


def order(value):
    """A sort key that is equal for equal values: nulls first, strings by bytes, lists and structs item by item."""
    if value is None:
        return (0,)
    if is_nan(value):
        return (2,)
    if isinstance(value, dict):
        return order(list(value.values()))
    if isinstance(value, list):
        return (1, tuple(map(order, value)))
    return (1, value.encode() if isinstance(value, str) else value)


def distinct(values):
    return list({order(value): value for value in values}.values())


def operate(aggregation, found):
    operation, k = ALIASES.get(aggregation["operation"], aggregation["operation"]), aggregation.get("k")
    if not found:
        return 0 if operation in COUNTS else None
    if operation.startswith(("first", "last")):
        found = sorted(found, key=lambda item: (item[0], order(item[1]), order(item[2])))
    values = [value for _, _, value, _ in found]
    if operation.startswith("last"):
        values.reverse()
    match operation:
        case "count":
            return len(values)
        case "sum" if isinstance(values[0], int):
            if not -(2**63) <= sum(values) < 2**63:
                raise SumOverflowError(aggregation)
            return sum(values)
        case "sum":
            return exact_quotient(values, 1)
        case "average":
            return exact_quotient(values, len(values))
        case "min":
            return min(values, key=order)
        case "max":
            return max(values, key=order)
        case "first" | "last":
            return values[0]
        case "first_k" | "last_k":
            return values[:k]
        case "first_distinct_k" | "last_distinct_k":
            return distinct(values)[:k]
        case "top_k" | "bottom_k":
            return sorted(values, key=order, reverse=operation == "top_k")[:k]
        case "unique_count":
            return len(distinct(values))
        case "histogram":
            return sorted(Counter(values).items(), key=lambda entry: order(entry[0]))
        case "approx_count_distinct":
            count = len(distinct(values))
            return count if count <= 64 else DistinctEstimate(count, aggregation.get("precision", 12))
        case "approx_quantile":
            return quantiles(sorted(values), aggregation["quantile"], aggregation.get("relative_error", 0.01))
        case "approx_top_k":
            return FrequentValues(Counter(values), k)
        case _:
            return moment(operation, values)


def rounded(exact):
    try:
        return float(exact)
    except OverflowError:
        return math.inf if exact > 0 else -math.inf


def square_root(exact):
    # Decimal has the range for the root of a variance that no double can hold.
    return float((Decimal(exact.numerator) / exact.denominator).sqrt())


def exact_quotient(values, divisor):
    infinities = [value for value in values if math.isinf(value)]
    return sum(infinities) if infinities else rounded(sum(map(Fraction, values)) / divisor)


def moment(operation, values):
    n = len(values)
    if n < FEWEST_VALUES[operation]:
        return None
    if any(map(math.isinf, values)):
        return math.nan
    mean = sum(map(Fraction, values)) / n
    deviations = [(Fraction(value) - mean, repeats) for value, repeats in Counter(values).items()]

    def central(power):
        return sum(repeats * deviation**power for deviation, repeats in deviations) / n

    variance = central(2) * n / (n - 1) if operation.endswith("_samp") else central(2)
    if operation.startswith(("var", "stddev")):
        return Near(rounded(variance) if operation.startswith("var") else square_root(variance)) if variance else 0.0
    if not variance:
        return None
    if operation == "kurtosis":
        return Near(rounded(central(4) / variance**2 - 3))
    third = central(3)
    return Near(square_root(third**2 / variance**3) * (-1 if third < 0 else 1))


def quantiles(ascending, wanted, error):
    if isinstance(wanted, list):
        return [quantiles(ascending, one, error) for one in wanted]
    return Near(float(ascending[math.floor(wanted * (len(ascending) - 1))]), error)


# Which answers are acceptable


class Bound:
    def accepts(self, actual):
        raise NotImplementedError


@dataclass
class Near(Bound):
    value: float
    relative_error: float = 1e-12

    def accepts(self, actual):
        if not isinstance(actual, float) or math.isinf(self.value):
            return isinstance(actual, float) and actual == self.value
        # Among the subnormals one step is more than any relative error, so the last bit is free.
        return abs(actual - self.value) <= self.relative_error * abs(self.value) + math.ulp(self.value)


@dataclass
class DistinctEstimate(Bound):
    count: int
    precision: int

    def accepts(self, actual):
        standard_error = 1.04 / math.sqrt(2**self.precision)
        return isinstance(actual, int) and abs(actual - self.count) <= 5 * standard_error * self.count


@dataclass
class FrequentValues(Bound):
    counts: Counter
    k: int

    def accepts(self, actual):
        if not isinstance(actual, list) or len(actual) > self.k or len(dict(actual)) < len(actual):
            return False
        shortfall = self.counts.total() // (max(64, 8 * self.k) + 1)
        least = {value: count - shortfall for value, count in self.counts.items()}
        ranks = [(-count, order(value)) for value, count in actual]
        left_out = [(-count, order(value)) for value, count in least.items() if count > 0 and value not in dict(actual)]
        return (
            all(max(1, least.get(value, 1)) <= count <= self.counts[value] for value, count in actual)
            and ranks == sorted(ranks)
            and all(len(actual) == self.k and rank > ranks[-1] for rank in left_out)
        )


def matches(expected, actual):
    """Whether `actual` is a right answer, in type and to the bit. Maps come as lists of pairs, as from Arrow."""
    if isinstance(expected, Bound):
        return expected.accepts(actual)
    if isinstance(expected, dict) and isinstance(actual, list):
        return len(actual) == len(expected) and matches(expected, dict(actual))
    if type(expected) is not type(actual):
        return False
    if isinstance(expected, dict):
        return expected.keys() == actual.keys() and all(matches(expected[key], actual[key]) for key in expected)
    if isinstance(expected, list | tuple):
        return len(expected) == len(actual) and all(map(matches, expected, actual))
    if isinstance(expected, float):
        return (expected + 0.0).hex() == actual.hex()  # Adding zero turns -0.0 into the +0.0 that is required.
    return expected == actual
