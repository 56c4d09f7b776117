"""The manual's examples run."""

import csv
import json
import re
import subprocess

import pyarrow as pa
import pytest

from scripts.servers import Valkey
from scripts.servers.certificates import Certificates
from scripts.servers.process import free_port, wait_for
from server import Server
from shell import ROOT, blocks, run_page
from tilesaw import Client, Features


def test_readme_goes_from_csv_to_a_training_set(tmp_path, tilesaw_cli):
    (tmp_path / "features.yaml").write_text(blocks("README.md", "yaml")[0])
    (tmp_path / "payments.csv").write_text("user_id,ts,amount\n1,2024-07-01 09:00,10\n1,2024-07-03 09:00,35\n")
    (tmp_path / "labels.csv").write_text("user_id,ts,is_fraud\n1,2024-07-03 09:30,0\n")
    command = next(line for block in blocks("README.md", "sh") for line in block.splitlines() if " backfill " in line)

    run = tilesaw_cli(*command.split()[1:], cwd=tmp_path)

    assert run.returncode == 0, run.stderr
    (row,) = csv.DictReader((tmp_path / "train.csv").read_text().splitlines())
    assert (row["is_fraud"], row["spend__amount_average_7d"], row["spend__count_1h"]) == ("0", "22.5", "1")


def test_readme_goes_on_to_serve(project):
    project.write("features.yaml", blocks("README.md", "yaml")[0])
    project.write("payments.csv", "user_id,ts,amount\n1,2024-07-01 09:00,10\n")
    run, *requests = next(block for block in blocks("README.md", "sh") if "curl" in block).splitlines()
    assert run == "build/bin/tilesaw run features.yaml --log &"
    with Server(project, "--log", command="run") as server:
        for request in requests:
            answer = subprocess.check_output(
                request.replace(":8470", f":{server.port}") + " -s --noproxy '*'", shell=True
            )
    assert json.loads(answer)["features"]["spend__amount_average_lifetime"] == [15.0, None]
    check = next(block for block in blocks("README.md", "sh") if " check " in block)
    assert "Passed: all 8 served values" in project.run(*check.split()[1:]).stdout


def test_readme_goes_on_to_stream(project):
    kafka_port, valkey_port = free_port(), free_port()
    stream = re.search("`(stream: kafka://.*?)`", (ROOT / "README.md").read_text())[1]
    block = next(block for block in blocks("README.md", "sh") if "scripts.servers" in block)
    stream = stream.replace(":9092", f":{kafka_port}")
    block = block.replace(":9092", f":{kafka_port}").replace(":6379", f":{valkey_port}")
    start, run, send = (line.removesuffix(" &") for line in block.splitlines())
    project.write("features.yaml", blocks("README.md", "yaml")[0].replace("timestamp: ts", f"timestamp: ts, {stream}"))
    project.write("payments.csv", "user_id,ts,amount\n1,2024-07-01 09:00,10\n")
    ports = ["--kafka-port", str(kafka_port), "--valkey-port", str(valkey_port)]
    with subprocess.Popen([*start.split(), *ports], cwd=ROOT, stdout=subprocess.PIPE, text=True) as servers:
        try:
            assert servers.stdout.readline().startswith("ready")
            assert run.startswith("build/bin/tilesaw run features.yaml --store ")
            project.store = run.split()[-1]
            with Server(project, command="run") as server:
                subprocess.run(send, shell=True, cwd=ROOT, check=True)
                client = Client(f"http://127.0.0.1:{server.port}")
                wait_for("the event", lambda: client.get(user_id=1)["spend__count_1h"])
                assert client.get(user_id=1)["spend__amount_average_lifetime"] == 15.0
        finally:
            servers.terminate()


def test_python_examples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scope = {}
    for block in blocks("docs/python.md", "python"):
        exec(block, scope)
    assert list(scope["train"].columns) == ["user_id", "ts", "spend__amount_average_7d"]


def test_definitions_example_has_the_names_that_the_page_gives(tmp_path):
    (tmp_path / "features.yaml").write_text(blocks("docs/definitions.md", "yaml")[0])
    row = {"ts": "2024-07-01T09:00", "payment_id": 1, "user_id": 1, "amount": 5, "status": "ok", "merchant": "m"}
    features = Features.load(tmp_path / "features.yaml", data={"payments": pa.Table.from_pylist([row])})
    names = {feature.name for feature in features.validate()}
    assert names > {"spend__dollars_average_7d", "spend__count_1d_x7", "spend__recent_30d", "payee__count_1m"}


