"""The online store, in this process."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple, Unpack

from . import _frames, _native, _values
from ._definitions import Duration
from ._document import spell_duration
from ._online import Ingested, Online, Time, spell_time
from ._options import JobOptions, PathLike, ResourceOptions, as_text, check_names, to_resources, to_reuse

_EPOCH = datetime.fromtimestamp(0, UTC)

# Takes a Spark session or None, the partitions and the options. Gives None if Spark has no part.
MakeDriver = Callable[[Any, int | None, JobOptions], _native.Driver | None]


class Erased(NamedTuple):
    """The keys' events, by source."""

    logged: dict[str, int]
    """Those that left the log."""
    in_history: dict[str, int]
    """Those that history still has, and that are yours to delete. What Spark reads is not counted."""


class Store(Online):
    """Made by `Features.open`. Other processes may share its folder."""

    def __init__(self, native: _native.Store, may_use: Callable[[str], bool], driver: MakeDriver) -> None:
        self._native: _native.Store | None = native
        self._may_use = may_use
        self._driver = driver

    def compact(
        self,
        cutoff: Time | None = None,
        *,
        horizon: Duration | None = None,
        force: bool = False,
        retire: bool | str | Iterable[str] = False,
        spark: Any = None,
        partitions: int | None = None,
        **options: Unpack[JobOptions],
    ) -> dict[str, datetime | None]:
        """Rebuilds the store from history. Returns each source's cutoff, or None if it has no events.

        It runs on the `spark` session, or that of a source's frame, if there is one.
        """
        check_names(options, JobOptions)
        duration = spell_duration(horizon) if isinstance(horizon, timedelta) else horizon or ""
        views = [] if isinstance(retire, bool) else [retire] if isinstance(retire, str) else list(retire)
        native, driver = self._opened(), self._driver(spark, partitions, options)
        cutoffs = native.compact(
            spell_time(cutoff), duration, force, to_resources(options), to_reuse(options), views, retire is True, driver
        )
        return {name: None if time is None else _EPOCH + timedelta(microseconds=time) for name, time in cutoffs.items()}

    def erase(
        self,
        keys: Any,
        *,
        force: bool = False,
        spark: Any = None,
        partitions: int | None = None,
        **options: Unpack[JobOptions],
    ) -> Erased:
        """Removes keys and their events from the store, and keeps them out of later compactions.

        `keys` is a dict such as `{"user_id": 42}` or `{"user_id": [42, 43]}`, or a frame with a row for each key. It
        rebuilds the tiles as `compact` does. Copies remain in history, the offline store, caches, topics, dead letters,
        published values, logs of served features and backups.
        """
        check_names(options, JobOptions)
        rows = _values.to_arrow(keys) if isinstance(keys, Mapping) else _frames.materialized(keys)
        table = _frames.to_table(rows, _frames.every_column, "the keys")
        native, driver = self._opened(), self._driver(spark, partitions, options)
        return Erased(*native.erase(table, force, to_resources(options), to_reuse(options), driver))

    def check(
        self,
        log: PathLike | None = None,
        *,
        service: str = "",
        since: Time | timedelta | None = None,
        until: Time | timedelta | None = None,
        threshold: float | str = 0,
        report: PathLike | None = None,
        **options: Unpack[ResourceOptions],
    ) -> dict[str, Any]:
        """Compares what `serve --log` wrote with a backfill, as `tilesaw check --json` does. See its `passed`."""
        check_names(options, ResourceOptions)
        start, end = (
            spell_duration(time) if isinstance(time, timedelta) else spell_time(time) for time in (since, until)
        )
        findings: dict[str, Any] = json.loads(
            self._opened().check(
                as_text(log), service, start, end, str(threshold), as_text(report), to_resources(options)
            )
        )
        return findings

    def close(self) -> None:
        """Calls that are under way in other threads finish."""
        self._native = None

    def _opened(self) -> _native.Store:
        if (native := self._native) is None:
            raise _native.Error("the store is closed")
        return native

    def _rows_of(self, frame: Any) -> Any:
        return _frames.to_table(frame, self._may_use, "the rows")

    def _get(self, rows: Any, service: str, at: str, leading_edge: str) -> Any:
        import pyarrow as pa

        answer = self._opened().get(service, _native.Table.of(rows), at, leading_edge)
        return pa.RecordBatchReader.from_stream(answer).read_all()

    def _explain(self, service: str, question: bytes) -> str:
        return self._opened().explain(service, question)

    def _ingest(self, source: str, events: _native.Table | bytes, idempotency_key: str) -> Ingested:
        if isinstance(events, bytes):
            return Ingested(*self._opened().ingest_json(source, events, idempotency_key))
        return Ingested(*self._opened().ingest_table(source, events, idempotency_key))
