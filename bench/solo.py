"""What tilesaw must do on its own: ignore a window's length, start quickly, and scale within a memory limit."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from bench import engine
from bench.brute_force import Sample
from bench.contest import OURS, Contest, Options
from bench.data import ROOT, Dataset
from bench.features import Aggregation, numeric, write_definitions
from bench.report import Row, slowdown
from bench.timing import Timing

HOT = Dataset("flatness", 2_000_000, 400_000, keys=10, columns=("amount", "merchant", "category"))
FAMILIES = {
    "sum": Aggregation("sum", "amount"),
    "max": Aggregation("max", "amount"),
    "variance": Aggregation("variance", "amount"),
    "kurtosis": Aggregation("kurtosis", "amount"),
    "first": Aggregation("first", "amount"),
    "last_k": Aggregation("last_k", "amount", k=5),
    "first_distinct_k": Aggregation("first_distinct_k", "merchant", k=5),
    "last_distinct_k": Aggregation("last_distinct_k", "merchant", k=5),
    "top_k": Aggregation("top_k", "amount", k=5),
    "unique_count": Aggregation("unique_count", "merchant"),
    "histogram": Aggregation("histogram", "category"),
    "approx_count_distinct": Aggregation("approx_count_distinct", "merchant"),
    "approx_quantile": Aggregation("approx_quantile", "amount", quantile=0.5),
    "approx_top_k": Aggregation("approx_top_k", "merchant", k=5),
    "buckets": Aggregation("sum", "amount", bucket="category"),
}
LENGTHS = ("1h", "30d", "lifetime")
FLATNESS_LIMIT = 2  # For windows that hold hundreds of times as many events.

SMALL = Dataset("small", 1000, 1000, keys=20)
SMALL_SECONDS = 0.3

MEMORY_GB = 2
SCALE_LIMIT = 13


def flatness(options: Options) -> Iterator[Row]:
    HOT.generate()

    def run(family: str, window: str) -> Timing:
        definitions = ROOT / HOT.name / f"{family}_{window}.yaml"
        write_definitions(definitions, HOT.events, [replace(FAMILIES[family], windows=(window,))])
        return engine.backfill(definitions, HOT.spine, OURS, options.repeats)

    for family in FAMILIES:
        short, *longer = (run(family, window) for window in LENGTHS)
        for window, timing in zip(LENGTHS[1:], longer, strict=True):
            yield slowdown(f"{family} over {window}", HOT.size(), timing, f"over {LENGTHS[0]}", short, FLATNESS_LIMIT)


def small(options: Options) -> Iterator[Row]:
    SMALL.generate()
    events, spine = pl.read_parquet(SMALL.events), pl.read_parquet(SMALL.spine)
    events_csv, spine_csv, out = (ROOT / SMALL.name / f"{name}.csv" for name in ("events", "spine", "out"))
    events.write_csv(events_csv)
    spine.write_csv(spine_csv)
    aggregations = numeric("amount")
    for name, file, where in (("small", "features.yaml", None), ("small, with where", "where.yaml", "amount > 10")):
        definitions = ROOT / SMALL.name / file
        write_definitions(definitions, events_csv, aggregations, where)
        timing = engine.backfill(definitions, spine_csv, out, options.repeats)
        sample = Sample(events.lazy().filter(pl.sql_expr(where or "true")), spine.lazy(), aggregations)
        sample.check("tilesaw", pl.scan_csv(out, try_parse_dates=True, infer_schema_length=None))
        yield Row(
            name, f"{SMALL.size()}, CSV", timing, target=f"under {SMALL_SECONDS} s", met=timing.wall < SMALL_SECONDS
        )


def scale(base: Contest, options: Options) -> Iterator[Row]:
    rows = base.dataset
    dataset = replace(rows, name="scale", event_rows=10 * rows.event_rows, spine_rows=10 * rows.spine_rows)
    large = replace(base, name=dataset.name, dataset=dataset)

    def run(contest: Contest) -> Timing:
        flags = ("--memory-limit", f"{MEMORY_GB}GB")
        timing = engine.backfill(contest.prepare(), contest.dataset.spine, OURS, options.repeats, *flags)
        contest.sample().check("tilesaw", pl.scan_parquet(OURS))
        return timing

    before, after = run(base), run(large)
    yield slowdown(large.name, large.size, after, f"{base.name}, same memory limit", before, SCALE_LIMIT)
    assert after.peak_bytes
    yield Row(
        "scale, memory", large.size, after, target=f"under {MEMORY_GB} GB", met=after.peak_bytes < MEMORY_GB * 1e9
    )
