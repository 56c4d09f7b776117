"""One workload, run by tilesaw and by its peer, with the answers compared."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from bench import engine
from bench.brute_force import Sample
from bench.compare import compare
from bench.data import ROOT, Dataset
from bench.features import Aggregation, outputs, write_definitions
from bench.peers import duck, files
from bench.peers.axis import Formulation
from bench.report import Row, slowdown, speedup
from bench.timing import Timing, best, timed

OURS = ROOT / "tilesaw.parquet"
THEIRS = ROOT / "peer.parquet"
FLOOR_LIMIT = 1.5


@dataclass(frozen=True)
class Options:
    repeats: int
    tilesaw: bool
    peers: bool


@dataclass(frozen=True)
class Contest:
    """Parquet to Parquet, against Polars."""

    name: str
    dataset: Dataset
    aggregations: Sequence[Aggregation]
    formulation: Formulation
    target: float = 3
    goal: float | None = None  # A workload with a goal is also measured against the bare read and write.

    peer = "Polars"

    @property
    def size(self) -> str:
        return f"{self.dataset.size()}, {len(list(outputs(self.aggregations))):,} features"

    def prepare(self) -> Path:
        """Makes the data, and returns the definitions' path."""
        self.dataset.generate()
        definitions = ROOT / self.name / "features.yaml"
        write_definitions(definitions, self.dataset.events, self.aggregations)
        spine = definitions.with_name(self.dataset.spine.name)
        if not spine.exists():  # The data is shared; a link makes this folder complete, for profiling by hand.
            spine.symlink_to(Path("..", self.dataset.name, spine.name))
        return definitions

    def sample(self) -> Sample:
        return Sample(pl.scan_parquet(self.dataset.events), pl.scan_parquet(self.dataset.spine), self.aggregations)

    def __call__(self, options: Options) -> Iterator[Row]:
        self.prepare()
        sample = self.sample()
        ours = None
        if options.tilesaw:
            ours, answer = self._run_tilesaw(options.repeats)
            sample.check("tilesaw", answer)
        if not options.peers:
            yield Row(self.name, self.size, ours)
            return
        theirs, expected = self._run_peer(options.repeats)
        sample.check(self.peer, expected.lazy())
        if ours:
            compare(f"tilesaw against {self.peer}", answer.collect(), expected, self.aggregations, exact=False)
        note = f" (goal {self.goal:g}x)" if self.goal else ""
        yield speedup(self.name, self.size, ours, self.peer, theirs, self.target, note)
        if self.goal:
            floor = self._floor(expected, options.repeats)
            yield slowdown(self.name, self.size, ours, "bare read and write (a goal)", floor, FLOOR_LIMIT)

    def _run_tilesaw(self, repeats: int) -> tuple[Timing, pl.LazyFrame]:
        return engine.backfill(self.prepare(), self.dataset.spine, OURS, repeats), pl.scan_parquet(OURS)

    def _run_peer(self, repeats: int) -> tuple[Timing, pl.DataFrame]:
        def compute() -> pl.DataFrame:
            return self.formulation(self.aggregations, *files.read(self.dataset, self.aggregations))

        write = files.fastest_writer(compute(), THEIRS)
        return best(lambda: timed(lambda: write(compute(), THEIRS)), repeats, THEIRS), pl.read_parquet(THEIRS)

    def _floor(self, result: pl.DataFrame, repeats: int) -> Timing:
        result = result.rechunk()
        write = files.fastest_writer(result, THEIRS)

        def read_and_write() -> None:
            files.read(self.dataset, self.aggregations)
            write(result, THEIRS)

        return best(lambda: timed(read_and_write), repeats, THEIRS)


class FramesContest(Contest):
    """Polars frames in and out, both sides in this process."""

    def _run_tilesaw(self, repeats: int) -> tuple[Timing, pl.LazyFrame]:
        backfill = engine.frames_job(self.aggregations, *files.read(self.dataset, self.aggregations))
        answer = backfill()
        return best(lambda: timed(backfill), repeats), answer.lazy()

    def _run_peer(self, repeats: int) -> tuple[Timing, pl.DataFrame]:
        events, spine = files.read(self.dataset, self.aggregations)

        def backfill() -> pl.DataFrame:
            return self.formulation(self.aggregations, events, spine)

        answer = backfill()
        return best(lambda: timed(backfill), repeats), answer


class DuckDBContest(Contest):
    """Against DuckDB, which is slow enough to run only once."""

    peer = "DuckDB"

    def _run_peer(self, repeats: int) -> tuple[Timing, pl.DataFrame]:
        timing = best(lambda: timed(lambda: duck.backfill(self.dataset, self.aggregations, THEIRS)), 1, THEIRS)
        return timing, pl.read_parquet(THEIRS)
