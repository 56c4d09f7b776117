"""Sums by bucket: prefix sums for each bucket, then full lists with the empty buckets filtered out.

Building the lists by `group_by` is five times slower, and by `concat_list` slower still.
"""

from collections.abc import Sequence

import polars as pl

from bench.data import CATEGORIES
from bench.features import Aggregation
from bench.peers.axis import Axis, on_axis, parallel, prefix_sums, row_numbers


@on_axis
def buckets(axis: Axis, aggregations: Sequence[Aggregation]) -> list[pl.Series]:
    (aggregation,) = aggregations
    assert aggregation.bucket
    values, labels = axis.events[aggregation.input_column], axis.events[aggregation.bucket]

    def sums(code: int) -> dict[str, pl.Series]:
        inside = labels.to_physical() == code
        before, prefix = prefix_sums(inside.cast(pl.UInt32)), prefix_sums(values.filter(inside))
        hi = before.gather(axis.hi)
        upper = prefix.gather(hi)

        def total(lo: pl.Series) -> pl.Series:
            return pl.select(pl.when(hi > lo).then(upper - prefix.gather(lo)).gather(axis.spine_order)).to_series()

        return {window: total(before.gather(lo)) for window, lo in axis.lo.items()}

    width = len(CATEGORIES)
    by_bucket = parallel(sums, range(width))
    keys = pl.Series(CATEGORIES, dtype=labels.dtype).gather(row_numbers(len(axis.hi) * width) % width)

    def feature(window: str) -> pl.Series:
        flat = pl.select(pl.concat_arr(each[window] for each in by_bucket)).to_series().explode(empty_as_null=False)
        full = pl.DataFrame({"key": keys, "value": flat}).to_struct().reshape((-1, width)).arr.to_list()
        entries = full.list.filter(pl.element().struct.field("value").is_not_null())
        return pl.select(pl.when(entries.list.len() > 0).then(entries).alias(aggregation.output(window))).to_series()

    return parallel(feature, aggregation.windows)
