"""The definitions as Python classes. Their fields are those of the YAML, and the engine checks both alike."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from datetime import timedelta
from enum import StrEnum, auto
from typing import Any, Literal

Duration = str | timedelta
LeadingEdge = Literal["wall_clock", "latest_event_time"]
WindowKind = Literal["sawtooth", "hopping", "sliding"]


class Operation(StrEnum):
    COUNT = auto()
    SUM = auto()
    AVERAGE = auto()
    AVG = auto()
    MEAN = auto()
    MIN = auto()
    MAX = auto()
    VAR_POP = auto()
    VARIANCE = auto()
    VAR_SAMP = auto()
    STDDEV_POP = auto()
    STDDEV_SAMP = auto()
    SKEW = auto()
    KURTOSIS = auto()
    FIRST = auto()
    LAST = auto()
    FIRST_K = auto()
    LAST_K = auto()
    FIRST_DISTINCT_K = auto()
    LAST_DISTINCT_K = auto()
    TOP_K = auto()
    BOTTOM_K = auto()
    UNIQUE_COUNT = auto()
    HISTOGRAM = auto()
    APPROX_COUNT_DISTINCT = auto()
    APPROX_QUANTILE = auto()
    APPROX_TOP_K = auto()


@dataclass(frozen=True, eq=False)
class Source:
    """Events. Their history is `data` (a pandas, Polars, Arrow or Spark frame), `path`, `query` or the store's log."""

    name: str
    _: KW_ONLY
    timestamp: str
    data: Any = field(default=None, repr=False)
    path: str | os.PathLike[str] | None = None
    query: str | None = None
    warehouse: Mapping[str, str | os.PathLike[str]] | None = field(default=None, repr=False)
    stream: str | Mapping[str, Any] | None = None
    timestamp_unit: Literal["s", "ms", "us", "ns"] | None = None
    timestamp_format: str | None = None
    timezone: str | None = None
    columns: Mapping[str, str] | None = None
    decimal_separator: Literal[".", ","] | None = None
    id: str | None = None
    sequence: str | None = None
    arrival: Duration | None = None  # A column, or a delay.
    horizon: Duration | None = None
    settle: Duration | None = None
    max_shrink: str | None = None
    lookback: Duration | None = None
    max_future: Duration | None = None
    max_lag: Duration | None = None


@dataclass(frozen=True)
class Window:
    """A window with more than a length. With `count`, a series of them."""

    length: Duration
    _: KW_ONLY
    kind: WindowKind | None = None
    hop: Duration | None = None
    offset: Duration | None = None
    count: int | None = None
    step: Duration | None = None


@dataclass(frozen=True, kw_only=True)
class Aggregation:
    """One feature for each window; by default, one over the lifetime."""

    input_column: str | None = None
    operation: Operation | str
    windows: Sequence[Duration | Window | Mapping[str, Any]] | None = None
    name: str | None = None
    bucket: str | None = None
    lists: Literal["flatten", "elementwise"] | None = None
    k: int | None = None
    quantile: float | Sequence[float] | None = None
    relative_error: float | None = None
    precision: int | None = None


@dataclass(frozen=True)
class View:
    """Aggregations of one source by one key."""

    name: str
    source: Source
    keys: Sequence[str] = ()
    aggregations: Sequence[Aggregation] = ()
    _: KW_ONLY
    select: Mapping[str, str] | None = None
    where: str | None = None
    kind: WindowKind | None = None
    hop: Duration | None = None
    closed: Literal["left", "right"] | None = None
    leading_edge: LeadingEdge | None = None
    batch_only: bool | None = None
    schedule: Duration | None = None
    delay: Duration | None = None


@dataclass(frozen=True)
class ViewUse:
    """A view in a service under another name (`as` in YAML), with other spine keys, or with only some features."""

    view: View
    _: KW_ONLY
    alias: str | None = None
    keys: Mapping[str, str] | None = None
    features: Sequence[str] | None = None


@dataclass(frozen=True)
class Service:
    """The features that one model uses."""

    name: str
    views: Sequence[View | ViewUse]
    _: KW_ONLY
    request: Mapping[str, str] | None = None
    derived: Mapping[str, str] | None = None
