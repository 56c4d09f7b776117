"""The numeric features by a plain hash join, which beats the axis when keys have few events each."""

from collections.abc import Sequence

import polars as pl

from bench.features import WINDOWS, Aggregation, outputs
from bench.peers.axis import TIME, row_numbers, window_start


def many_keys(aggregations: Sequence[Aggregation], events: pl.DataFrame, spine: pl.DataFrame) -> pl.DataFrame:
    (column,) = {aggregation.input_column for aggregation in aggregations}
    pairs = spine.lazy().select("key", edge=TIME).with_row_index("row")
    pairs = pairs.join(events.lazy().select("key", column, time=TIME), on="key")
    inside = {w: pl.col("time").is_between(window_start(pl.col("edge"), w), "edge", "left") for w in WINDOWS}
    *_, longest = inside.values()
    values = pairs.filter(longest).select("row", **{window: pl.when(inside[window]).then(column) for window in inside})

    def aggregate(operation: str, window: str) -> pl.Expr:
        x = pl.col(window)
        total = pl.when(x.count() > 0).then(x.sum())
        results = {"count": x.count(), "sum": total, "average": total / x.count(), "min": x.min(), "max": x.max()}
        return results[operation]

    features = {name: aggregate(each.operation, window) for name, each, window in outputs(aggregations)}
    found = values.group_by("row").agg(**features).collect(engine="streaming").rechunk()
    at = pl.repeat(None, len(spine), dtype=pl.UInt32, eager=True).scatter(found["row"], row_numbers(len(found)))
    return spine.hstack(found.drop("row")[at].with_columns(pl.col(pl.UInt32).fill_null(0).cast(pl.Int64)))
