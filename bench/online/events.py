"""Seeded events that end at a given time, which is about now."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
import polars as pl
from numpy.typing import NDArray

from bench import data

ROOT = data.ROOT / "online"
SECOND = 1_000_000  # Times here are microseconds.
MINUTE = 60 * SECOND
DAY = 24 * 60 * MINUTE
HISTORY_SPAN = 35 * DAY
HEAD_SPAN = 30 * MINUTE  # History ends where the streamed head begins.
KEPT_SECONDS = 15 * 60  # Older history is made again, so that it always ends about now.

Columns = dict[str, NDArray[np.int64]]


def now() -> int:
    return time.time_ns() // 1000


class Keys(Protocol):
    def draw(self, random: np.random.Generator, n: int) -> Columns: ...


@dataclass(frozen=True)
class Uniform:
    count: int
    column: str = "key"

    def draw(self, random: np.random.Generator, n: int) -> Columns:
        return {self.column: random.integers(0, self.count, n)}


@dataclass(frozen=True)
class InTurn:
    """Every key once, in a random order, then again."""

    count: int

    def draw(self, random: np.random.Generator, n: int) -> Columns:
        return {"key": np.resize(random.permutation(self.count), n)}


@dataclass(frozen=True)
class Hot:
    """Each of `keys` has its count of events. Any other event has a key of its own, from 0 up."""

    keys: Sequence[int]
    counts: Sequence[int]

    def draw(self, random: np.random.Generator, n: int) -> Columns:
        hot = np.repeat(self.keys, self.counts)
        return {"key": random.permutation(np.concatenate([hot, np.arange(n - len(hot))]))}


@dataclass(frozen=True)
class Events:
    keys: Keys
    count: int
    span: int
    columns: tuple[str, ...]
    geometric: bool = False  # As many events for each doubling of their age, in place of an even spread.

    def before(self, end: int, seed: int) -> pl.DataFrame:
        random = np.random.default_rng(seed)
        if self.geometric:
            ages = np.geomspace(self.span, HEAD_SPAN, self.count) - HEAD_SPAN + 1
        else:
            ages = np.linspace(self.span, 1, self.count)
        times = pl.Series(end - ages.astype(np.int64)).cast(pl.Datetime("us"))
        values = {name: data.random_column(random, name, self.count) for name in self.columns}
        return pl.DataFrame({**self.keys.draw(random, self.count), "ts": times, **values})

    def as_history(self, name: str) -> Path:
        """A Parquet file of them, which is kept for a while."""
        path = ROOT / "history" / f"{name}.parquet"
        stamp = path.with_suffix(".txt")
        if stamp.exists() and stamp.read_text() == repr(self) and time.time() - stamp.stat().st_mtime < KEPT_SECONDS:
            return path
        path.parent.mkdir(parents=True, exist_ok=True)
        stamp.unlink(missing_ok=True)
        data.write_parquet(path, iter([self.before(now() - HEAD_SPAN, seed=0)]))
        stamp.write_text(repr(self))
        return path
