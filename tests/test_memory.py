"""A job that needs well over `--memory-limit` stays under it, and gives the same answer."""

import subprocess
import sys

import polars as pl
import pytest

from project import PROGRAM, TOTAL

pytestmark = pytest.mark.resident_memory

LIMIT = 300_000_000
EVENT_ROWS, SPINE_ROWS = 4_000_000, 2_000_000
AGGREGATIONS = [
    "{input_column: amount, operation: sum, name: total}",
    "{input_column: amount, operation: average, windows: [1h, 7d]}",
    "{input_column: amount, operation: max, windows: [1d]}",
    "{input_column: shop, operation: last_k, k: 2, windows: [30d]}",
    "{operation: count, windows: [{length: 1d, kind: sliding}]}",
]

# A child's peak starts from its parent's, so a small process stands between the suite and the program.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)
"""


def peak_bytes(project, *options, out):
    command = [
        sys.executable,
        "-S",
        "-c",
        MEASURE,
        PROGRAM,
        *project.arguments(*options, spine="spine.parquet", out=out),
    ]
    run = subprocess.run(command, cwd=project.folder, capture_output=True, text=True, timeout=300, check=False)
    assert run.returncode == 0, run.stderr
    return int(run.stdout)


def unsorted_rows(count, keys, seed):
    def random(stream, bound):
        return (pl.int_range(count).hash(10 * seed + stream) % bound).cast(pl.Int64)

    return pl.select(
        user="user-" + random(0, keys).cast(pl.String),
        ts=(random(1, 90 * 86_400_000) + 1_700_000_000_000).cast(pl.Datetime("ms")),
        amount=random(2, 10_000),
        shop="shop-" + random(3, 1000).cast(pl.String),
    )


@pytest.mark.parametrize("keys", [1_000_000, 1], ids=["many keys", "one key"])
def test_peak_stays_under_the_limit(project, keys):
    events, spine = unsorted_rows(EVENT_ROWS, keys, seed=1), unsorted_rows(SPINE_ROWS, keys, seed=2)
    events.write_parquet(project.folder / "events.parquet", compression="snappy")
    spine.write_parquet(project.folder / "spine.parquet", compression="snappy")
    project.define("events.parquet", aggregations=AGGREGATIONS)
    spill = project.folder / "spill"
    spill.mkdir()

    unlimited_peak = peak_bytes(project, out="unlimited.parquet")
    limited_peak = peak_bytes(project, "--memory-limit", "300MB", "--spill-dir", spill, out="limited.parquet")
    assert unlimited_peak > 1.5 * LIMIT, "the input is too small to test the limit"
    assert limited_peak < LIMIT
    assert list(spill.iterdir()) == []

    result = pl.read_parquet(project.folder / "limited.parquet")
    assert result.equals(pl.read_parquet(project.folder / "unlimited.parquet"))
    assert result.select(spine.columns).equals(spine)
    for row in result.gather_every(SPINE_ROWS // 10).iter_rows(named=True):
        amounts = events.filter(pl.col("user") == row["user"], pl.col("ts") < row["ts"])["amount"]
        assert row[TOTAL] == (amounts.sum() if len(amounts) else None)

    # pytest keeps the folders of its last few runs.
    for path in project.folder.glob("*.parquet"):
        path.unlink()


def test_peak_stays_under_the_limit_when_results_are_far_larger_than_events(project):
    events = unsorted_rows(200_000, 1, seed=3)
    events.write_parquet(project.folder / "events.parquet")
    unsorted_rows(25_000, 1, seed=4).write_parquet(project.folder / "spine.parquet")
    project.define("events.parquet", aggregations=["{input_column: amount, operation: sum, bucket: shop, name: total}"])

    assert peak_bytes(project, "--memory-limit", "300MB", out="out.parquet") < LIMIT

    path = project.folder / "out.parquet"
    assert path.stat().st_size > LIMIT
    last = pl.scan_parquet(path).tail(1).collect().row(0, named=True)
    expected = events.filter(pl.col("ts") < last["ts"]).group_by("shop").agg(pl.col("amount").sum())
    assert {entry["key"]: entry["value"] for entry in last[TOTAL]} == dict(expected.rows())
    path.unlink()
