"""The features that a workload asks for, and their spelling as tilesaw definitions."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

VIEW = "v"
MINUTE = 60_000  # The data's times are whole milliseconds.
HOUR = 60 * MINUTE
DAY = 24 * HOUR
QUANTILE_ERROR = 0.01  # The default of approx_quantile.

# Length and default hop. Every window is a sawtooth, tilesaw's default: the peers do those as fast as sliding ones.
WINDOWS = {"1h": (HOUR, 5 * MINUTE), "1d": (DAY, HOUR), "7d": (7 * DAY, HOUR), "30d": (30 * DAY, HOUR)}


@dataclass(frozen=True)
class Aggregation:
    operation: str
    input_column: str
    windows: tuple[str, ...] = tuple(WINDOWS)
    k: int | None = None
    quantile: float | None = None
    bucket: str | None = None

    @property
    def name(self) -> str:
        parts = (self.input_column, self.operation, self.quantile and f"p{self.quantile * 100:.0f}")
        return "_".join(part for part in parts if part)

    def output(self, window: str) -> str:
        suffix = (f"_{self.k}" if self.k else "") + (f"_by_{self.bucket}" if self.bucket else "")
        return f"{VIEW}__{self.name}{suffix}_{window}"

    def fields(self) -> dict[str, Any]:
        """The keyword arguments of `tilesaw.Aggregation`, which are also its YAML."""
        fields = {**asdict(self), "windows": list(self.windows), "name": self.name if self.quantile else None}
        return {name: value for name, value in fields.items() if value is not None}


def outputs(aggregations: Sequence[Aggregation]) -> Iterator[tuple[str, Aggregation, str]]:
    """Each output column's name, aggregation and window, in tilesaw's order."""
    for aggregation in aggregations:
        for window in aggregation.windows:
            yield aggregation.output(window), aggregation, window


def numeric(*columns: str, windows: tuple[str, ...] = tuple(WINDOWS)) -> list[Aggregation]:
    operations = ("count", "sum", "average", "min", "max")
    return [Aggregation(operation, column, windows) for column in columns for operation in operations]


def write_definitions(
    path: Path, events: Path, aggregations: Sequence[Aggregation], where: str | None = None, arrival: str | None = None
) -> None:
    replay = f", arrival: {arrival}" if arrival else ""
    lines = [
        "sources:",
        f"  events: {{path: ../{events.parent.name}/{events.name}, timestamp: ts{replay}}}",
        "views:",
        f"  {VIEW}:",
        "    source: events",
        "    keys: [key]",
        *([f"    where: {where}"] if where else []),
        "    aggregations:",
        *(f"      - {json.dumps(aggregation.fields())}" for aggregation in aggregations),
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(lines) + "\n")
