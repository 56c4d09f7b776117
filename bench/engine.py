"""Runs tilesaw, as a program or as a Python package."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from bench.features import VIEW, Aggregation
from bench.timing import Failure, Timing, best, timed_process

PROGRAM = Path(os.environ.get("TILESAW", "build/bin/tilesaw"))


def program() -> Path:
    if not PROGRAM.exists():
        raise Failure(f"{PROGRAM} is missing: run `make build`")
    return PROGRAM


def backfill(definitions: Path, spine: Path, out: Path, repeats: int, *flags: str) -> Timing:
    command: list[str | Path] = [program(), "backfill", definitions, "--spine", spine, "--out", out, *flags]
    return best(lambda: timed_process(command), repeats, out)


def frames_job(aggregations: Sequence[Aggregation], events: pl.DataFrame, spine: pl.DataFrame) -> Callable[[], Any]:
    import tilesaw  # Here, so that the other workloads need only the program.

    def job() -> Any:
        view = tilesaw.View(
            VIEW,
            source=tilesaw.Source("events", data=events, timestamp="ts"),
            keys=["key"],
            aggregations=[tilesaw.Aggregation(**aggregation.fields()) for aggregation in aggregations],
        )
        return tilesaw.Features([view]).backfill(spine)

    return job
