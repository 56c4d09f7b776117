"""The cost of reads through Python, in batches, with ingest running in the same process."""

import statistics
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from bench.online.deployment import Deployment, as_answer, deployed, instant
from bench.online.events import Keys, now
from bench.online.feed import Feed, feeding
from bench.online.report import Figure
from bench.online.schemas import FAMILIES, KEYS, PAYMENTS, REFERENCE, one_view

if TYPE_CHECKING:
    import tilesaw

BATCH = 1000
FEWEST_CALLS = 9
TARGET_MICROSECONDS = 1

Costs = list[list[float]]  # For each read, the microseconds a key of each call.


@dataclass(frozen=True)
class Read:
    service: str
    batches: Sequence[pl.DataFrame]  # Of one size.
    at: datetime | None = None  # By default, the wall clock.


def random_batches(keys: Keys, size: int = BATCH) -> list[pl.DataFrame]:
    return list(pl.DataFrame(keys.draw(np.random.default_rng(3), 1_000_000)).iter_slices(size))


def time_reads(deployment: Deployment, groups: Sequence[Sequence[Read]], seconds: float) -> tuple[list[Costs], Feed]:
    """Gives each group so many seconds, then checks the answers."""
    with deployment.features().open(deployment.store) as store:
        for read in chain(*groups):  # The first read loads the streamed events.
            store.get(read.batches[0].to_arrow(), service=read.service, at=read.at)
        with feeding(deployment, store.ingest) as feed:
            costs = [_take_turns(store, group, seconds) for group in groups]
        for read in chain(*groups):
            rows, at = read.batches[0].head(BATCH).unique(), read.at or instant(now())
            answer = store.get(rows.to_arrow(), service=read.service, at=at).drop_columns(rows.columns)
            deployment.check(read.service, rows, at, as_answer(answer))
    return costs, feed


def _take_turns(store: "tilesaw.Store", reads: Sequence[Read], seconds: float) -> Costs:
    """Alternates the reads, so that noise falls on all alike."""
    costs: Costs = [[] for _ in reads]
    tables = [[batch.to_arrow() for batch in read.batches] for read in reads]
    deadline, calls = time.monotonic() + seconds, 0
    while time.monotonic() < deadline or len(costs[0]) < FEWEST_CALLS:
        for read, batches, cost in zip(reads, tables, costs, strict=True):
            rows = batches[calls % len(batches)]
            calls += 1  # So that no read finds its keys in the cache, left by the one before.
            start = time.perf_counter()
            store.get(rows, service=read.service, at=read.at)
            cost.append((time.perf_counter() - start) * 1e6 / len(rows))
    return costs


def read_cost(name: str, family: str) -> Iterator[Figure]:
    reads = [Read("default", random_batches(KEYS, size)) for size in (BATCH, 10 * BATCH)]
    with deployed(name, one_view(PAYMENTS, FAMILIES[family])) as deployment:
        [costs], feed = time_reads(deployment, [reads], seconds=2)
    features = sum(len(aggregation.windows) for aggregation in FAMILIES[family])
    for read, cost in zip(reads, costs, strict=True):
        measure = f"in process, {len(read.batches[0]):,} of 1M keys x {features} features; ingest of {feed}"
        mean = statistics.mean(cost)
        shown = f"{mean:.2f} µs a key (median {statistics.median(cost):.2f})"
        if family == REFERENCE:
            yield Figure(name, measure, shown, "", f"under {TARGET_MICROSECONDS} µs", mean < TARGET_MICROSECONDS)
        else:
            yield Figure(name, measure, shown)
