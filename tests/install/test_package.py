"""The wheel and `pip install git+file://`, each in a new virtual environment outside the checkout."""

import http.server
import os
import random
import re
import shlex
import ssl
import sys
import threading
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from installed import (
    OLDEST_PROCESSOR,
    PROCESSOR_MESSAGE,
    ROOT,
    TOO_OLD_PROCESSOR,
    attempt,
    run,
    run_documented,
)

import server
from project import PROGRAM, TOTAL
from scripts.servers.certificates import Certificates

OTHERS = ["pyarrow", "duckdb", "polars"]
BACKFILL = ["backfill", "features.yaml", "--spine", "spine.csv", "--out"]
# Too much for the short cut for arithmetic, so DuckDB is loaded, and then its time zones.
SQL = """select: {hour: "hour(ts AT TIME ZONE 'Asia/Tokyo')"}
    where: hour = 19 AND regexp_matches(amount::varchar, '^1')"""
GLIBC = re.compile(r"(ld-linux-x86-64|ld|lib(c|m|dl|pthread|rt|resolv|util|nss_\w+))[-.]")


def make_venv(python, folder):
    run(python, "-m", "venv", folder)
    return {"PATH": f"{folder}/bin:{os.environ['USER_PATH']}"}


@pytest.fixture(scope="module")
def from_wheel(tmp_path_factory):
    venv = tmp_path_factory.mktemp("wheel")
    for old in ROOT.glob("dist/*.whl"):
        old.unlink()
    run_documented("make wheel", cwd=ROOT, **make_venv("python3", venv))
    return venv


@pytest.fixture(scope="module")
def from_git(tmp_path_factory):
    """Of the last commit, and for the build's Python, which takes the other ABI than 3.11 does."""
    venv, temporary = tmp_path_factory.mktemp("git"), tmp_path_factory.mktemp("pip")
    # To save time it takes the compiled crates from this checkout, as ccache gives it the C++ objects.
    crates = {
        "CARGO_BUILD_BUILD_DIR": f"{ROOT}/build/release/cargo",
        "CARGO_ENCODED_RUSTFLAGS": f"-Clinker={ROOT}/build/env/bin/x86_64-conda-linux-gnu-g++",
    }
    run_documented("git+file", cwd=ROOT, TMPDIR=str(temporary), **crates, **make_venv(sys.executable, venv))
    assert not list(temporary.glob("*/Makefile")), "pip has deleted its clone, and the tools in it"
    return venv


@pytest.fixture(scope="module", params=["from_wheel", "from_git"])
def venv(request):
    """One has the newest pyarrow. The other has the release that tilesaw includes, with the very same names in it."""
    folder = request.getfixturevalue(request.param)
    same_release = [f"pyarrow=={pa.__version__}"] if request.param == "from_git" else []
    run(folder / "bin/pip", "install", "--no-compile", "pandas", *OTHERS, *same_release)
    return folder


@pytest.fixture
def serve(project, monkeypatch):
    """Starts `run` with this command in place of the build's program."""

    def start(*command):
        script = project.write("start", f'#!/bin/sh\nexec env -i {shlex.join(map(str, command))} "$@"\n')
        script.chmod(0o755)
        monkeypatch.setattr(server, "PROGRAM", script)
        return server.Server(project, command="run")

    return start


def libraries_in(maps):
    return {Path(path) for path in re.findall(r" (/\S+\.so\S*)$", maps, re.MULTILINE)}


def binaries_in(venv):
    libraries = list(venv.glob("lib/*/site-packages/tilesaw*/*.so*"))
    assert libraries
    return [venv / "bin/tilesaw", *libraries]


def totals_in(path):
    header, *rows = (line.split(",") for line in path.read_text().splitlines())
    return [row[header.index(TOTAL)] for row in rows]


def test_the_command_backfills_with_no_environment_and_no_time_zones(venv, project):
    project.write("spine.csv", "user,ts\n1,2024-01-13 04:59\n1,2024-01-13 05:01\n2,2024-01-13 05:01\n")
    project.define(view=SQL, timezone="America/New_York")

    run("env", "-i", "TZDIR=/nonexistent", venv / "bin/tilesaw", *BACKFILL, "out.csv", cwd=project.folder)

    assert totals_in(project.folder / "out.csv") == ["", "1001.5", ""]
    assert (venv / "bin/tilesaw").read_bytes().startswith(b"\x7fELF")


def test_the_server_loads_nothing_from_outside_but_glibc(venv, project, serve):
    project.define(view=SQL)
    with serve(venv / "bin/tilesaw") as running:
        running.ingest([server.event(ts="2024-01-14T10:00:00Z", amount=10)]).json()
        assert running.totals(1, 2, at="2024-01-15") == [1011.5, None]
        loaded = libraries_in(Path(f"/proc/{running.process.pid}/maps").read_text())

    assert "libduckdb.so" in {path.name for path in loaded}
    assert [path for path in loaded if not path.is_relative_to(venv) and not GLIBC.match(path.name)] == []


@pytest.mark.parametrize(
    "order",
    [["tilesaw", *OTHERS], [*OTHERS, "tilesaw"], ["globally", *OTHERS, "tilesaw"], ["globally", "tilesaw"]],
    ids="-".join,
)
def test_beside_other_packages(venv, project, serve, order):
    project.define(view=SQL)
    with serve(venv / "bin/tilesaw") as running:
        script = Path(__file__).with_name("beside_others.py")
        maps = run(venv / "bin/python", "-I", script, *order, cwd=project.folder, SERVER=running.url)

    of_python = Path(run(venv / "bin/python", "-c", "import sys; print(sys.base_prefix)").strip())
    loaded = libraries_in(maps)
    assert [path for path in loaded if path.is_relative_to(ROOT) and not path.is_relative_to(of_python)] == []
    assert {path.parent.name for path in loaded if re.search(r"arrow\.so", path.name)} == {"pyarrow", "tilesaw.libs"}


