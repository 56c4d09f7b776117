"""The reference judges the engine, so values worked out by hand judge the reference."""

import math
from collections import Counter
from decimal import Decimal

import pytest

import reference
from reference import DistinctEstimate, FrequentValues, Near, duration, matches


def features(view, events, now, **source):
    view = {"source": "s", "keys": []} | view
    definitions = {"sources": {"s": {"timestamp": "ts"} | source}, "views": {"v": view}}
    return reference.backfill(definitions, {"s": events}, [{"ts": now}])[0]


def result(operation, values, **parameters):
    view = {"aggregations": [{"input_column": "x", "operation": operation} | parameters]}
    (value,) = features(view, [{"ts": time, "x": x} for time, x in enumerate(values)], len(values)).values()
    return value


@pytest.mark.parametrize(
    ("operation", "parameters", "values", "expected"),
    [
        ("count", {}, [None, math.nan, 0.0], 1),
        ("sum", {}, [], None),
        ("sum", {}, [2.0**53, 1.0, 1.0], 2.0**53 + 2),
        ("sum", {}, [1.5e308, 1.5e308], math.inf),
        ("sum", {}, [math.inf, -math.inf], math.nan),
        ("sum", {}, [Decimal("0.1"), Decimal("0.2")], 0.3),
        ("sum", {}, [True, False, True], 2),
        ("average", {}, [1.5e308, 1.5e308], 1.5e308),
        ("max", {}, ["Z", "a", "é"], "é"),
        ("var_samp", {}, [3], None),
        ("stddev_pop", {}, [0.1, 0.1, 0.1], 0.0),
        ("skew", {}, [2, 2, 2], None),
        ("last_distinct_k", {"k": 3}, [1, 2, 3, 2], [2, 3, 1]),
        ("top_k", {"k": 3}, [5, 1, 5, 2], [5, 5, 2]),
        ("histogram", {}, ["b", "a", "b"], [("a", 1), ("b", 2)]),
        ("sum", {"lists": "flatten"}, [[1, None], None, [2, 3]], 6),
        ("count", {"lists": "elementwise"}, [[1, None, 1, None], [1]], [2, 0, 1]),
    ],
)
def test_exact_operations(operation, parameters, values, expected):
    assert matches(expected, result(operation, values, **parameters))


@pytest.mark.parametrize(
    ("operation", "values", "expected"),
    [
        ("var_pop", [0, 0, 0, 4], 3.0),
        ("var_samp", [0, 0, 0, 4], 4.0),
        ("stddev_pop", [-1e300, 1e300], 1e300),
        ("skew", [0, 0, 0, -4], -2 / math.sqrt(3)),
        ("kurtosis", [0, 0, 0, 4], -2 / 3),
    ],
)
def test_moments(operation, values, expected):
    assert result(operation, values).accepts(expected)
    assert not result(operation, values).accepts(expected * (1 + 1e-11))


@pytest.mark.parametrize(
    ("settings", "window", "minutes"),
    [
        ({}, {"hop": "5m"}, range(-20, -7)),
        ({}, {"hop": "5m", "offset": "1m"}, range(-20, -10)),
        ({}, {"hop": "5m", "kind": "hopping"}, range(-20, -10)),
        ({}, {"kind": "sliding"}, range(-17, -7)),
        ({"closed": "right"}, {"kind": "sliding"}, range(-16, -6)),
        ({"batch_only": True, "schedule": "10m", "delay": "4m"}, {}, range(-30, -20)),
    ],
)
def test_ten_minute_windows_seven_minutes_before_1970(settings, window, minutes):
    events = [{"ts": minute * duration("1m"), "x": minute} for minute in range(-40, 5)]
    listing = {"input_column": "x", "operation": "first_k", "k": 99, "windows": [{"length": "10m"} | window]}
    (counted,) = features(settings | {"aggregations": [listing]}, events, -duration("7m")).values()
    assert counted == list(minutes)


@pytest.mark.parametrize(
    ("kind", "length", "hop"),
    [("sawtooth", "10h", "1h"), ("sawtooth", "599m", "5m"), ("hopping", "630m", "5m"), ("hopping", "105s", "1s")],
)
def test_default_hops(kind, length, hop):
    assert reference.default_hop(kind, duration(length)) == duration(hop)


def test_names():
    aggregation = {"input_column": "x", "operation": "top_k", "k": 2, "bucket": "b"}
    window = {"length": "24h", "count": 3, "offset": "1d"}
    assert reference.feature_name(aggregation, window) == "x_top_k_2_by_b_24h_x3_offset_1d"
    assert reference.feature_name(aggregation | {"name": "best"}, {"length": "1h"}) == "best_1h"


def test_refusals():
    with pytest.raises(reference.SumOverflowError):
        result("sum", [2**62, 2**62])
    with pytest.raises(reference.ConflictingIdError):
        features({"aggregations": []}, [{"ts": 0, "id": 1, "x": 1}, {"ts": 0, "id": 1, "x": 2}], 1, id="id")


@pytest.mark.parametrize(
    ("expected", "right", "wrong"),
    [
        (1, 1, [1.0, True, None]),
        (-0.0, 0.0, [-0.0, 5e-324]),
        ({"a": 1}, [("a", 1)], [[("a", 1), ("a", 1)], [("b", 1)], []]),
        (Near(100.0, 0.01), 101.0, [101.1, math.nan, None]),
        (DistinctEstimate(1000, 12), 1050, [1100, 1000.0]),
        (FrequentValues(Counter("aaabbc"), 2), [("a", 3), ("b", 2)], [[("a", 3)], [("a", 3), ("c", 1)], None]),
        (FrequentValues(Counter(a=100, b=30), 1), [("a", 98)], [[("a", 97)], [("a", 101)], [("b", 30)]]),
    ],
)
def test_matching_tells_right_from_wrong(expected, right, wrong):
    assert matches(expected, right)
    assert [value for value in wrong if matches(expected, value)] == []
