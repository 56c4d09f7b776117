"""The examples run as their pages say."""

import json
import re
import shutil

import polars as pl

from shell import ROOT, run_page
from tilesaw import Features


def run_example(name, folder):
    shutil.copytree(ROOT / "examples" / name, folder, dirs_exist_ok=True)
    return {command.split()[1]: output for command, output in run_page(f"examples/{name}/README.md", folder).items()}


def test_fraud(tmp_path):
    outputs = run_example("fraud", tmp_path)
    assert "card_id" in outputs["init"]
    assert re.search(r"\d+ vectors, 0 with a mismatch. A plain backfill would have [1-9]\d+ off", outputs["check"])
    assert json.loads(outputs["get"])["card__count_1d"] == 0

    # Without arrivals, bursts look plainer than they can ever be to a server.
    definitions = tmp_path / "features.yaml"
    definitions.write_text(re.sub("arrival:.*", "", definitions.read_text()))
    plain = Features.load(definitions).backfill(pl.read_parquet(tmp_path / "labels.parquet"))
    replayed = pl.read_parquet(tmp_path / "train.parquet")
    bursts = [rows.filter("is_fraud")["card__count_10m"].mean() for rows in (replayed, plain)]
    assert 1.5 < bursts[0] < 0.9 * bursts[1]


def test_ranking(tmp_path):
    assert (
        "likes genre 3, and gets 3. All 1,000 vectors equal the backfill."
        in run_example("ranking", tmp_path)["rank.py"]
    )
