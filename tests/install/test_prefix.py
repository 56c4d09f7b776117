"""`cmake --install`, and programs that the system's own CMake and compiler build against it."""

import re
from pathlib import Path

import pytest
from installed import PAGE, PROCESSOR_MESSAGE, ROOT, TOO_OLD_PROCESSOR, attempt, run, run_documented

from project import SUM


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """It has been moved since it was installed."""
    folder = tmp_path_factory.mktemp("prefix")
    run_documented("--install", cwd=ROOT, PREFIX=str(folder / "first"))
    return (folder / "first").rename(folder / "moved")


def test_the_example(prefix, tmp_path):
    printed = run_documented("share/tilesaw/example", cwd=tmp_path, PREFIX=str(prefix))

    folder = tmp_path / "example"
    assert printed.endswith(re.search(r"```text\n(.*?)```", PAGE, re.DOTALL)[1])
    assert [line.split(",")[-2:] for line in (folder / "train.csv").read_text().split()[1:]] == [
        ["22.5", "2"],
        ["7.5", "1"],
    ]
    run(prefix / "bin/tilesaw", "backfill", "features.yaml", "--spine", "labels.csv", "--out", "same.csv", cwd=folder)
    assert (folder / "same.csv").read_text() == (folder / "train.csv").read_text()
    assert str(ROOT) not in run("ldd", folder / "build/example", prefix / "bin/tilesaw")

    refused = attempt(*TOO_OLD_PROCESSOR, folder / "build/example", LD_DEBUG="files")
    assert refused.returncode == 1
    assert PROCESSOR_MESSAGE in refused.stderr
    assert "libtilesaw_arrow" in refused.stderr
    assert "calling init" not in refused.stderr


def test_values_and_failures(prefix, project):
    derived = (
        "{big: v__total_lifetime > 9, word: \"'a' || 'b'\", small: '7::int', half: '0.5::float', none: 'NULL::int'}"
    )
    project.define(
        aggregations=[SUM, "{input_column: amount, operation: top_k, k: 2, name: top}"],
        rest=f"services: {{s: {{views: [v], derived: {derived}}}}}",
    )
    source = Path(__file__).with_name("library_checks.cpp")
    flags = ["-std=c++17", "-Wall", "-Wextra", "-Werror", "-fno-exceptions", f"-I{prefix}/include"]
    run("c++", *flags, source, f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-ltilesaw", cwd=project.folder)

    lines = dict(line.split(": ", 1) for line in run("./a.out", cwd=project.folder).splitlines())

    for step, start, word in [
        ("no definitions", "1", "nothing.yaml"),
        ("no spine", "2", "nothing.csv"),
        ("before compaction", "4", "unavailable"),
        ("wrong cutoff", "1", "soon"),
        ("wrong event", "2", "never"),
        ("no key", "2", "user"),
        ("no object", "2", "object"),
        ("no JSON", "2", "JSON"),
    ]:
        outcome = lines.pop(step)
        assert outcome.startswith(start), outcome
        assert word in outcome
    assert lines == dict.fromkeys(["load", "open", "compact", "ingest", "get"], "0 ") | {
        "accepted": "1",
        "v__total_lifetime": "double 1005.5",
        "v__top_lifetime": "json [1000.0,4.0]",
        "big": "bool 1",
        "word": "text ab",
        "small": "int 7",
        "half": "double 0.5",
        "none": "null",
    }
