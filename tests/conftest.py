import os
import random
import subprocess
import uuid

import pytest

pytest.register_assert_rewrite("on_spark", "project", "reuse")

import on_spark  # noqa: E402
import random_cases  # noqa: E402
from project import PROGRAM, Project  # noqa: E402
from scripts.servers import Kafka, Moto, SparkCluster, Valkey, ValkeyCluster  # noqa: E402


@pytest.fixture(scope="session")
def tilesaw_cli():
    """Runs the program and returns the finished process. `env` adds to the environment."""

    def run(*arguments, cwd=None, env=None):
        command = [PROGRAM, *map(str, arguments)]
        return subprocess.run(
            command, cwd=cwd, env=os.environ | (env or {}), capture_output=True, text=True, timeout=300, check=False
        )

    return run


@pytest.fixture
def rng(request):
    """Seeded by the test's name and parameters, so a failure repeats when the test is run alone."""
    return random.Random(request.node.name)


@pytest.fixture
def timeline(rng):
    return random_cases.random_timeline(rng)


@pytest.fixture
def project(tmp_path, tilesaw_cli):
    return Project(tmp_path, tilesaw_cli)


# These three are shared by all tests. One that stops a server, or changes its settings, starts its own.
@pytest.fixture(scope="session")
def kafka():
    with Kafka() as server:
        yield server


@pytest.fixture(scope="session")
def valkey():
    with Valkey() as server:
        yield server


@pytest.fixture(scope="session")
def valkey_cluster():
    with ValkeyCluster() as cluster:
        yield cluster


@pytest.fixture(scope="session")
def moto():
    with Moto() as server:
        yield server


@pytest.fixture
def on_moto(moto, monkeypatch):
    """The same, with the environment set so that this process and its children use it."""
    for name, value in moto.environment.items():
        monkeypatch.setenv(name, value)
    return moto


@pytest.fixture(scope="session")
def spark_cluster():
    with SparkCluster() as cluster:
        yield cluster


@pytest.fixture(scope="session")
def spark(spark_cluster, moto):
    environment = {f"spark.executorEnv.{name}": value for name, value in moto.environment.items()}
    with spark_cluster.session(on_spark.SETTINGS | environment) as session:
        yield session


@pytest.fixture(params=["embedded", "valkey", "valkey_cluster"])
def store_named(request, tmp_path):
    """Runs the test on each kind of store. Gives the folder or URL of the test's own store of a name."""
    if request.param == "embedded":
        return lambda name: str(tmp_path / name)
    server, test = request.getfixturevalue(request.param), uuid.uuid4().hex
    return lambda name: f"{server.url}?prefix={test}-{name}"


@pytest.fixture
def on_each_store(project, store_named):
    project.store = store_named("store")


@pytest.fixture(params=["valkey", "valkey_cluster"])
def valkey_or_cluster(request):
    return request.getfixturevalue(request.param)
