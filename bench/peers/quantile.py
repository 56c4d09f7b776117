"""Quantiles within 1% from a wavelet matrix over log buckets, many times as fast as `rolling_quantile_by`."""

import math
from collections.abc import Sequence

import polars as pl

from bench.features import QUANTILE_ERROR, Aggregation, outputs
from bench.peers.axis import Axis, on_axis, parallel, prefix_sums

GAMMA = (1 + QUANTILE_ERROR) / (1 - QUANTILE_ERROR)


@on_axis
def quantile(axis: Axis, aggregations: Sequence[Aggregation]) -> list[pl.Series]:
    (column,) = {aggregation.input_column for aggregation in aggregations}
    bucket = (pl.col(column).log() / math.log(GAMMA)).ceil().cast(pl.Int16)
    codes = axis.events.lazy().select(bucket).collect(engine="streaming").to_series().rechunk()
    lowest, highest = pl.select(pl.lit(codes).min().alias("min"), pl.lit(codes).max()).row(0)
    codes -= lowest

    levels = []
    for bit in reversed(range((highest - lowest).bit_length())):
        zero = (codes & (1 << bit)) == 0
        levels.append(zero)
        codes = pl.concat([codes.filter(zero), codes.filter(~zero)], rechunk=True)
    zeros_before = parallel(lambda zero: prefix_sums(zero.cast(pl.UInt32)), levels)
    values = pl.Series([2 * GAMMA**code / (GAMMA + 1) for code in range(lowest, highest + 1)])

    def select(output: tuple[str, Aggregation, str]) -> pl.Series:
        name, aggregation, window = output
        ranges = pl.DataFrame({"lo": axis.lo[window], "hi": axis.hi}).with_row_index("row")
        ranges = ranges.filter(pl.col("hi") > pl.col("lo"))
        rank = ((pl.col("hi") - pl.col("lo") - 1) * aggregation.quantile).cast(pl.UInt32)
        search = ranges.select("lo", "hi", rank=rank)
        for zeros in zeros_before:
            search = _descend(search, zeros)
        found = values.gather(codes.gather(search["lo"]))
        result = pl.repeat(None, len(axis.hi), dtype=pl.Float64, eager=True).scatter(ranges["row"], found)
        return result.gather(axis.spine_order).alias(name)

    return parallel(select, outputs(aggregations))


def _descend(search: pl.DataFrame, zeros: pl.Series) -> pl.DataFrame:
    """Narrows each range to its rows whose next bit is that of the value sought."""
    lo, hi, rank = search
    zeros_lo, zeros_hi = zeros.gather(lo), zeros.gather(hi)
    inside = zeros_hi - zeros_lo
    is_zero = rank < inside
    return pl.DataFrame(
        {
            "lo": zeros_lo.zip_with(is_zero, lo - zeros_lo + zeros[-1]),
            "hi": zeros_hi.zip_with(is_zero, hi - zeros_hi + zeros[-1]),
            "rank": rank.zip_with(is_zero, rank - inside),
        }
    )
