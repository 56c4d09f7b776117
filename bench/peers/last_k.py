"""The last k values, gathered by lists of row numbers. This beats `concat_arr` with `list.head` fourfold."""

from collections.abc import Sequence

import polars as pl

from bench.features import Aggregation, outputs
from bench.peers.axis import Axis, on_axis


@on_axis
def last_k(axis: Axis, aggregations: Sequence[Aggregation]) -> list[pl.Series]:
    axis = axis.in_spine_order()
    hi = pl.lit(axis.hi).cast(pl.Int32)

    def feature(name: str, aggregation: Aggregation, window: str) -> pl.Expr:
        values, lo = axis.events[aggregation.input_column], pl.lit(axis.lo[window]).cast(pl.Int32)
        rows = pl.int_ranges(hi - 1, pl.max_horizontal(hi - aggregation.k, lo) - 1, -1, dtype=pl.Int32)
        lookup = pl.element().map_batches(values.gather, return_dtype=values.dtype, is_elementwise=True)
        return pl.when(hi > lo).then(rows.list.eval(lookup)).alias(name)

    return pl.select(feature(*output) for output in outputs(aggregations)).get_columns()
