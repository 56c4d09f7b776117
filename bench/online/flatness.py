"""Whether read time depends on a window's length, or on a key's traffic."""

import statistics
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import polars as pl

from bench.contest import Options
from bench.data import short
from bench.online.deployment import Deployment, deployed, instant
from bench.online.events import DAY, HEAD_SPAN, HISTORY_SPAN, SECOND, Events, Hot, InTurn, now
from bench.online.in_process import BATCH, Read, random_batches, time_reads
from bench.online.report import Figure
from bench.online.schemas import FAMILIES, KEYS, PAYMENTS, REFERENCE, Schema, Source, View, feature_names

LIMIT = 1.5
WINDOWS = ("1h", "1d", "7d", "30d", "365d", "lifetime")
COUNTS = (1000, 100_000, 10_000_000)
ROWS = dict.fromkeys(FAMILIES, BATCH // 10) | {REFERENCE: BATCH}  # Enough to hide the cost of a call.
BURST_SPAN = 5 * SECOND
COLUMNS = PAYMENTS.history.columns

# Each key has an event in the last hour, and ten more whose ages grow from there to two years.
QUIET = Source(
    "quiet_keys",
    Events(InTurn(KEYS.count), 10_000_000, 730 * DAY, COLUMNS, geometric=True),
    Events(InTurn(KEYS.count), KEYS.count, HEAD_SPAN, COLUMNS),
)
# Each key has an event in every hour of 400 days, and hundreds in the last.
BUSY = Source(
    "busy_keys",
    Events(InTurn(BATCH), 10_000_000, 400 * DAY, COLUMNS),
    Events(InTurn(BATCH), 200_000, HEAD_SPAN, COLUMNS),
)
IN_HISTORY, STREAMED, BURST = (Hot([first - i for i in range(len(COUNTS))], COUNTS) for first in (-10, -20, -30))
HOT = Source(
    "hot_keys",
    Events(IN_HISTORY, sum(COUNTS) + KEYS.count, HISTORY_SPAN, COLUMNS),
    replace(PAYMENTS.head, count=100_000),
)


def by_window(_options: Options) -> Iterator[Figure]:
    yield from _by_window(QUIET, [REFERENCE], "1M keys with events in every window")
    yield from _by_window(BUSY, list(FAMILIES), "1k keys with events in every hour")


def by_traffic(_options: Options) -> Iterator[Figure]:
    name = "traffic_flatness"
    views = {family: View(HOT, aggregations) for family, aggregations in FAMILIES.items()}
    with deployed(name, Schema(views, {family: {"views": [family]} for family in views})) as deployment:
        deployment.ingest(HOT.name, Events(STREAMED, sum(COUNTS), HEAD_SPAN, COLUMNS).before(now(), seed=4))
        end = now()
        deployment.ingest(HOT.name, Events(BURST, sum(COUNTS), BURST_SPAN, COLUMNS).before(end, seed=5))
        cases = (
            ("in history", IN_HISTORY, None),
            ("streamed over 30 minutes", STREAMED, None),
            ("streamed over 5 s, read at their end", BURST, instant(end)),
            ("streamed over 5 s, read in their middle", BURST, instant(end - BURST_SPAN // 2)),
        )
        # The first key is another, or the engine would read just one row.
        groups = {
            f"{family}, by events on the key, {where}": {
                short(count): Read(family, [pl.DataFrame({"key": [0] + [key] * (ROWS[family] - 1)})], at)
                for key, count in zip(hot.keys, hot.counts, strict=True)
            }
            for family in FAMILIES
            for where, hot, at in cases
        }
        yield from _compare(name, deployment, groups)


def _by_window(source: Source, families: Sequence[str], about: str) -> Iterator[Figure]:
    name = "window_flatness"
    views = {family: View(source, [replace(each, windows=WINDOWS) for each in FAMILIES[family]]) for family in families}
    services = {
        f"{family}_{window}": {"views": [{"view": family, "features": feature_names(view.aggregations, window)}]}
        for family, view in views.items()
        for window in WINDOWS
    }
    batches = random_batches(source.head.keys)
    groups = {
        f"{family}, {about}": {window: Read(f"{family}_{window}", batches) for window in WINDOWS} for family in families
    }
    with deployed(name, Schema(views, services)) as deployment:
        yield from _compare(name, deployment, groups)


def _compare(name: str, deployment: Deployment, groups: Mapping[str, Mapping[str, Read]]) -> Iterator[Figure]:
    costs, _ = time_reads(deployment, [list(group.values()) for group in groups.values()], seconds=0.3)
    for (measure, group), cost in zip(groups.items(), costs, strict=True):
        times = dict(zip(group, map(statistics.median, cost), strict=True))
        ratio = max(times.values()) / min(times.values())
        shown = ", ".join(f"{label} {time:.2f}" for label, time in times.items())
        yield Figure(name, measure, f"{shown} µs a key: {ratio:.2f}x", "", f"within {LIMIT}x", ratio <= LIMIT)
