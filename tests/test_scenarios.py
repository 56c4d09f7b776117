"""Runs each file in scenarios/ as a backfill. scenario_files.py describes the format."""

import json

import pytest

from scenario_files import SCENARIO_PATHS, parse_scenario

# Far from UTC and not a whole number of hours, so any use of the machine's zone changes an answer.
ODD_ZONE = {"TZ": "XXX-12:45"}


@pytest.mark.parametrize("path", SCENARIO_PATHS, ids=lambda path: path.stem)
def test_backfill(path, tilesaw_cli, tmp_path):
    scenario = parse_scenario(path.read_text(encoding="utf-8"))
    write_files(scenario, tmp_path)

    for number, read in enumerate(scenario.reads):
        spine, out = tmp_path / "spine.jsonl", tmp_path / f"out{number}.jsonl"
        spine.write_text("".join(json.dumps(request.inputs) + "\n" for request in read.requests))
        files = ["features.yaml", "--spine", spine.name, "--out", out.name]
        run = tilesaw_cli("backfill", *files, *read.options, cwd=tmp_path, env=ODD_ZONE)
        if read.refusal and (read.refusal.required or run.returncode):
            # The folder is named after the scenario, and could supply a word that the message lacks.
            check_refusal(read.refusal, run.returncode, run.stderr.replace(str(tmp_path), ""))
            assert not out.exists()
        else:
            assert run.returncode == 0, run.stderr
            check_values(read.requests, [json.loads(line) for line in out.read_bytes().splitlines()])


def write_files(scenario, folder):
    for name, text in {"features.yaml": scenario.definitions, **scenario.event_files}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")


def check_refusal(refusal, status, message):
    assert status in refusal.statuses, message
    assert [word for word in refusal.words if word not in message] == [], message


def check_values(requests, rows):
    assert len(rows) == len(requests)
    faults = [
        f"{request.inputs}: {name} is {row.get(name, 'missing')!r}, not {expectation.value!r}"
        for request, row in zip(requests, rows, strict=True)
        for name, expectation in request.expected.items()
        if name not in row or not expectation.accepts(row[name])
    ]
    assert not faults, "\n".join(faults)
