"""Every workload, by name."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from bench import features, solo
from bench.contest import Contest, DuckDBContest, FramesContest, Options
from bench.data import Dataset
from bench.features import Aggregation
from bench.peers.axis import Formulation
from bench.peers.buckets import buckets
from bench.peers.distinct import distinct
from bench.peers.last_k import last_k
from bench.peers.many_keys import many_keys
from bench.peers.numeric import numeric
from bench.peers.one_key import one_key
from bench.peers.quantile import quantile
from bench.report import Row

Workload = Callable[[Options], Iterator[Row]]

PLAIN = Dataset("reference")
LABELLED = Dataset("labelled", columns=("amount", "merchant", "category"))
WIDE = Dataset("wide", 1_000_000, 200_000, keys=10_000, columns=tuple(f"x{i}" for i in range(50)))
NUMERIC = features.numeric("amount")
REFERENCE = Contest("reference", PLAIN, NUMERIC, numeric, target=6, goal=10)


def _variant(dataset: Dataset, formulation: Formulation = numeric) -> Contest:
    return Contest(dataset.name, dataset, NUMERIC, formulation)


_CONTESTS = (
    REFERENCE,
    DuckDBContest("reference_duckdb", PLAIN, NUMERIC, numeric, target=6),
    _variant(replace(PLAIN, name="string_keys", string_keys=True)),
    _variant(replace(PLAIN, name="unsorted", shuffled=True)),
    _variant(replace(PLAIN, name="many_keys", keys=10_000_000, distribution="distinct"), many_keys),
    _variant(replace(PLAIN, name="one_key", keys=1), one_key),
    Contest("wide", WIDE, features.numeric(*WIDE.columns), numeric),
    Contest("quantiles", PLAIN, [Aggregation("approx_quantile", "amount", quantile=q) for q in (0.5, 0.9)], quantile),
    Contest("unique_count", LABELLED, [Aggregation("unique_count", "merchant")], distinct),
    Contest("approx_count_distinct", LABELLED, [Aggregation("approx_count_distinct", "merchant")], distinct),
    Contest("last_k", PLAIN, [Aggregation("last_k", "amount", k=5)], last_k),
    Contest("buckets", LABELLED, [Aggregation("sum", "amount", bucket="category")], buckets),
    FramesContest("frames", PLAIN, NUMERIC, numeric),
)

CONTESTS: dict[str, Workload] = {contest.name: contest for contest in _CONTESTS}
SOLO: dict[str, Workload] = {"flatness": solo.flatness, "small": solo.small, "scale": partial(solo.scale, REFERENCE)}
OPT_IN = {"reference_duckdb"}
