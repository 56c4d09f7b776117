"""Replaying arrivals, against the same backfill by event time."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from bench import engine
from bench.contest import OURS, THEIRS, Options
from bench.data import Dataset, write_parquet
from bench.features import DAY, HOUR, Aggregation, write_definitions
from bench.report import Row, slowdown
from bench.reuse.runs import scratch
from bench.timing import Failure
from bench.workloads import LABELLED, NUMERIC, PLAIN

LIMIT = 3
ONE_KEY = replace(PLAIN, name="one_key", keys=1)
FAMILIES = {
    "moments": [Aggregation(name, "amount") for name in ("stddev_samp", "kurtosis")],
    "first and last": [Aggregation("first", "amount"), Aggregation("last_k", "amount", k=5)],
    "distinct k": [Aggregation("last_distinct_k", "merchant", k=5)],
    "top k": [Aggregation("top_k", "amount", k=5)],
    "frequencies": [Aggregation("unique_count", "merchant"), Aggregation("histogram", "category")],
    "sketches": [
        Aggregation("approx_count_distinct", "merchant"),
        Aggregation("approx_quantile", "amount", quantile=0.9),
    ],
    "buckets": [Aggregation(name, "amount", bucket="category") for name in ("sum", "max")],
}


def lateness(kind: str, rows: int) -> np.typing.NDArray[np.int64]:
    """In milliseconds."""
    random = np.random.default_rng(0)
    if kind == "all late by up to a week":
        return random.integers(0, 7 * DAY, rows)
    seconds = random.lognormal(7, 1.5, rows).astype(np.int64)
    return np.where(random.random(rows) < 0.05, random.integers(0, 48 * HOUR, rows), seconds)


def against_plain(options: Options) -> Iterator[Row]:
    usual, worst = "5% late by up to 2 days", "all late by up to a week"
    for dataset, kind, families in [
        (PLAIN, usual, {"20 features": NUMERIC}),
        (PLAIN, worst, {"20 features": NUMERIC}),
        (ONE_KEY, usual, {"20 features": NUMERIC}),
        (ONE_KEY, worst, {"20 features": NUMERIC}),
        (LABELLED, usual, FAMILIES),
    ]:
        dataset.generate()
        with scratch("replay") as folder:
            events = pl.read_parquet(dataset.events)
            events = events.with_columns(
                came=pl.col("ts") + pl.Series(lateness(kind, len(events))).cast(pl.Duration("ms"))
            )
            write_parquet(folder / "events.parquet", iter([events]))
            for name, aggregations in families.items():
                yield _measure(f"replay, {name}, {kind}", folder, dataset, events, aggregations, options)


def _measure(
    name: str,
    folder: Path,
    dataset: Dataset,
    events: pl.DataFrame,
    aggregations: Sequence[Aggregation],
    options: Options,
) -> Row:
    write_definitions(folder / "plain.yaml", folder / "events.parquet", aggregations)
    write_definitions(folder / "replay.yaml", folder / "events.parquet", aggregations, arrival="came")
    plain = engine.backfill(folder / "plain.yaml", dataset.spine, THEIRS, options.repeats)
    replay = engine.backfill(folder / "replay.yaml", dataset.spine, OURS, options.repeats)

    # The busiest key's middle row must be what a plain backfill makes of the events that had arrived.
    rows = pl.read_parquet(OURS)
    rows = rows.filter(pl.col("key") == rows["key"].mode()[0])
    row = rows.slice(len(rows) // 2, 1)
    events.filter(pl.col("came") <= row["ts"][0]).write_parquet(folder / "known.parquet")
    row.select("key", "ts").write_parquet(folder / "row.parquet")
    write_definitions(folder / "known.yaml", folder / "known.parquet", aggregations)
    engine.backfill(folder / "known.yaml", folder / "row.parquet", THEIRS, 1)
    if not row.equals(pl.read_parquet(THEIRS)):
        raise Failure(f"{name}: a row differs from a backfill of what had arrived")
    return slowdown(name, dataset.size(), replay, "a plain backfill", plain, LIMIT)
