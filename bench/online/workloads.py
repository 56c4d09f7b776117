"""Every online workload, by name."""

from collections.abc import Callable, Iterator
from functools import partial

from bench.contest import Options
from bench.online import compaction, flatness, in_process, ingest, over_http, serving_log
from bench.online.report import Figure
from bench.online.schemas import FAMILIES, REFERENCE


def _family(family: str, options: Options) -> Iterator[Figure]:
    name = f"online_{family}"
    yield from in_process.read_cost(name, family)
    yield from compaction.against_backfill(name, family, options.repeats)
    yield from ingest.rates(name, family)


ONLINE: dict[str, Callable[[Options], Iterator[Figure]]] = {
    "ranking": over_http.ranking,
    "candidates": over_http.candidates,
    "all_features": over_http.all_features,
    "single_key": over_http.single_key,
    "in_process": lambda _: in_process.read_cost("in_process", REFERENCE),
    "window_flatness": flatness.by_window,
    "traffic_flatness": flatness.by_traffic,
    "store_size": compaction.store_size,
    "compaction": lambda options: compaction.against_backfill("compaction", REFERENCE, options.repeats),
    "ingest": lambda _: ingest.rates("ingest", REFERENCE),
    **{f"online_{family}": partial(_family, family) for family in FAMILIES if family != REFERENCE},
    serving_log.NAME: serving_log.cost,
}
