"""Each operation over two windows. The answers of all interfaces are compared."""

import json
import shutil
import subprocess
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import polars as pl

from bench import engine
from bench.interfaces.orders import Orders, fastest, spell
from bench.report import table_head, table_line
from bench.timing import Failure
from tilesaw import Client, Features

HEADER = (
    "operation",
    "backfill: command",
    "Python",
    "compact",
    "1 key: Python",
    "HTTP",
    "1,000 keys: Python",
    "HTTP",
)
READS = 20


def every_aggregation() -> Iterator[dict[str, Any]]:
    described = json.loads(subprocess.check_output([engine.program(), "describe", "--json"]))
    for operation in described["operations"]:
        parameters = {
            name: value for name, value in {"k": 5, "quantile": 0.9}.items() if name in operation["parameters"]
        }
        takes_text = any(word in operation["name"] for word in ("distinct", "unique", "approx_top"))
        column = "channel" if operation["name"] == "histogram" else "sku" if takes_text else "total"
        yield {"operation": operation["name"], "input_column": column, **parameters}


def measure(orders: Orders, repeats: int) -> Iterator[str]:
    yield f"\nOperations, on {orders}\n\n{table_head(HEADER)}"
    for aggregation in every_aggregation():
        orders.define([aggregation])
        yield table_line([aggregation["operation"], *map(spell, _time(orders, repeats, aggregation["operation"]))])


def _time(orders: Orders, repeats: int, operation: str) -> Iterator[float]:
    out = orders.folder / "train.parquet"
    yield min(orders.run("backfill", "--spine", orders.file("spine"), "--out", out) for _ in range(repeats))
    in_memory = Features.load(orders.definitions, data={"orders": orders.history})
    yield fastest(repeats, lambda: in_memory.backfill(orders.spine))
    if not in_memory.backfill(orders.spine).drop("ts").equals(pl.read_parquet(out).drop("ts")):
        raise Failure(f"{operation}: Python's backfill is not the command's")

    shutil.rmtree(orders.folder / ".tilesaw", ignore_errors=True)
    yield min(orders.run("compact") for _ in range(repeats))
    now, key = datetime.now(UTC), orders.candidates.row(0, named=True)
    with Features.load(orders.definitions).open() as store, orders.serving() as url, Client(url) as client:
        for rows in (key, orders.candidates):
            for reader in (store, client):
                yield fastest(READS, lambda reader=reader, rows=rows: reader.get(rows, at=now))  # type: ignore[misc]
        served = [reader.get(orders.candidates, at=now) for reader in (store, client)]
    expected = in_memory.backfill(orders.candidates.with_columns(ts=now)).drop("ts")
    if not served[0].equals(served[1]) or not (served[0].equals(expected) or operation == "approx_top_k"):
        raise Failure(f"{operation}: what is served is not the backfill")
