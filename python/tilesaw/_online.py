"""What a store and a client share: reading and explaining features, and ingesting events."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping
from datetime import datetime
from typing import Any, Literal, NamedTuple, Self, overload

from . import _frames, _values
from ._definitions import LeadingEdge
from ._frames import Frame
from ._native import DefinitionError, Error, Table

Time = str | datetime
OnUnavailable = Literal["raise", "null"]

_UNAVAILABLE = "__unavailable"


class Ingested(NamedTuple):
    accepted: int
    duplicates: int
    deferred: int
    """Events before the cutoff, which count once history has them."""
    replayed: bool
    """The idempotency key was seen before, so nothing was stored and this is the first answer."""
    ignored_fields: list[str]


class Unavailable(NamedTuple):
    row: int
    feature: str
    reason: str


class UnavailableError(Error):
    """The store does not determine some features. `features` is the result with those null."""

    def __init__(self, unavailable: list[Unavailable], features: Any) -> None:
        row, feature, reason = unavailable[0]
        others = f" (and {len(unavailable) - 1} more)" if len(unavailable) > 1 else ""
        super().__init__(f"{feature} is unavailable in row {row}{others}: {reason}")
        self.unavailable = unavailable
        self.features = features

    def __reduce__(self) -> tuple[type[Self], tuple[list[Unavailable], Any]]:
        return type(self), (self.unavailable, self.features)


class Online(ABC):
    """Thread-safe, and a context manager."""

    @overload
    def get(
        self,
        rows: Mapping[str, Any] | None = None,
        *,
        at: Time | None = None,
        service: str | None = None,
        leading_edge: LeadingEdge | None = None,
        on_unavailable: OnUnavailable = "raise",
        **columns: Any,
    ) -> dict[str, Any]: ...

    @overload
    def get(
        self,
        rows: Frame,
        *,
        at: Time | None = None,
        service: str | None = None,
        leading_edge: LeadingEdge | None = None,
        on_unavailable: OnUnavailable = "raise",
    ) -> Frame: ...

    def get(
        self,
        rows: Any = None,
        *,
        at: Time | None = None,
        service: str | None = None,
        leading_edge: LeadingEdge | None = None,
        on_unavailable: OnUnavailable = "raise",
        **columns: Any,
    ) -> Any:
        """Reads every row at one time, by default now.

        `rows` is a dict, or keywords. Single values give a dict of values, and any list gives a dict of lists.
        A frame gives the same frame with the features beside it.
        """
        if on_unavailable not in ("raise", "null"):
            raise DefinitionError(f"on_unavailable must be 'raise' or 'null', not {on_unavailable!r}")
        how = (service or "", spell_time(at), leading_edge or "")

        if rows is None or isinstance(rows, Mapping):
            columns = {**(rows or {}), **columns}
            features, reasons = _split(self._get(_values.to_arrow(columns), *how))
            result: Any = _values.to_lists(features)
            if not any(map(_values.is_list, columns.values())):
                result = {name: values[0] for name, values in result.items()}
        elif columns:
            raise TypeError(f"a frame must hold all of the rows' columns, but there are also: {', '.join(columns)}")
        else:
            frame = _frames.materialized(rows)
            features, reasons = _split(self._get(self._rows_of(frame), *how))
            if taken := set(_frames.column_names(frame)).intersection(features.schema.names):
                raise DefinitionError(f"the rows already have columns named as features: {', '.join(sorted(taken))}")
            result = _frames.as_lazy_as(rows, _frames.with_features(frame, features))

        if reasons is not None and on_unavailable == "raise":
            listed = [Unavailable(row, **entry) for row, some in enumerate(reasons.to_pylist()) for entry in some or ()]
            raise UnavailableError(listed, result)
        return result

    def ingest(self, source: str, events: Any, *, idempotency_key: str | None = None) -> Ingested:
        """Stores a frame or a list of dicts, whole or not at all. The next read sees it."""
        if isinstance(events, list | tuple):
            return self._ingest(source, _values.to_json(events), idempotency_key or "")
        table = _frames.to_table(_frames.materialized(events), _frames.every_column, "the events")
        return self._ingest(source, table, idempotency_key or "")

    def explain(
        self,
        feature: str,
        inputs: Mapping[str, Any] | None = None,
        *,
        at: Time | None = None,
        service: str | None = None,
        leading_edge: LeadingEdge | None = None,
        limit: int | None = None,
        **columns: Any,
    ) -> dict[str, Any]:
        """The windows, tiles and events behind one value, as `tilesaw explain --json` gives them.

        `inputs` is a dict of single values, or keywords.
        """
        question = {"feature": feature, "inputs": {**(inputs or {}), **columns}, "at": spell_time(at) or None}
        body = _values.to_json([{**question, "leading_edge": leading_edge, "limit": limit}])[1:-1]  # Out of its list.
        explanation: dict[str, Any] = json.loads(self._explain(service or "", body))
        return explanation

    @abstractmethod
    def close(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    @abstractmethod
    def _rows_of(self, frame: Any) -> Any:
        """The frame's keys and request inputs, and perhaps other columns, as an Arrow stream."""

    @abstractmethod
    def _get(self, rows: Any, service: str, at: str, leading_edge: str) -> Any:
        """From an Arrow stream of rows to an Arrow table of features. Empty text stands for a default."""

    @abstractmethod
    def _ingest(self, source: str, events: Table | bytes, idempotency_key: str) -> Ingested:
        """Bytes are JSON."""

    @abstractmethod
    def _explain(self, service: str, question: bytes) -> str | bytes:
        """From JSON to JSON."""


def spell_time(time: Time | None) -> str:
    return time.isoformat() if isinstance(time, datetime) else str(time or "")


def _split(answer: Any) -> tuple[Any, Any]:
    """The features, and the column that says which are unavailable, if any are."""
    last = answer.num_columns - 1
    if last < 0 or answer.field(last).name != _UNAVAILABLE:
        return answer, None
    return answer.remove_column(last), answer.column(last)
