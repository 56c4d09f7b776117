"""The ingest that runs during a measurement."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
import pyarrow as pa

from bench.online.deployment import Deployment
from bench.online.events import now
from bench.online.schemas import Source
from bench.online.wire import Connection, arrow_post

BATCH = 100
POOL_SECONDS = 30  # After which keys and values repeat.

Send = Callable[[str, pa.Table], object]


@dataclass
class Feed:
    rate: float = 0  # The events a second that were acknowledged, known once the feed has stopped.

    def __str__(self) -> str:
        return f"{self.rate:,.0f} events/s in batches of {BATCH}"


@contextmanager
def feeding(deployment: Deployment, send: Send) -> Iterator[Feed]:
    """Sends each source's events on a schedule, from a thread of its own, dated as they are sent."""
    sources = deployment.schema.sources
    pools = [replace(each.head, count=each.feed_rate * POOL_SECONDS).before(now(), seed=2) for each in sources]
    feed, stop, start = Feed(), threading.Event(), time.monotonic()
    with ThreadPoolExecutor(len(sources)) as threads:
        jobs = [threads.submit(_pour, *each, send, stop) for each in zip(sources, pools, strict=True)]
        try:
            yield feed
        finally:
            stop.set()
    seconds = time.monotonic() - start
    for source, job in zip(sources, jobs, strict=True):
        events = job.result()
        deployment.note_streamed(source.name, events)
        feed.rate += len(events) / seconds


@contextmanager
def feeding_over_http(deployment: Deployment, port: int) -> Iterator[Feed]:
    with ExitStack() as stack:
        connections = {each.name: stack.enter_context(closing(Connection(port))) for each in deployment.schema.sources}

        def send(source: str, events: pa.Table) -> None:
            connections[source].send(arrow_post(f"/v1/events/{source}", events))

        yield stack.enter_context(feeding(deployment, send))


def _pour(source: Source, pool: pl.DataFrame, send: Send, stop: threading.Event) -> pl.DataFrame:
    table = pool.to_arrow()
    column = pool.get_column_index("ts")
    times: list[int] = []
    start = time.monotonic()
    while not stop.wait(start + len(times) * BATCH / source.feed_rate - time.monotonic()):
        batch = table.slice(len(times) * BATCH % len(pool), BATCH)
        times.append(now())
        send(source.name, batch.set_column(column, "ts", pa.array(np.full(BATCH, times[-1], "datetime64[us]"))))
    sent = pool[np.arange(len(times) * BATCH) % len(pool)]
    return sent.with_columns(ts=pl.Series(np.repeat(times, BATCH)).cast(pl.Datetime("us")))
