"""The Markdown table of results."""

import os
import platform
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import duckdb
import polars as pl
import pyarrow as pa

from bench.timing import Timing

HEADER = ("workload", "size", "tilesaw s", "CPU s", "peak MB", "against", "s", "CPU s", "ratio", "target", "")
VERDICTS = {True: "met", False: "**missed**", None: ""}


@dataclass(frozen=True)
class Row:
    name: str
    size: str
    tilesaw: Timing | None
    against: str = ""
    other: Timing | None = None
    ratio: str = ""
    target: str = ""
    met: bool | None = None

    def __str__(self) -> str:
        peak = f"{self.tilesaw.peak_bytes / 1e6:.0f}" if self.tilesaw and self.tilesaw.peak_bytes else ""
        verdict = VERDICTS[self.met]
        ours, theirs = _seconds(self.tilesaw), _seconds(self.other)
        return table_line((self.name, self.size, *ours, peak, self.against, *theirs, self.ratio, self.target, verdict))


def speedup(name: str, size: str, ours: Timing | None, peer: str, theirs: Timing, target: float, note: str = "") -> Row:
    ratio = ours and theirs.wall / ours.wall
    shown, met = (f"{ratio:.1f}x faster", ratio >= target) if ratio else ("", None)
    return Row(name, size, ours, peer, theirs, shown, f"at least {target:g}x{note}", met)


def slowdown(name: str, size: str, ours: Timing | None, baseline: str, base: Timing, limit: float) -> Row:
    ratio = ours and ours.wall / base.wall
    shown, met = (f"{ratio:.2f}x as long", ratio <= limit) if ratio else ("", None)
    return Row(name, size, ours, baseline, base, shown, f"at most {limit:g}x", met)


def heading(repeats: int) -> str:
    return (
        f"{machine()} Python {platform.python_version()}, Polars {pl.__version__}, DuckDB {duckdb.__version__}, "
        f"pyarrow {pa.__version__}. Best of {repeats}: tilesaw as a whole process, the peers in a warm one.\n\n"
        f"{table_head(HEADER)}"
    )


def machine() -> str:
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    return f"{_processor()}, {pl.thread_pool_size()} cores, {memory:.0f} GiB, {platform.system()}."


def table_head(titles: Sequence[str]) -> str:
    return f"{table_line(titles)}\n{table_line(['---'] * len(titles))}"


def _seconds(timing: Timing | None) -> tuple[str, str]:
    return (f"{timing.wall:.2f}", f"{timing.cpu:.2f}") if timing else ("", "")


def table_line(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    return next((line.split(":")[1].strip() for line in lines if line.startswith("model name")), platform.machine())
