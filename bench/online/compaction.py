"""What compaction takes, and what it leaves."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from bench import engine
from bench.contest import OURS, Options
from bench.data import short
from bench.online.deployment import Deployment, as_answer, deployed, instant, require_equal, spine_at
from bench.online.events import InTurn, now
from bench.online.report import Figure
from bench.online.schemas import FAMILIES, KEYS, PAYMENTS, REFERENCE, Source, one_view
from bench.timing import best

BACKFILL_LIMIT = 1.5
CHECKED_KEYS = 2000
KEYS_BY_EVENTS = {10: 10_000, 1000: 1000, 100_000: 10, 10_000_000: 1}
GROWTH_LIMIT = 1.5  # Between the last two, which both have events in every hop.


def against_backfill(name: str, family: str, repeats: int) -> Iterator[Figure]:
    deployment = Deployment(name, one_view(PAYMENTS, FAMILIES[family]))
    keys, at = pl.DataFrame({"key": pl.int_range(KEYS.count, eager=True)}), instant(now())
    spine = deployment.folder / "spine.parquet"
    spine_at(keys, at).write_parquet(spine, compression="snappy")
    try:
        ours = best(deployment.compact, repeats)
        size = deployment.store_bytes()
        theirs = engine.backfill(deployment.definitions, spine, OURS, repeats)
        with deployment.features().open(deployment.store) as store:
            answer = store.get(keys.head(CHECKED_KEYS).to_arrow(), at=at)
    finally:
        deployment.clear()
    expected = pl.read_parquet(OURS, n_rows=CHECKED_KEYS).drop("ts")
    require_equal("the store against the backfill", as_answer(answer), as_answer(expected))
    ratio = ours.wall / theirs.wall
    yield Figure(
        name,
        f"compacting {short(PAYMENTS.history.count)} events of 1M keys, into {size / KEYS.count:,.0f} bytes a key",
        f"{ours.wall:.2f} s ({ours.cpu:.2f} CPU s, {(ours.peak_bytes or 0) / 1e6:.0f} MB), {ratio:.2f}x as long",
        f"a backfill with a row for each key: {theirs.wall:.2f} s ({theirs.cpu:.2f} CPU s)",
        f"at most {BACKFILL_LIMIT}x",
        ratio <= BACKFILL_LIMIT,
    )


def store_size(_options: Options) -> Iterator[Figure]:
    for family in FAMILIES:
        overhead = _store_bytes(family, keys=1, events=1)
        sizes = {
            events: (_store_bytes(family, keys, events) - overhead) / keys for events, keys in KEYS_BY_EVENTS.items()
        }
        *_, dense, densest = sizes.values()
        shown = ", ".join(f"{short(events)}: {size:,.0f}" for events, size in sizes.items())
        figure = Figure("store_size", f"{family}, compacted bytes a key, by its events", shown)
        if family == REFERENCE:  # A sketch goes on filling up for longer.
            figure = replace(figure, target=f"the last two within {GROWTH_LIMIT}x", met=densest <= GROWTH_LIMIT * dense)
        yield figure


def _store_bytes(family: str, keys: int, events: int) -> int:
    history = replace(PAYMENTS.history, keys=InTurn(keys), count=keys * events)
    source = Source(f"each_{events}", history, PAYMENTS.head)
    with deployed("store_size", one_view(source, FAMILIES[family]), with_head=False) as deployment:
        return deployment.store_bytes()
