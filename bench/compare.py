"""Whether two training sets agree."""

from collections.abc import Sequence

import polars as pl

from bench.features import QUANTILE_ERROR, Aggregation, outputs
from bench.timing import Failure

# Relative and absolute. Whatever is not listed must be equal.
TOLERANCES = {
    # The peers subtract prefix sums, which rounds at the size of the whole column's total.
    "sum": (1e-8, 1e-6),
    "average": (1e-8, 1e-6),
    "approx_quantile": (QUANTILE_ERROR * (1 + 1e-9), 0),
    # Six standard errors of 2**12 registers, since millions of estimates are checked.
    "approx_count_distinct": (6 * 1.04 / 2**6, 1),
}
EXACT_DISTINCT_COUNTS = 64


def compare(
    what: str, actual: pl.DataFrame, expected: pl.DataFrame, aggregations: Sequence[Aggregation], *, exact: bool
) -> None:
    """Raises Failure at the first difference. Unless `expected` is `exact`, its quantiles have their own error."""
    operations = {"key": "", "ts": ""} | {name: each.operation for name, each, _ in outputs(aggregations)}
    if set(actual.columns) != set(operations) or len(actual) != len(expected):
        odd = sorted(set(actual.columns) ^ set(operations))
        raise Failure(f"{what}: {len(actual)} rows against {len(expected)}; missing or extra columns: {odd}")
    for name, operation in operations.items():
        left, right = actual[name], expected[name]
        if left.dtype == pl.Datetime:
            left, right = left.dt.epoch(), right.dt.epoch()
        if (row := _first_difference(left, right, operation, exact)) is not None:
            raise Failure(f"{what}: {name} in row {row} is {left[row]}, not {right[row]}")


def _first_difference(left: pl.Series, right: pl.Series, operation: str, exact: bool) -> int | None:
    if right.dtype != pl.List(pl.Struct):
        return _first(_differ(left, right, operation, exact))
    if (row := _first(left.list.len().ne_missing(right.list.len()))) is not None:
        return row
    ours, theirs = _entries(left), _entries(right)
    entry = _first((ours["key"] != theirs["key"]) | _differ(ours["value"], theirs["value"], operation, exact))
    return None if entry is None else int(ours["row"][entry])


def _differ(left: pl.Series, right: pl.Series, operation: str, exact: bool) -> pl.Series:
    if operation not in TOLERANCES:
        return left.ne_missing(right)
    relative, absolute = TOLERANCES[operation]
    if operation == "approx_quantile" and not exact:
        relative = 2 * relative / (1 - relative)
    allowed = right.abs() * relative + absolute
    if operation == "approx_count_distinct":
        allowed *= right > EXACT_DISTINCT_COUNTS
    distance = (left.cast(pl.Float64) - right).abs()
    return (distance > allowed).fill_null(False) | (left.is_null() != right.is_null())


def _entries(maps: pl.Series) -> pl.DataFrame:
    entries = maps.to_frame("entry").with_row_index("row").drop_nulls().explode("entry", empty_as_null=False)
    return entries.unnest("entry").with_columns(pl.col("key").cast(pl.String)).sort("row", "key")


def _first(flags: pl.Series) -> int | None:
    return int(flags.arg_true()[0]) if flags.any() else None
