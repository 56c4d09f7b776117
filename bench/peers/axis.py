"""Keys laid end to end on one integer axis, so that every window is a range of rows in one sorted table.

Polars' own per-key tools (`rolling(group_by=)`, `over`, `join_asof(by=)`) are several times slower.
"""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

import polars as pl

from bench.data import START
from bench.features import DAY, WINDOWS, Aggregation

In = TypeVar("In")
Out = TypeVar("Out")

# From the features wanted, the events and the spine, to the training set.
Formulation = Callable[[Sequence[Aggregation], pl.DataFrame, pl.DataFrame], pl.DataFrame]

# Each key owns 200 days of the axis: the data's span, a margin for the longest window, and a multiple of every hop.
STRIDE = 200 * DAY
ORIGIN = START - 100 * DAY
TIME = pl.col("ts").to_physical() // 1000 - ORIGIN
POSITION = (pl.col("key").cast(pl.Int64) * STRIDE + TIME).alias("position")


@dataclass(frozen=True)
class Axis:
    """Spine row `i`, in axis order, sees `events[lo[window][i]:hi[i]]`."""

    events: pl.DataFrame
    lo: dict[str, pl.Series]
    hi: pl.Series
    spine_order: pl.Series  # Gathering by this takes a column from axis order back to the spine's.

    @classmethod
    def build(cls, events: pl.DataFrame, spine: pl.DataFrame) -> "Axis":
        if spine["key"].dtype == pl.String:
            code = pl.col("key").cast(pl.Categorical)
            frames = pl.collect_all([frame.lazy().with_columns(code) for frame in (events, spine)], engine="streaming")
            events, spine = (frame.with_columns(pl.col("key").to_physical()) for frame in frames)
        events, queries = parallel(_sort, (events, spine.with_row_index("row")))
        rows = events.select("position").with_row_index("row")

        def first_at(bound: pl.Expr) -> pl.Series:
            # A linear merge, four times as fast as search_sorted.
            found = queries.select(bound).join_asof(rows, on="position", strategy="forward", check_sortedness=False)
            return found["row"].fill_null(len(rows)).rechunk()

        position = pl.col("position")
        hi, *lo = parallel(first_at, (position, *(window_start(position, window) for window in WINDOWS)))
        return cls(events, dict(zip(WINDOWS, lo, strict=True)), hi, invert(queries["row"]))

    def in_spine_order(self) -> "Axis":
        """For nested results, which cost more to reorder than to gather out of order."""
        lo = {window: rows.gather(self.spine_order) for window, rows in self.lo.items()}
        return Axis(self.events, lo, self.hi.gather(self.spine_order), row_numbers(len(self.hi)))


def on_axis(features: Callable[[Axis, Sequence[Aggregation]], list[pl.Series]]) -> Formulation:
    """Makes a whole formulation of a function that gives the features' columns, named, in spine order."""
    return lambda aggregations, events, spine: spine.hstack(features(Axis.build(events, spine), aggregations))


def window_start(edge: pl.Expr, window: str) -> pl.Expr:
    length, hop = WINDOWS[window]
    return (edge - length) // hop * hop


def prefix_sums(values: pl.Series) -> pl.Series:
    """Element `i` is the sum of the first `i` values."""
    return pl.concat([pl.zeros(1, values.dtype, eager=True), values], rechunk=False).cum_sum().rechunk()


def row_numbers(n: int) -> pl.Series:
    return pl.int_range(n, dtype=pl.UInt32, eager=True)


def invert(permutation: pl.Series) -> pl.Series:
    return permutation.clone().scatter(permutation, row_numbers(len(permutation)))


def stable_order(group: pl.Series) -> pl.Series:
    """Sorts integers packed with their row numbers, which takes half the time of arg_sort."""
    scale = 2 ** len(group).bit_length()
    packed = pl.select(pl.lit(group).cast(pl.Int64) * scale + pl.int_range(len(group))).to_series()
    rows: pl.Series = packed.sort() & (scale - 1)
    return rows.cast(pl.UInt32)


def parallel(function: Callable[[In], Out], items: Iterable[In]) -> list[Out]:
    """Most Series operations use one core and release the GIL."""
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        return list(pool.map(function, items))


def _sort(frame: pl.DataFrame) -> pl.DataFrame:
    placed = frame.lazy().select(POSITION, pl.exclude("key", "ts"))
    if not frame["ts"].is_sorted():
        return placed.sort("position").collect(engine="streaming").rechunk()
    in_time_order = placed.collect().rechunk()
    return in_time_order if frame["key"].is_sorted() else in_time_order[stable_order(frame["key"])]
