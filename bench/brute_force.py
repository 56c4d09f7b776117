"""Exact answers for a sample of spine rows, straight from the definition of a window."""

from collections.abc import Sequence

import polars as pl

from bench.compare import compare
from bench.features import WINDOWS, Aggregation, outputs
from bench.timing import Failure

SAMPLE_ROWS = 50
_MS = pl.col("ts").dt.epoch("ms")


class Sample:
    def __init__(self, events: pl.LazyFrame, spine: pl.LazyFrame, aggregations: Sequence[Aggregation]) -> None:
        self._aggregations = aggregations
        self._spine_rows = spine.select(pl.len()).collect().item()
        self._rows = pl.int_range(self._spine_rows, eager=True).sample(SAMPLE_ROWS, seed=0).to_list()
        queries = self._pick(spine)
        relevant = events.filter(pl.col("key").is_in(queries["key"].implode())).collect(engine="streaming")
        answers = [self._answer(relevant.filter(key=key), at) for key, at in queries.select("key", _MS).iter_rows()]
        self._expected = queries.hstack(pl.concat(answers))

    def check(self, who: str, result: pl.LazyFrame) -> None:
        if (rows := result.select(pl.len()).collect().item()) != self._spine_rows:
            raise Failure(f"{who} gave {rows} rows for a spine of {self._spine_rows}")
        compare(f"{who} against brute force", self._pick(result), self._expected, self._aggregations, exact=True)

    def _pick(self, frame: pl.LazyFrame) -> pl.DataFrame:
        picked = frame.with_row_index().filter(pl.col("index").is_in(self._rows))
        return picked.drop("index").collect(engine="streaming")

    def _answer(self, events: pl.DataFrame, at: int) -> pl.DataFrame:
        inside = {
            window: events.filter(_MS.is_between((at - length) // hop * hop, at, "left")).sort("ts")
            for window, (length, hop) in WINDOWS.items()
        }
        wanted = list(outputs(self._aggregations))
        parts = [
            rows.select(_aggregate(aggregation).alias(name) for name, aggregation, its in wanted if its == window)
            for window, rows in inside.items()
        ]
        return pl.DataFrame([column for part in parts for column in part])


def _aggregate(aggregation: Aggregation) -> pl.Expr:
    values = pl.col(aggregation.input_column)
    match aggregation:
        case Aggregation("count"):
            return values.count()
        case Aggregation("unique_count" | "approx_count_distinct"):
            return values.n_unique()
        case Aggregation("sum", bucket=str(bucket)):
            result = pl.struct(key=bucket, value=values.sum().over(bucket)).filter(pl.col(bucket).is_first_distinct())
            result = result.implode()
        case Aggregation("approx_quantile", quantile=float(quantile)):
            result = values.quantile(quantile, "lower")
        case Aggregation("last_k", k=int(k)):
            result = values.tail(k).reverse().implode()
        case _:
            plain = {"sum": values.sum(), "average": values.mean(), "min": values.min(), "max": values.max()}
            result = plain[aggregation.operation]
    return pl.when(pl.len() > 0).then(result)
