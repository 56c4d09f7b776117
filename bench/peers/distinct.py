"""Exact distinct counts: a window's rows, less the pairs of successive equal values that lie inside it.

Its cost does not grow with the window, as that of `rolling().agg(n_unique)` or `approx_n_unique` does.
"""

from collections.abc import Sequence

import polars as pl

from bench.features import Aggregation
from bench.peers.axis import STRIDE, Axis, invert, on_axis, parallel, prefix_sums, stable_order, window_start


@on_axis
def distinct(axis: Axis, aggregations: Sequence[Aggregation]) -> list[pl.Series]:
    (aggregation,) = aggregations
    position = axis.events["position"]
    # Sorting by value alone is enough: a neighbour under another key is too far away to share a window.
    order = stable_order(axis.events[aggregation.input_column])
    by_value = axis.events.select("position", value=aggregation.input_column)[order]
    back = invert(order)
    neighbours = by_value.select(
        pl.when(pl.col("value") == pl.col("value").shift(step))
        .then(pl.col("position").shift(step))
        .otherwise(pl.col("position") - step * STRIDE)
        .gather(back)
        .alias(name)
        for name, step in (("previous", 1), ("next", -1))
    ).with_columns(position)

    def count(window: str) -> pl.Series:
        # Of the pairs close enough to share a window, those inside have ended before `hi` and not begun before `lo`.
        pairs = neighbours.lazy().select(
            ends=(pl.col("previous") >= window_start(pl.col("position") + 1, window)).cast(pl.UInt32),
            begins=(pl.col("position") >= window_start(pl.col("next") + 1, window)).cast(pl.UInt32),
        )
        ends, begins = map(prefix_sums, pairs.collect(engine="streaming"))
        lo = axis.lo[window]
        counts = axis.hi - lo - (ends.gather(axis.hi) - begins.gather(lo))
        return counts.gather(axis.spine_order).cast(pl.Int64).alias(aggregation.output(window))

    return parallel(count, aggregation.windows)