def test_no_file_names_the_place_where_it_was_built(venv):
    assert [path for path in binaries_in(venv) if b"/build/env/" in path.read_bytes()] == []


def test_licences(venv):
    (folder,) = venv.glob("lib/*/site-packages/tilesaw-*.dist-info/licenses")
    for package in ("libarrow", "libduckdb", "openssl", "librdkafka", "libstdcxx", "nanobind", "arrow-avro"):
        assert f"\n{package} " in (folder / "THIRD-PARTY.txt").read_text()
        assert any(text.stat().st_size > 500 for text in folder.glob(f"{package}-[0-9]*/*"))


def test_the_tag_has_the_newest_glibc_that_is_needed(venv):
    (description,) = venv.glob("lib/*/site-packages/tilesaw-*.dist-info/WHEEL")
    headers = run(ROOT / "build/env/bin/objdump", "--private-headers", *binaries_in(venv))
    newest = max(map(int, re.findall(r" GLIBC_2\.(\d+)", headers)))
    assert f"-manylinux_2_{newest}_x86_64" in description.read_text()


def test_it_runs_on_that_glibc(from_wheel, project):
    project.define(view=SQL)
    glibc = ROOT / "build/env/x86_64-conda-linux-gnu/sysroot/lib64"
    loader = [glibc / "ld-2.28.so", "--inhibit-cache", "--library-path", glibc]

    run(*loader, from_wheel / "bin/tilesaw", *BACKFILL, "out.csv", cwd=project.folder)

    assert totals_in(project.folder / "out.csv") == ["1001.5", "", ""]


def test_s3_trusts_what_openssl_does_and_nothing_else(from_wheel, project):
    certificates = Certificates(project.folder / "certificates")
    project.write("bucket/events.csv", (project.folder / "events.csv").read_text())
    project.define("s3://bucket/events.csv")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificates.certificate, certificates.key)
    files = partial(http.server.SimpleHTTPRequestHandler, directory=project.folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), files) as s3:
        s3.socket = tls.wrap_socket(s3.socket, server_side=True)
        threading.Thread(target=s3.serve_forever, daemon=True).start()
        aws = [f"AWS_ENDPOINT_URL=https://127.0.0.1:{s3.server_port}", "AWS_EC2_METADATA_DISABLED=true"]
        aws += ["AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test", "AWS_REGION=us-east-1", "AWS_MAX_ATTEMPTS=1"]
        command = [from_wheel / "bin/tilesaw", *BACKFILL, "out.csv"]
        refused = attempt("env", "-i", *aws, *command, cwd=project.folder)
        run("env", "-i", *aws, f"SSL_CERT_FILE={certificates.authority}", *command, cwd=project.folder)
        s3.shutdown()

    assert "curlCode: 60" in refused.stderr  # The peer's certificate, and not a missing file of authorities.
    assert totals_in(project.folder / "out.csv") == ["1001.5", "20.0", ""]


def test_the_oldest_processor_gives_the_same_results(from_wheel, project, serve):
    rng = random.Random(1)
    for name, count in (("events.csv", 20_000), ("spine.csv", 2_000)):
        times = (f"2024-01-{rng.randint(1, 13):02}T10:{rng.randrange(60):02}:00Z" for _ in range(count))
        project.write(
            name, "user,ts,amount\n" + "".join(f"{rng.randrange(50)},{t},{rng.random() * 3}\n" for t in times)
        )
    operations = ["sum", "average", "variance", "min", "max", "last", "approx_count_distinct"]
    project.define(
        view=SQL,
        aggregations=[f"{{input_column: amount, operation: {name}, windows: [2d, lifetime]}}" for name in operations],
    )
    emulated = [*OLDEST_PROCESSOR, from_wheel / "bin/tilesaw"]

    results = []
    for program in ([PROGRAM], emulated):
        project.store = f"store-{len(results)}"
        run(*program, *BACKFILL, "out.parquet", "--compression", "zstd", cwd=project.folder)
        with serve(*program) as running:
            running.ingest([server.event(ts="2024-01-14T10:00:00Z")]).json()
            served = running.read({"user": list(range(50))}, at="2024-01-14T12:00:00Z").json()["features"]
        results.append((pq.read_table(project.folder / "out.parquet"), served))

    assert results[0] == results[1]
    assert all(None not in values for values in served.values())
    script = "import tilesaw; tilesaw.Features.load('features.yaml').backfill_to('python.parquet', 'spine.csv')"
    run(*OLDEST_PROCESSOR, from_wheel / "bin/python", "-c", script, cwd=project.folder)
    assert pq.read_table(project.folder / "python.parquet") == results[0][0]


def test_an_older_processor_is_refused(from_wheel):
    for program in (from_wheel / "bin/tilesaw", PROGRAM):
        done = attempt(*TOO_OLD_PROCESSOR, program, "--version")
        assert (done.returncode, done.stderr[: len(PROCESSOR_MESSAGE)]) == (1, PROCESSOR_MESSAGE)

    # The loader lists each library whose code it is about to run.
    done = attempt(*TOO_OLD_PROCESSOR, from_wheel / "bin/python", "-c", "import tilesaw", LD_DEBUG="files")
    assert f"ImportError: {PROCESSOR_MESSAGE}" in done.stderr
    assert re.findall(r"calling init: .*/tilesaw[^/]*/([^/.]+)\.[^/]*$", done.stderr, re.MULTILINE) == ["_cpu"]
