"""Plain arithmetic is evaluated without DuckDB, and must give what DuckDB gives: the type, the bits, and the errors."""

import itertools
import math
import random
import struct

import duckdb
import pyarrow as pa
import pytest

from tilesaw import Aggregation, DataError, Features, Service, Source, View

DOUBLES = [None, 0.0, -0.0, 1.0, -2.5, 0.1, 1e308, 5e-324, math.inf, -math.inf, math.nan]
INTEGERS = [None, 0, 1, -3, 2**53 + 1, 2**63 - 1, -(2**63)]
LEAVES = ["x", "y", "i", "j", "x", "i", "0", "1", "-7", "3000000000", "0.1", "2.50", "1e3", "123456.789"]
FORMS = ["({} + {})", "({} - {})", "({} * {})", "({} / {})", "coalesce({}, {})", "nullif({}, {})"]
FORMS += ["(- {})", "abs({})", "ln({})", "sqrt({})", "({})::double"]
COMPARISONS = ["{} < {}", "{} <= {}", "{} > {}", "{} >= {}"]


def expression(chance, depth, forms=FORMS):
    if depth == 0:
        return chance.choice(LEAVES)
    return chance.choice(forms).format(*(expression(chance, chance.randrange(depth)) for _ in range(2)))


def inputs(doubles, integers):
    x, y, i, j = zip(*itertools.product(doubles, doubles, integers, integers), strict=True)
    return pa.table({"x": x, "y": y, "i": i, "j": j, "ts": ["2024-01-01"] * len(x)})


def derive(sql, rows):
    events = Source("events", data=pa.table({"ts": ["2024-01-01"]}), timestamp="ts")
    view = View("v", source=events, keys=[], aggregations=[Aggregation(operation="count")])
    request = {"x": "double", "y": "double", "i": "bigint", "j": "bigint"}
    return Features([Service("s", views=[view], request=request, derived={"d": sql})]).backfill(rows)["d"]


def bits(column):
    """One NaN is as good as another."""
    values = column.to_pylist()
    return column.type, [(v != v or struct.pack("d", v)) if isinstance(v, float) else v for v in values]


@pytest.mark.parametrize("seed", range(4))
def test_equals_duckdb(seed):
    chance, database, compared = random.Random(seed), duckdb.connect(), 0
    wild, tame = inputs(DOUBLES, INTEGERS), inputs([None, 0.3, 7.0, 1e-3], [None, 2, 11])
    for _ in range(40):
        sql = expression(chance, 3, FORMS + COMPARISONS)
        for rows in (wild, tame):
            database.register("rows", rows)
            try:
                expected = database.sql(f"select {sql} from rows").to_arrow_table()[0]
            except duckdb.Error:
                with pytest.raises(DataError):
                    derive(sql, rows)
            else:
                assert bits(derive(sql, rows)) == bits(expected), sql
                compared += 1
    assert compared > 40
