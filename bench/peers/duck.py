"""The numeric features as DuckDB window functions over events and spine rows together."""

from collections.abc import Sequence
from pathlib import Path

import duckdb

from bench.data import Dataset
from bench.features import WINDOWS, Aggregation, outputs


def backfill(dataset: Dataset, aggregations: Sequence[Aggregation], out: Path) -> None:
    (column,) = {aggregation.input_column for aggregation in aggregations}
    frames = ", ".join(
        f"""w{window} AS (PARTITION BY key ORDER BY t
                RANGE BETWEEN CASE WHEN id IS NULL THEN 1 ELSE t - (t - {length}) // {hop} * {hop} END PRECEDING
                AND 1 PRECEDING)"""
        for window, (length, hop) in WINDOWS.items()
    )
    features = ", ".join(
        f"{aggregation.operation.replace('average', 'avg')}({column}) OVER w{window} AS {name}"
        for name, aggregation, window in outputs(aggregations)
    )
    # Events get an empty frame, since their own results are thrown away.
    with duckdb.connect() as connection:
        connection.execute(f"""
            COPY (
                SELECT key, epoch_ms(t) AS ts, {features}
                FROM (
                    SELECT key, epoch_ms(ts) AS t, {column}, NULL AS id FROM '{dataset.events}'
                    UNION ALL
                    SELECT key, epoch_ms(ts), NULL, file_row_number FROM '{dataset.spine}'
                )
                WINDOW {frames}
                QUALIFY id IS NOT NULL
                ORDER BY id
            ) TO '{out}' (COMPRESSION uncompressed)
        """)
