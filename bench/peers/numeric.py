"""Count, sum and average from prefix sums; min and max from sparse tables, which beat `rolling_*_by`."""

import math
from collections.abc import Callable, Iterator, Sequence

import polars as pl

from bench.features import Aggregation
from bench.peers.axis import Axis, on_axis, parallel, prefix_sums

# A full sparse table has log(n) copies of the column. Ours stops at runs of BLOCK rows, and a second covers blocks.
FINE_LEVELS = 4
BLOCK = 2 ** (FINE_LEVELS - 1)

Pick = Callable[[pl.DataFrame], pl.Series]
EXTREMES: dict[str, tuple[Pick, float]] = {
    "min": (pl.DataFrame.min_horizontal, math.inf),
    "max": (pl.DataFrame.max_horizontal, -math.inf),
}


@on_axis
def numeric(axis: Axis, aggregations: Sequence[Aggregation]) -> list[pl.Series]:
    rows = len(axis.events)
    counts = {window: (axis.hi - lo).gather(axis.spine_order).cast(pl.Int64) for window, lo in axis.lo.items()}
    levels = (max(pl.select(pl.max_horizontal(counts.values()).max()).item(), BLOCK) // BLOCK).bit_length()
    probes = [_probes(lo, axis.hi, rows, levels) for lo in axis.lo.values()]
    occupied = {window: count > 0 for window, count in counts.items()}

    def totals(values: pl.Series) -> Iterator[pl.Series]:
        prefix = prefix_sums(values)
        upper = prefix.gather(axis.hi)
        return (upper - prefix.gather(lo) for lo in axis.lo.values())

    def extremes(values: pl.Series, pick: Pick, neutral: float) -> Iterator[pl.Series]:
        fine = _doublings(values, FINE_LEVELS, pick)
        coarse = _doublings(fine[-1].gather_every(BLOCK), levels, pick)
        tables = [pl.concat([pl.Series([neutral]), *table], rechunk=False) for table in (fine, fine, coarse, coarse)]
        return (_pick(pick, *map(pl.Series.gather, tables, probe)) for probe in probes)

    def compute(job: tuple[str, str]) -> dict[str, pl.Series]:
        column, operation = job
        values = axis.events[column]
        found = totals(values) if operation == "sum" else extremes(values, *EXTREMES[operation])
        return {
            window: pl.select(pl.when(occupied[window]).then(result.gather(axis.spine_order))).to_series()
            for window, result in zip(axis.lo, found, strict=True)
        }

    # The long jobs go first, so that the cores finish together.
    columns = {aggregation.input_column for aggregation in aggregations}
    jobs = [(column, operation) for operation in (*EXTREMES, "sum") for column in columns]
    results = dict(zip(jobs, parallel(compute, jobs), strict=True))

    def feature(aggregation: Aggregation, window: str) -> pl.Series:
        if aggregation.operation == "count":
            return counts[window]
        if aggregation.operation == "average":
            return results[aggregation.input_column, "sum"][window] / counts[window]
        return results[aggregation.input_column, aggregation.operation][window]

    return [feature(each, window).alias(each.output(window)) for each in aggregations for window in each.windows]


def _pick(pick: Pick, *columns: pl.Series) -> pl.Series:
    return pick(pl.DataFrame({str(i): column for i, column in enumerate(columns)}))


def _doublings(values: pl.Series, levels: int, pick: Pick) -> list[pl.Series]:
    """Level `j` holds the extreme of each run of 2**j values, so it is 2**j - 1 shorter than `values`."""
    table = [values]
    for level in range(levels - 1):
        table.append(_pick(pick, table[-1][: -(2**level)], table[-1][2**level :]))
    return table


def _probes(lo: pl.Series, hi: pl.Series, rows: int, levels: int) -> list[pl.Series]:
    """Where to look in the fine table for a range's two ends, and in the coarse one for its whole blocks."""
    start, end = pl.col("lo"), pl.col("hi")
    fine = _cover(start, end, rows, FINE_LEVELS)
    coarse = _cover((start + BLOCK - 1) // BLOCK, end // BLOCK, rows // BLOCK, levels)
    named = (probe.alias(str(i)) for i, probe in enumerate((*fine, *coarse)))
    return pl.LazyFrame({"lo": lo, "hi": hi}).select(named).collect(engine="streaming").rechunk().get_columns()


def _cover(start: pl.Expr, end: pl.Expr, rows: int, levels: int) -> tuple[pl.Expr, pl.Expr]:
    """The longest runs that begin and end a range, as indices into levels laid end to end after a neutral value.

    An empty range points at that value: null indices would double the cost of every later step.
    """
    level = (31 - ((end - start) | 1).bitwise_leading_zeros()).clip(upper_bound=levels - 1)
    run = pl.lit(pl.Series([2**j for j in range(levels)], dtype=pl.UInt32)).gather(level)
    offset = level * (rows + 1) + 2 - run
    occupied = (end > start).cast(pl.UInt32)
    return (offset + start) * occupied, (offset + end - run) * occupied
