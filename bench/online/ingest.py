"""The rate of batched ingest, timed until a read has the events."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import datetime
from functools import partial

import polars as pl

from bench.online.deployment import Answer, Deployment, as_answer, deployed, instant
from bench.online.events import now
from bench.online.report import Figure
from bench.online.schemas import FAMILIES, PAYMENTS, million_keys, one_view
from bench.online.server import serving
from bench.online.wire import JSON_LINES, Connection, Post, arrow_post

SOURCE = million_keys("few_payments", PAYMENTS.history.columns, history=1_000_000)
BATCH = 100_000
TARGET = 1_000_000
EVENTS_PATH = f"/v1/events/{SOURCE.name}"
FEATURES_PATH = "/v1/features/default"

# Stores the events and reads the rows. Gives the seconds that both took, the answer and its time.
Route = Callable[[Deployment, pl.DataFrame, pl.DataFrame], tuple[float, Answer, datetime]]


def rates(name: str, family: str) -> Iterator[Figure]:
    for about, route in ROUTES.items():
        with deployed(name, one_view(SOURCE, FAMILIES[family]), with_head=False) as deployment:
            events = SOURCE.head.before(now(), seed=1)  # Made after history, so that none is before the cutoff.
            rows = events.select("key").tail(1000)
            seconds, answer, at = route(deployment, events, rows)
            deployment.check("default", rows, at, answer)
        rate = len(events) / seconds
        measure = f"ingest of 2M events on 1M keys, {about}"
        yield Figure(name, measure, f"{rate / 1e6:.2f}M events/s", "", "at least 1M", rate >= TARGET)


def _from_file(deployment: Deployment, events: pl.DataFrame, rows: pl.DataFrame) -> tuple[float, Answer, datetime]:
    read = arrow_post(FEATURES_PATH, rows.to_arrow())
    with serving(deployment) as server:
        seconds = deployment.ingest(SOURCE.name, events).wall
        start = time.perf_counter()
        answer, at = server.read(read)
        return seconds + time.perf_counter() - start, answer, at


def _in_process(deployment: Deployment, events: pl.DataFrame, rows: pl.DataFrame) -> tuple[float, Answer, datetime]:
    deployment.note_streamed(SOURCE.name, events)
    batches, at = [batch.to_arrow() for batch in events.iter_slices(BATCH)], instant(now())
    with deployment.features().open(deployment.store) as store:
        start = time.perf_counter()
        for batch in batches:
            store.ingest(SOURCE.name, batch)
        answer = store.get(rows.to_arrow(), at=at)
        return time.perf_counter() - start, as_answer(answer.drop_columns("key")), at


def _over_http(
    encode: Callable[[pl.DataFrame], Post], deployment: Deployment, events: pl.DataFrame, rows: pl.DataFrame
) -> tuple[float, Answer, datetime]:
    deployment.note_streamed(SOURCE.name, events)
    posts, read = [encode(batch) for batch in events.iter_slices(BATCH)], arrow_post(FEATURES_PATH, rows.to_arrow())
    with serving(deployment) as server, closing(Connection(server.port)) as connection:
        start = time.perf_counter()
        for post in posts:
            connection.send(post)
        answer, at = server.read(read)
        return time.perf_counter() - start, answer, at


def _as_arrow(events: pl.DataFrame) -> Post:
    return arrow_post(EVENTS_PATH, events.to_arrow())


def _as_json(events: pl.DataFrame) -> Post:
    lines = events.with_columns(pl.col("ts").dt.to_string("%Y-%m-%dT%H:%M:%S%.6fZ")).write_ndjson()
    return Post(EVENTS_PATH, JSON_LINES, lines.encode())


ROUTES: dict[str, Route] = {
    "a Parquet file by the command line, until a server has them": _from_file,
    "Python, 100k at a time": _in_process,
    "HTTP with Arrow, 100k at a time": partial(_over_http, _as_arrow),
    "HTTP with JSON, 100k at a time": partial(_over_http, _as_json),
}
