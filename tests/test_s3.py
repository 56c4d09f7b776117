"""Events, spines and outputs on s3://, against a MinIO server that lives only on this machine's loopback."""

import contextlib
import gzip
import http.client
import itertools
import os
import socket
import subprocess
import sys
import time

import polars as pl
import pyarrow.fs
import pyarrow.parquet as pq
import pytest

from project import EARLY, EVENTS, LATE, SPINE, TOTAL, TOTALS

HOST, USER, PASSWORD, REGION = "127.0.0.1", "test-user", "test-password", "us-east-1"
BUCKET_NUMBERS = itertools.count()


def free_ports(count):
    with contextlib.ExitStack() as stack:
        return [stack.enter_context(socket.create_server((HOST, 0))).getsockname()[1] for _ in range(count)]


def is_ready(port):
    with contextlib.suppress(OSError), contextlib.closing(http.client.HTTPConnection(HOST, port, timeout=5)) as client:
        client.request("GET", "/minio/health/cluster")
        return client.getresponse().status == 200
    return False


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    """A client of the server. Meanwhile the environment sends every AWS client there, and nowhere else."""
    folder = tmp_path_factory.mktemp("minio")
    port, console_port = free_ports(2)
    endpoint = f"http://{HOST}:{port}"
    command = ["minio", "server", folder / "data", "--address", f"{HOST}:{port}"]
    command += ["--console-address", f"{HOST}:{console_port}", "--certs-dir", folder / "certs"]
    server_environment = {
        "PATH": os.environ["PATH"],
        "HOME": str(folder),
        "MINIO_ROOT_USER": USER,
        "MINIO_ROOT_PASSWORD": PASSWORD,
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
    }
    client_environment = {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": USER,
        "AWS_SECRET_ACCESS_KEY": PASSWORD,
        "AWS_REGION": REGION,
        "AWS_DEFAULT_REGION": REGION,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    }
    log = folder / "log"
    with (
        log.open("w") as output,
        subprocess.Popen(command, env=server_environment, stdout=output, stderr=output) as server,
        pytest.MonkeyPatch.context() as patch,
    ):
        try:
            for name in [name for name in os.environ if name.startswith("AWS_") or name.lower().endswith("_proxy")]:
                patch.delenv(name)
            for name, value in client_environment.items():
                patch.setenv(name, value)
            deadline = time.monotonic() + 60
            while not is_ready(port):
                assert server.poll() is None, log.read_text()
                assert time.monotonic() < deadline, log.read_text()
                time.sleep(0.05)
            yield pyarrow.fs.S3FileSystem(
                endpoint_override=endpoint,
                access_key=USER,
                secret_key=PASSWORD,
                region=REGION,
                allow_bucket_creation=True,
            )
        finally:
            server.kill()


class Bucket:
    def __init__(self, s3):
        self.s3 = s3
        self.name = f"bucket-{next(BUCKET_NUMBERS)}"
        s3.create_dir(self.name)

    def url(self, key):
        return f"s3://{self.name}/{key}"

    def put(self, key, content):
        with self.s3.open_output_stream(f"{self.name}/{key}", compression=None) as file:
            file.write(content.encode() if isinstance(content, str) else content)
        return self.url(key)

    def get(self, key):
        with self.s3.open_input_stream(f"{self.name}/{key}") as file:
            return file.read()

    def keys(self):
        found = self.s3.get_file_info(pyarrow.fs.FileSelector(self.name, recursive=True))
        return sorted(info.path.partition("/")[2] for info in found if info.is_file)


@pytest.fixture
def bucket(s3):
    return Bucket(s3)


def test_events_by_glob(project, bucket):
    header, *rows = EVENTS.splitlines(keepends=True)
    for number, row in enumerate(rows):
        bucket.put(f"my events/{number} #é+.csv.gz", gzip.compress((header + row).encode()))
    bucket.put("my events/notes.txt", "not events")
    project.define(bucket.url("my events/*.csv.gz"))
    assert project.totals() == TOTALS


