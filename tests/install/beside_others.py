"""Imports its arguments in order, and then uses tilesaw and each of the others. It runs in a user's environment."""

# ruff: noqa: E402

import importlib
import os
import sys
from datetime import UTC, datetime

for name in sys.argv[1:]:
    if name == "globally":  # As PyTorch loads some of its libraries.
        sys.setdlopenflags(os.RTLD_NOW | os.RTLD_GLOBAL)
    else:
        importlib.import_module(name)

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

import tilesaw

TOTAL = "v__total_lifetime"
NOW = datetime(2024, 2, 1, tzinfo=UTC)
SPINE = {"user": [1, 2], "ts": [NOW, NOW]}


def use_others():
    table = pa.table({"word": ["a", "b", "a"], "number": [1.5, 2, 3]})
    pq.write_table(table, "theirs.parquet", compression="zstd")
    assert pq.read_table("theirs.parquet") == table
    assert pc.sum(table["number"]).as_py() == 6.5
    assert "1.5" in table.to_string(preview_cols=2)  # Through a C++ stream, whose locale is GNU-unique.
    assert duckdb.sql("SELECT sum(number) FROM 'theirs.parquet' WHERE word = 'a'").fetchall() == [(4.5,)]
    assert pl.read_parquet("theirs.parquet")["number"].sum() == 6.5
    assert fails_with(duckdb.Error, lambda: duckdb.sql("SELECT nothing"))
    assert fails_with(pa.ArrowInvalid, lambda: pa.array(["a"]).cast(pa.int64()))


def use_tilesaw():
    features = tilesaw.Features.load("features.yaml")
    assert features.backfill(pa.table(SPINE))[TOTAL].to_pylist() == [1001.5, None]
    assert features.backfill(pl.DataFrame(SPINE))[TOTAL].to_list() == [1001.5, None]
    assert features.backfill(pd.DataFrame(SPINE))[TOTAL][0] == 1001.5
    assert features.backfill(duckdb.from_arrow(pa.table(SPINE)))[TOTAL].to_pylist() == [1001.5, None]
    features.backfill_to("ours.parquet", pa.table(SPINE))
    assert pq.read_table("ours.parquet")[TOTAL].to_pylist() == [1001.5, None]
    assert fails_with(tilesaw.Error, lambda: features.backfill(pa.table({"ts": [NOW]})))

    store = features.open("in-process")
    store.compact()
    assert store.get(user=1, at="2024-01-14")[TOTAL] == 1001.5
    assert tilesaw.Client(os.environ["SERVER"]).get(user=1, at="2024-01-14")[TOTAL] == 1001.5


def fails_with(kind, call):
    try:
        call()
    except kind:
        return True
    return False


for step in (
    (use_tilesaw, use_others, use_tilesaw) if sys.argv[1] == "tilesaw" else (use_others, use_tilesaw, use_others)
):
    step()
with open("/proc/self/maps") as maps:  # noqa: PTH123
    print(maps.read())