# The pages that have tests of their own.
ELSEWHERE = {"explain", "install", "sql"}
PAGES = sorted(page.stem for page in (ROOT / "docs").glob("*.md") if blocks(page, "sh") and page.stem not in ELSEWHERE)
PAYMENTS = (
    "user_id,tenant,ts,amount\n42,acme,2024-07-01 09:00,10\n43,acme,2024-07-03 09:00,35\n1,b,2024-07-03 09:00,1\n"
)


@pytest.fixture
def reader(project):
    """The README's definitions, and the files that the pages speak of."""
    by_tenant = "  both: {source: payments, keys: [tenant, user_id], aggregations: [{operation: count}]}\n"
    project.write("features.yaml", blocks("README.md", "yaml")[0] + by_tenant)
    project.write("payments.csv", PAYMENTS)
    project.write("today.csv", "user_id,tenant,ts,amount\n42,acme,2024-07-04 09:00,20\n")
    project.write("requests.csv", "user_id\n1\n")
    project.write("spine.parquet", pa.table({"user_id": [42], "tenant": ["acme"], "ts": ["2024-07-04"]}))
    return project


@pytest.mark.parametrize("page", [page for page in PAGES if page not in ("redis", "dynamodb")])
def test_the_commands_of(page, reader):
    if page not in ("erasing", "reuse"):
        reader.write("features.yaml", blocks("README.md", "yaml")[0])
    if page == "definitions":
        (reader.folder / "features.yaml").unlink()
    if page == "erasing":
        reader.open().compact()
    outputs = "".join(run_page(f"docs/{page}.md", reader.folder).values())
    expected = {
        "online": '"spend__amount_average_lifetime":15',
        "reuse": "reuse",
        "skew": "Passed: all 8 served values",
    }
    assert expected.get(page, "") in outputs
    assert reader.run("validate", "features.yaml").returncode == 0


def test_the_command_for_redis(reader):
    certificates = Certificates(reader.folder / "tls")
    with Valkey(tls=certificates) as server:
        server.call("ACL", "SETUSER", "app", "on", ">secret", "~*", "+@all")
        env = {"REDIS_PASSWORD": "secret", "SSL_CERT_FILE": str(certificates.authority)}
        run_page("docs/redis.md", reader.folder, {"cache.internal:6380": server.address}, env)
        assert server.call("KEYS", "fraud:*")


def test_the_command_for_dynamodb(reader, on_moto):
    on_moto.client("s3").create_bucket(Bucket="my-bucket")
    run_page("docs/dynamodb.md", reader.folder, {"eu-west-1": on_moto.environment["AWS_REGION"]})
    assert "fraud" in on_moto.client("dynamodb").list_tables()["TableNames"]


def test_the_python_for_erasing_and_explaining(reader):
    store = reader.open()
    store.compact()
    with Server(reader) as server, Client(server.url) as client:
        (explaining,) = blocks("docs/explain.md", "python")
        assert (
            eval(
                explaining.replace("amount_sum_7d", "amount_average_lifetime").replace("2024-07-29", "2024-07-04"),
                {"client": client},
            )[0]["value"]
            == 10
        )
    exec(blocks("docs/erasing.md", "python")[0], {"store": store})
    assert store.get(user_id=42, tenant="acme")["both__count_lifetime"] == 0


def test_the_python_for_spark(reader, spark, valkey, monkeypatch):
    monkeypatch.chdir(reader.folder)
    spark.read.csv(str(reader.folder / "payments.csv"), header=True, inferSchema=True).createOrReplaceTempView(
        "payments"
    )
    spark.read.parquet(str(reader.folder / "spine.parquet")).createOrReplaceTempView("labels")
    store = f"{valkey.url}?prefix=manual"
    (code,) = blocks("docs/spark.md", "python")
    scope = {"Features": Features, "spark": spark}
    exec(code.replace("s3a://models", str(reader.folder)).replace("redis://cache:6379", store), scope)
    assert spark.read.parquet(str(reader.folder / "train")).first()["both__count_lifetime"] == 1
    assert scope["features"].open(store).get(user_id=43, tenant="acme")["both__count_lifetime"] == 1
