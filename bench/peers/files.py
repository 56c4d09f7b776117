"""The fastest ways found to read a peer's inputs and write its output."""

from collections.abc import Callable, Sequence
from pathlib import Path

import polars as pl
import pyarrow.parquet as pq

from bench.data import CATEGORIES, Dataset
from bench.features import Aggregation
from bench.timing import best, timed

Writer = Callable[[pl.DataFrame, Path], None]


def read(dataset: Dataset, aggregations: Sequence[Aggregation]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The events' needed columns, and the spine. Polars reads faster than pyarrow."""
    inputs = {aggregation.input_column for aggregation in aggregations}
    buckets = {aggregation.bucket for aggregation in aggregations if aggregation.bucket}
    columns = ["key", "ts", *inputs, *(pl.col(bucket).cast(pl.Enum(CATEGORIES)) for bucket in buckets)]
    events = pl.scan_parquet(dataset.events).select(columns).collect(engine="streaming")
    return events, pl.read_parquet(dataset.spine)


def fastest_writer(result: pl.DataFrame, out: Path) -> Writer:
    """Polars usually wins on flat columns and pyarrow on nested ones. Compression only slows either."""
    sample = result.head(len(result) // 4)

    def seconds(writer: Writer) -> float:
        return best(lambda: timed(lambda: writer(sample, out)), 2, out).wall

    return min((_write_with_polars, _write_with_pyarrow), key=seconds)


def _write_with_polars(frame: pl.DataFrame, out: Path) -> None:
    frame.write_parquet(out, compression="uncompressed", statistics=False, row_group_size=min(len(frame) // 4, 2**17))


def _write_with_pyarrow(frame: pl.DataFrame, out: Path) -> None:
    labels = [f"{name}.list.element.key" for name in frame.columns]
    pq.write_table(frame.to_arrow(), out, compression="none", use_dictionary=labels, write_statistics=False)
