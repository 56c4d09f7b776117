"""Stores that earlier builds wrote open whole. An archive in stores/ is never changed: a new format gets a new one."""

import json
import tarfile
from pathlib import Path

import pyarrow as pa
import pytest

from tilesaw import Features

ARCHIVES = sorted((Path(__file__).parent / "stores").glob("*.tar.gz"))
ROW = {"user": "u", "shop": "b"}
TIME = "2024-03-10T15:30:00Z"


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: path.name.removesuffix(".tar.gz"))
def test_tiles_log_and_ids_are_read(archive, tmp_path):
    """Eight payments were compacted and three ingested, and one click is on each side of the log's seam."""
    with tarfile.open(archive) as files:
        files.extractall(tmp_path, filter="data")
    features = Features.load(tmp_path / "features.yaml")
    spine = pa.Table.from_pylist([ROW | {"ts": TIME}])
    with features.open(tmp_path / "store") as store:
        served = store.get(spine, at=TIME)
        assert served.equals(features.backfill(spine, store=tmp_path / "store"))
        assert served["spend__count_1h"].to_pylist() == [1]
        assert served["tagged__tags_histogram_7d"].to_pylist() == [[("x", 2), ("y", 1)]]

        last = json.loads((tmp_path / "payments.jsonl").read_text().splitlines()[-1])
        assert store.ingest("payments", [last]).duplicates == 1


def test_served_vectors_are_checked(tmp_path):
    """A server of the store in the archive was asked for two rows."""
    with tarfile.open(Path(__file__).parent / "stores/version-3.tar.gz") as files:
        files.extractall(tmp_path, filter="data")
    findings = Features.load(tmp_path / "features.yaml").open(tmp_path / "store").check(tmp_path / "served")
    assert (findings["passed"], findings["notes"]) == (True, [])
    assert [service["vectors"] for service in findings["services"].values()] == [2]
