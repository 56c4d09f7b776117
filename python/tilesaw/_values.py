"""Plain Python values in and out: dicts of keys, lists of events and dicts of features."""

from __future__ import annotations

import base64
import json
import math
from collections.abc import Mapping, Sequence
from datetime import date, time
from decimal import Decimal
from typing import Any
from uuid import UUID

from ._frames import map_conversion
from ._native import DataError


def is_list(value: object) -> bool:
    """True also for tuples, arrays and series."""
    return hasattr(value, "__len__") and not isinstance(value, str | bytes | Mapping)


def to_arrow(rows: Mapping[str, Any]) -> Any:
    """An Arrow table in which each single value stands for every row."""
    import pyarrow as pa

    lengths = {name: len(value) for name, value in rows.items() if is_list(value)}
    count = max(lengths.values(), default=1)
    if any(length != count for length in lengths.values()):
        raise DataError(f"the rows' lists differ in length: {lengths}")
    arrays = []
    for name, value in rows.items():
        try:
            array = pa.array(value if name in lengths else [value], from_pandas=True)
        except (pa.ArrowException, OverflowError) as error:
            raise DataError(f"the rows, column {name!r}: {error}") from None
        arrays.append(array if len(array) == count else pa.repeat(array[0], count))
    return pa.table(arrays, names=list(rows))


def to_lists(table: Any) -> dict[str, list[Any]]:
    return {
        name: column.to_pylist(maps_as_pydicts=map_conversion([column.type]))
        for name, column in zip(table.column_names, table.columns, strict=True)
    }


def to_json(events: Sequence[Mapping[str, Any]]) -> bytes:
    try:
        return json.dumps(events, allow_nan=False, default=_spell).encode()
    except ValueError:  # Only a NaN or an infinity makes it worth walking through every value.
        return json.dumps(_spell(events)).encode()


def _spell(value: Any) -> Any:
    """The value in the types that JSON has. As in a pandas frame, NaN is missing."""
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        return {key: _spell(item) for key, item in value.items()}
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if is_list(value):
        return [_spell(item) for item in value]
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, Decimal | UUID) or type(value).__name__ == "datetime64":
        return str(value)
    if hasattr(value, "item"):  # A NumPy scalar.
        return _spell(value.item())
    raise DataError(f"an event holds a value of the type {type(value).__name__}, which cannot be ingested")