@pytest.mark.parametrize("path", ["events", "events/", "events/user=*/*.parquet", "**/*.parquet"])
def test_events_in_hive_folders(project, bucket, path):
    events = pl.read_csv(EVENTS.encode(), try_parse_dates=True).to_arrow()
    pq.write_to_dataset(events, f"{bucket.name}/events", partition_cols=["user"], filesystem=bucket.s3)
    bucket.put("events/_SUCCESS", "")
    project.define(bucket.url(path))
    assert project.totals() == TOTALS


@pytest.mark.parametrize(
    ("key", "read"), [("a/out.parquet", pl.read_parquet), ("out.csv.gz", pl.read_csv), ("out.jsonl", pl.read_ndjson)]
)
def test_spine_and_output(project, bucket, key, read):
    project.backfill(spine=bucket.put("spine.csv", SPINE), out=bucket.url(key))
    assert read(bucket.get(key))[TOTAL].to_list() == TOTALS
    assert bucket.keys() == [key, "spine.csv"]


def test_output_of_several_parts(project, bucket):
    project.write("spine.csv", "user,ts\n" + f"1,{LATE}\n" * 400_000)
    project.backfill(out=bucket.url("out.jsonl"))
    assert pl.read_ndjson(bucket.get("out.jsonl"))[TOTAL].to_list() == [1001.5] * 400_000


@pytest.mark.parametrize("key", ["new.parquet", "new.jsonl", "new.csv.gz", "old.jsonl"])
def test_failure_while_writing_leaves_the_bucket_as_it_was(project, bucket, key):
    """A derived feature fails on the last row, when the rows before it are already on their way."""
    bucket.put("old.jsonl", "yesterday's training set")
    project.write("spine.csv", "user,ts,code\n" + f"1,{LATE},x1\n" * 400_000 + f"1,{LATE},xyz\n")
    project.define(rest="services: {s: {views: [v], request: {code: varchar}, derived: {n: 'code[2:]::int'}}}")
    project.refuses("yz", out=bucket.url(key))
    assert bucket.keys() == ["old.jsonl"]
    assert bucket.get("old.jsonl") == b"yesterday's training set"


def test_bad_row_names_the_object(project, bucket):
    project.define(bucket.put("events.csv", f"{EVENTS}1,{EARLY},12x\n"))
    project.refuses(bucket.url("events.csv"), "line 5", "amount", "12x", out=bucket.url("out.csv"))
    assert bucket.keys() == ["events.csv"]


def test_output_may_not_replace_an_input(project, bucket):
    spine = bucket.put("spine.csv", SPINE)
    project.refuses(spine, status=2, spine=spine, out=spine)
    assert bucket.get("spine.csv") == SPINE.encode()


def test_what_is_missing_is_named(project, bucket):
    for url in (bucket.url("spine.csv"), bucket.url("*.csv"), "s3://no-such-bucket/spine.csv"):
        project.refuses(url, spine=url)
    project.refuses("s3://no-such-bucket/out.csv", out="s3://no-such-bucket/out.csv")


def test_wrong_password_is_not_mistaken_for_a_missing_file(project, bucket):
    project.define(bucket.put("events.csv", EVENTS))
    project.env = {"AWS_SECRET_ACCESS_KEY": "mistyped-password"}
    message = project.refuses(bucket.url("events.csv"), "DENIED")
    assert "mistyped-password" not in message


def test_from_python(project, bucket):
    """In a process of its own, as the S3 client must also shut down cleanly."""
    definitions = project.define(bucket.put("events.csv", EVENTS))
    script = "import sys, tilesaw; tilesaw.Features.load(sys.argv[1]).backfill_to(*sys.argv[2:])"
    command = [sys.executable, "-c", script, definitions, bucket.url("out.csv"), bucket.put("spine.csv", SPINE)]
    run = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    assert (run.returncode, run.stderr) == (0, "")
    assert pl.read_csv(bucket.get("out.csv"))[TOTAL].to_list() == TOTALS
