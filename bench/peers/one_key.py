"""The numeric features of one busy key, from hop tiles and a running head. This beats the axis's sparse tables."""

from collections.abc import Sequence

import polars as pl

from bench.features import WINDOWS, Aggregation, outputs
from bench.peers.axis import TIME, parallel, prefix_sums, window_start

TILE = min(hop for _, hop in WINDOWS.values())


def one_key(aggregations: Sequence[Aggregation], events: pl.DataFrame, spine: pl.DataFrame) -> pl.DataFrame:
    """Both inputs must be in time order."""
    (column,) = {aggregation.input_column for aggregation in aggregations}
    events = events.lazy().select(column, time=TIME, tile=TIME // TILE).collect(engine="streaming").rechunk()
    events = events.set_sorted("tile")
    queries = spine.select(time=TIME, tile=(TIME // TILE).cast(pl.UInt32))
    rows = events.select("time").with_row_index("row")
    hi = queries.join_asof(rows, on="time", strategy="forward", check_sortedness=False)["row"].fill_null(len(rows))

    # Whatever comes before the current tile is worked out once per tile, on this small grid.
    tile = queries["tile"]
    grid = pl.int_range(tile[-1] + 1, eager=True).to_frame("tile")
    first_row = events["tile"].search_sorted(grid["tile"])
    start = grid.select(**{w: (window_start(pl.col("tile") * TILE, w) // TILE).clip(0) for w in WINDOWS})
    lo = {window: first_row.gather(start[window]).gather(tile) for window in WINDOWS}
    counts = {window: (hi - lo[window]).cast(pl.Int64) for window in WINDOWS}
    head_end = pl.select(pl.when(hi > first_row.gather(tile)).then(hi - 1)).to_series()

    def totals() -> dict[str, pl.Series]:
        prefix = prefix_sums(events[column])
        upper = prefix.gather(hi)
        return {w: pl.select(pl.when(counts[w] > 0).then(upper - prefix.gather(lo[w]))).to_series() for w in WINDOWS}

    def extremes(operation: str) -> dict[str, pl.Series]:
        values, pick = pl.col(column), getattr(pl, f"{operation}_horizontal")
        head = events.select(getattr(values, f"cum_{operation}")().over("tile").gather(head_end)).to_series()
        tiles = events.group_by("tile").agg(getattr(values, operation)())
        tiles = grid.join(tiles, on="tile", how="left", maintain_order="left")

        def before_head(length: int, hop: int) -> pl.Series:
            # Two overlapping runs of the window's length: one ends at this tile, and one at the last hop.
            run = getattr(values, f"rolling_{operation}")(length // TILE, min_samples=1).shift()
            last_hop = pl.col("tile") * TILE // hop * hop // TILE
            return tiles.select(pick(run, run.gather(last_hop))).to_series().gather(tile)

        return {w: pl.select(pick(head.alias("head"), before_head(*WINDOWS[w]))).to_series() for w in WINDOWS}

    jobs = ("min", "max", "sum")
    results = dict(zip(jobs, parallel(lambda job: totals() if job == "sum" else extremes(job), jobs), strict=True))
    results |= {"count": counts, "average": {window: results["sum"][window] / counts[window] for window in WINDOWS}}
    return spine.hstack([results[each.operation][window].alias(name) for name, each, window in outputs(aggregations)])
