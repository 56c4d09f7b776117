"""Data unlike that of the other workloads: long text keys, nulls, ties, another skew, and other files."""

import json
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from bench import engine
from bench.data import short
from bench.online.processes import HOST, running
from bench.reuse.runs import scratch
from bench.timing import timed_process

CANDIDATES = 1_000
WINDOWS = ["6h", "14d"]


@dataclass(frozen=True)
class Orders:
    """History ends two hours ago. The fresh orders come after it, and there are a tenth as many."""

    folder: Path
    suffix: str
    history: pl.DataFrame
    fresh: pl.DataFrame
    spine: pl.DataFrame

    def __str__(self) -> str:
        return f"{short(len(self.history))} rows of {self.suffix}"

    def file(self, name: str) -> Path:
        return self.folder / f"{name}.{self.suffix}"

    @property
    def definitions(self) -> Path:
        return self.folder / "features.yaml"

    @property
    def candidates(self) -> pl.DataFrame:
        return self.spine.select("customer").head(CANDIDATES)

    def define(self, aggregations: Sequence[Mapping[str, Any]], **settings: str) -> None:
        source = {"path": self.file("history").name, "timestamp": "ts", **settings}
        view = {
            "source": "orders",
            "keys": ["customer"],
            "aggregations": [{**one, "windows": WINDOWS} for one in aggregations],
        }
        self.definitions.write_text(json.dumps({"sources": {"orders": source}, "views": {"v": view}}))

    def run(self, verb: str, *arguments: str | Path) -> float:
        return timed_process([engine.program(), verb, self.definitions, *arguments]).wall

    @contextmanager
    def serving(self, *options: str) -> Iterator[str]:
        """Gives the URL."""
        command: list[str | Path] = [engine.program(), "serve", self.definitions, "--listen", f"{HOST}:0", *options]
        with running(command, self.folder / "serve.log", r"listening on (\S+)\s") as (_, match):
            yield match[1]


@contextmanager
def orders(rows: int, suffix: str) -> Iterator[Orders]:
    random = np.random.default_rng(rows)
    customers = pl.Series([random.bytes(16).hex() for _ in range(rows // 20)])
    now = datetime.now(UTC).replace(microsecond=0)

    def between(start: timedelta, end: timedelta, count: int) -> pl.DataFrame:
        seconds = pl.Series(random.integers(int(end.total_seconds()), int(start.total_seconds()), count))
        columns = {
            "customer": customers.gather((len(customers) * random.random(count) ** 4).astype(int)),
            "total": pl.Series(
                np.where(random.random(count) < 0.03, np.nan, random.gamma(2, 30, count).round(2))
            ).fill_nan(None),
            "sku": "sku-" + pl.Series((5_000 * random.random(count) ** 3).astype(int)).cast(pl.String),
            "channel": "channel-" + pl.Series(random.integers(0, 12, count)).cast(pl.String),
            "late": random.exponential(120, count).astype(int),
        }
        frame = pl.DataFrame(columns).with_columns(ts=now - pl.duration(seconds=pl.lit(seconds))).sort("ts")
        return frame.with_columns(received=pl.col("ts") + pl.duration(seconds="late")).drop("late")

    history = between(timedelta(days=45), timedelta(hours=2), rows)
    fresh = between(timedelta(hours=1), timedelta(seconds=1), rows // 10)
    spine = history.select("customer", "ts").sample(fraction=0.25, shuffle=True, seed=0)
    with scratch("interfaces") as folder:
        made = Orders(folder, suffix, history, fresh, spine)
        for name, frame in {"history": history, "fresh": fresh, "spine": spine}.items():
            frame.write_csv(made.file(name)) if suffix == "csv" else frame.write_parquet(made.file(name))
        yield made


def fastest(repeats: int, work: Callable[[], object], prepare: Callable[[], object] = lambda: None) -> float:
    """In seconds."""
    times = []
    for _ in range(repeats):
        prepare()
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def spell(seconds: float | None) -> str:
    return "" if seconds is None else f"{seconds:.2f} s" if seconds >= 0.1 else f"{seconds * 1e3:.2g} ms"
