"""Online features from Python: a Store in this process, and a Client of a server."""

import json
import math
import pickle
import re
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import payments
import tilesaw
from payments import AT, ROWS, exactly
from project import EARLY, EVENTS, LATE, TOTAL, TOTALS, Project
from server import KEYS, READ_KEY, WRITE_KEY, Server, compact, event
from test_python import FRAMES, python, values
from tilesaw import (
    Aggregation,
    Client,
    DataError,
    DefinitionError,
    Features,
    Ingested,
    Source,
    UnavailableError,
    View,
)

EARLY_TIME, LATE_TIME = datetime.fromisoformat(EARLY), datetime.fromisoformat(LATE)
COLUMNS = {"user": "bigint", "ts": "timestamptz", "amount": "double"}


def load(project):
    return Features.load(project.folder / "features.yaml")


def summed(**source):
    total = Aggregation(input_column="amount", operation="sum", name="total")
    return Features([View("v", Source("events", timestamp="ts", **source), ["user"], [total])])


@contextmanager
def opened(kind, project):
    with ExitStack() as stack:
        online = load(project).open() if kind == "store" else Client(stack.enter_context(Server(project)).url)
        yield stack.enter_context(online)


@pytest.fixture(scope="module", params=["store", "client"])
def kind(request):
    return request.param


@pytest.fixture(scope="module")
def online(kind, tmp_path_factory, tilesaw_cli):
    """Users 1 to 3 keep their TOTALS. A test that ingests takes a `user` of its own."""
    project = Project(tmp_path_factory.mktemp(kind), tilesaw_cli)
    compact(project)
    with opened(kind, project) as online:
        yield online


@pytest.fixture
def user():
    return time.monotonic_ns()


class TestEqualsTheBackfill:
    @pytest.fixture(scope="class", params=[lambda table: table, pa.Table.to_pylist], ids=["frame", "dicts"])
    @classmethod
    def fraud(cls, request, kind, tmp_path_factory, tilesaw_cli):
        project = Project(tmp_path_factory.mktemp(kind), tilesaw_cli)
        payments.set_up(project)
        with opened(kind, project) as online:
            assert online.ingest("payments", request.param(payments.FRESH)).accepted == len(payments.FRESH)
            yield online, lambda spine: load(project).backfill(spine, service="fraud")

    def test_frames(self, fraud):
        online, backfill = fraud
        arrow, polars = payments.SPINE, pl.from_arrow(payments.SPINE)
        pandas = arrow.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)
        assert exactly(online.get(arrow, service="fraud", at=AT)) == exactly(backfill(arrow))
        assert online.get(polars, service="fraud", at=AT).equals(backfill(polars))
        result, expected = online.get(pandas, service="fraud", at=AT), backfill(pandas)
        assert result.dtypes.equals(expected.dtypes)
        assert repr(result.to_dict()) == repr(expected.to_dict())

    def test_dicts(self, fraud):
        online, backfill = fraud
        expected = backfill(payments.SPINE).drop_columns(payments.SPINE.column_names)
        lists = online.get(ROWS.to_pydict(), service="fraud", at=AT)
        assert repr(lists) == repr(expected.to_pydict(maps_as_pydicts="strict"))
        rows = [online.get(row, service="fraud", at=AT) for row in ROWS.to_pylist()]
        assert repr(rows) == repr(expected.to_pylist(maps_as_pydicts="strict"))

    def test_no_keys(self, fraud):
        online, _ = fraud
        name, count = "everyone__count_lifetime", len(payments.EVENTS)
        assert online.get(service="overall", at=AT) == {name: count}
        assert online.get(pl.DataFrame({"label": [0, 1]}), service="overall", at=AT)[name].to_list() == [count] * 2


class TestGet:
    def test_single_values_give_values(self, online):
        assert online.get(user=2) == online.get({"user": np.int32(2)}) == online.get(user="2") == {TOTAL: 20}
        assert online.get(user=None) == {TOTAL: None}

    @pytest.mark.parametrize("convert", [list, tuple, np.array, pd.Series, pl.Series, pa.array])
    def test_any_list_gives_lists(self, online, convert):
        assert online.get(user=convert([1, 2, 3])) == {TOTAL: TOTALS}
        assert online.get({"user": 2}, unused=convert([0, 0])) == {TOTAL: [20, 20]}
        assert online.get(user=convert([2])) == {TOTAL: [20]}
        assert online.get(user=convert([])) == {TOTAL: []}

    @pytest.mark.parametrize("convert", FRAMES.values(), ids=FRAMES)
    def test_frame_gives_its_own_kind(self, online, convert):
        rows = convert(pa.table({"label": ["x", None, "z"], "user": [1, 2, 3]}))
        result = online.get(rows)
        assert type(result) is type(rows)
        assert (values(result, "label"), values(result)) == (["x", None, "z"], TOTALS)

    def test_pandas_keeps_its_index_and_columns_that_arrow_cannot_hold(self, online):
        rows = pd.DataFrame({"anything": [object(), 1, "x"]}, pd.Index([1, 2, 3], name="user"))
        result = online.get(rows)
        pd.testing.assert_frame_equal(result.drop(columns=TOTAL), rows)
        assert values(result) == TOTALS

    def test_times(self, online, user):
        online.ingest("events", [event(user)])
        tokyo = LATE_TIME.astimezone(timezone(timedelta(hours=9)))
        for at in (LATE_TIME, LATE_TIME.replace(tzinfo=None), tokyo, pd.Timestamp(tokyo)):
            assert online.get(user=user, at=at) == online.get(user=user, at=at.isoformat()) == {TOTAL: None}
            assert online.get(user=user, at=at + timedelta(microseconds=1)) == {TOTAL: 1}

    def test_leading_edge(self, kind, project):
        project.define(aggregations=["{operation: count, windows: [1h]}"])
        compact(project)
        with opened(kind, project) as online:
            assert online.get(user=1) == {"v__count_1h": 0}
            assert online.get(user=1, leading_edge="latest_event_time") == {"v__count_1h": 2}

    def test_unavailable(self, online):
        assert online.get(user=[1, 2], at="2020-01-01", on_unavailable="null") == {TOTAL: [None, None]}
        with pytest.raises(tilesaw.Error, match=f"{TOTAL}.*too far back") as raised:
            online.get(pl.DataFrame({"user": [1, 2]}), at="2020-01-01")
        error = pickle.loads(pickle.dumps(raised.value))
        assert isinstance(error, UnavailableError)
        assert [(entry.row, entry.feature) for entry in error.unavailable] == [(0, TOTAL), (1, TOTAL)]
        assert "too far back" in error.unavailable[1].reason
        assert error.features.to_dict(as_series=False) == {"user": [1, 2], TOTAL: [None, None]}


class TestIngest:
    @pytest.mark.parametrize("convert", FRAMES.values(), ids=FRAMES)
    def test_frames(self, online, user, convert):
        events = [event(user, 2.0, LATE_TIME, colour="red"), event(user, 5.0, datetime(2020, 1, 1, tzinfo=UTC))]
        assert online.ingest("events", convert(pa.Table.from_pylist(events))) == Ingested(1, 0, 1, False, ["colour"])
        assert online.get(user=user) == {TOTAL: 2}

    def test_dicts_with_values_that_json_lacks(self, online, user):
        events = [
            event(np.int64(user), np.float32(0.5), pd.Timestamp(LATE)),
            event(user, 1, np.datetime64("2024-02-01T00:00:00", "ns")),
            event(user, math.nan, LATE_TIME),
            event(user, pd.NA, LATE_TIME.replace(tzinfo=None)),
            event(-user, -math.inf),
        ]
        assert online.ingest("events", events).accepted == 5
        assert online.get(user=[user, -user]) == {TOTAL: [1.5, -math.inf]}

    def test_nothing(self, online):
        assert online.ingest("events", []) == Ingested(0, 0, 0, False, [])

    def test_only_an_idempotency_key_makes_a_repeat_count_once(self, online, user):
        keys = [None, None, "été", "été"]
        replayed = [online.ingest("events", [event(user)], idempotency_key=key).replayed for key in keys]
        assert replayed == [False, False, False, True]
        with pytest.raises(DataError, match="key"):
            online.ingest("events", [event(user, 2)], idempotency_key="été")
        assert online.get(user=user) == {TOTAL: 3}

    def test_threads_each_see_their_own_events(self, online, user):
        def count_up(own):
            for total in range(1, 21):
                online.ingest("events", [event(own)])
                assert online.get(user=own) == {TOTAL: total}

        with ThreadPoolExecutor(6) as threads:
            list(threads.map(count_up, range(user, user + 6)))


class TestErrors:
    @pytest.mark.parametrize(
        ("action", "error", "pattern"),
        [
            (lambda online: online.get(user=1, service="defualt"), DefinitionError, "defualt"),
            (lambda online: online.get(user=1, service="a/b ?"), DefinitionError, re.escape("a/b ?")),
            (lambda online: online.get(usr=1), tilesaw.Error, "user"),
            (lambda online: online.get(user="ann"), DataError, "user"),
            (lambda online: online.get(user=[1, "2"]), DataError, "user"),
            (lambda online: online.get(user=[1], other=[1, 2]), DataError, "user.*other"),
            (lambda online: online.get(pd.DataFrame({"user": [1, object()], "b": 1})), tilesaw.Error, "user"),
            (lambda online: online.get(pd.DataFrame({"user": [1], TOTAL: 0})), DefinitionError, TOTAL),
            (lambda online: online.get(pd.DataFrame({"user": [1]}), amount=2), TypeError, "amount"),
            (lambda online: online.get([{"user": 1}]), TypeError, "list"),
            (lambda online: online.get(user=1, at="soon"), tilesaw.Error, "soon"),
            (lambda online: online.get(user=1, leading_edge="newest"), tilesaw.Error, "newest"),
            (lambda online: online.get(user=1, on_unavailable="zero"), DefinitionError, "zero"),
            (lambda online: online.ingest("evnets", [event()]), DefinitionError, "evnets"),
            (lambda online: online.ingest("events", [event(), event(amount="lots")]), DataError, "amount"),
            (lambda online: online.ingest("events", pl.DataFrame([event(amount="lots")])), DataError, "amount"),
            (lambda online: online.ingest("events", [event(amount=object())]), DataError, "object"),
            (lambda online: online.ingest("events", [event(ts="2199-01-01")]), DataError, "max_future"),
        ],
    )
    def test_error_names_the_cause(self, online, action, error, pattern):
        with pytest.raises(error, match=pattern):
            action(online)
        assert online.get(user=[1, 2, 3]) == {TOTAL: TOTALS}

    def test_closed(self, kind, project):
        with opened(kind, project) as online:
            online.close()
            with pytest.raises(tilesaw.Error, match="closed"):
                online.get(user=1)


class TestStore:
    def test_example_in_the_manual(self, tmp_path, monkeypatch):
        monkeypatch.chdir(tmp_path)
        page = (Path(__file__).parent.parent / "docs/python.md").read_text()
        exec("".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), {})

    def test_compact_returns_the_cutoffs(self, project):
        with load(project).open() as store:
            assert store.compact() == {"events": EARLY_TIME + timedelta(microseconds=1)}
            options = {"threads": 1, "memory_limit": "1GB", "spill_dir": project.folder}
            assert store.compact(cutoff=LATE_TIME, horizon=timedelta(hours=2), **options) == {"events": LATE_TIME}
            assert store.get(user=2, at=LATE_TIME + timedelta(hours=1)) == {TOTAL: 20}
            with pytest.raises(UnavailableError, match="overdue"):
                store.get(user=2, at=LATE_TIME + timedelta(hours=3))
            with pytest.raises(TypeError, match="thread"):
                store.compact(thread=1)
        assert summed(columns=COLUMNS).open(project.folder / "empty").compact() == {"events": None}

    def test_history_that_has_shrunk_needs_force(self, project):
        with load(project).open() as store:
            store.compact()
            store.ingest("events", [event(3)])
            with pytest.raises(tilesaw.Error, match="force"):
                store.compact("2024-02-02")
            assert store.get(user=3) == {TOTAL: 1}
            store.compact("2024-02-02", force=True)
            assert store.get(user=3, at="2024-02-02") == {TOTAL: None}

    def test_default_folder_is_the_programs(self, project):
        with load(project).open() as store:
            store.compact()
            store.ingest("events", [event(2)])
            assert json.loads(project.run("get", "features.yaml", "user=2").stdout) == {TOTAL: 21}
            project.write("events.csv", EVENTS.replace(",20\n", ",25\n"))
            compact(project)
            assert store.get(user=2) == {TOTAL: 26}

    def test_opened_twice_and_again_from_another_folder(self, project, monkeypatch):
        monkeypatch.chdir(project.folder)
        with load(project).open("store") as first, load(project).open(project.folder / "store") as second:
            monkeypatch.chdir(project.write("elsewhere/file", "").parent)
            first.compact()
            second.ingest("events", [event(2)])
            second.close()
            assert first.get(user=2) == {TOTAL: 21}
        assert load(project).open("../store").get(user=2) == {TOTAL: 21}

    @pytest.mark.parametrize("convert", FRAMES.values(), ids=FRAMES)
    def test_history_in_a_frame_with_an_unused_column(self, tmp_path, convert):
        def frame(ts):
            return convert(pa.Table.from_pylist([event(ts=ts, colour="red")]))

        with summed(data=frame(EARLY_TIME)).open(tmp_path) as store:
            store.compact()
            store.ingest("events", frame(LATE_TIME))
            store.ingest("events", [event(colour="blue")])
            assert store.get(user=1) == {TOTAL: 3}

    def test_backfill_of_a_log(self, tmp_path, monkeypatch):
        monkeypatch.chdir(tmp_path)
        features, spine = summed(columns=COLUMNS), pa.table({"user": [1], "ts": [LATE_TIME]})
        with pytest.raises(DefinitionError, match="store"):
            features.backfill(spine)
        assert list(tmp_path.iterdir()) == []
        with features.open() as default, features.open("other") as other:
            default.ingest("events", [event(1, 2, EARLY)])
            other.ingest("events", [event(1, 3, EARLY)])
            assert values(features.backfill(spine)) == [2]
            assert values(features.backfill(spine, store=tmp_path / "other")) == [3]
        features.backfill_to("out.jsonl", spine, store="other")
        assert json.loads(Path("out.jsonl").read_text())[TOTAL] == 3
        with pytest.raises(tilesaw.Error, match="missing"):
            features.backfill(spine, store="missing")

    def test_settings_of_a_source(self, tmp_path):
        durations = {"horizon": "3d", "settle": timedelta(0), "lookback": "1m", "max_lag": timedelta(hours=1)}
        features = summed(columns=COLUMNS, max_shrink="10%", max_future=timedelta(days=2), **durations)
        with features.open(tmp_path) as store:
            store.ingest("events", [event()])
            with pytest.raises(UnavailableError, match="max_lag"):
                store.get(user=1)
            assert store.ingest("events", [event(ts=datetime.now(UTC) + timedelta(days=1))]).accepted == 1

    def test_process_ends_cleanly_with_a_store_open(self, project):
        script = f"""
import sys, tilesaw
store = tilesaw.Features.load(sys.argv[1]).open()
store.compact()
store.ingest("events", [{event(2)}])
print(store.get(user=2)["{TOTAL}"])
"""
        assert python(script, project.folder / "features.yaml") == "21.0"


class TestClient:
    def test_a_slice_of_a_large_frame_is_sent_alone(self, project):
        """The whole frame's text is past the limit on a request."""
        compact(project)
        notes = pl.select(note=pl.int_range(1_000_000).cast(pl.String).str.zfill(80))
        rows = notes.with_columns(user=1, nested=pl.struct(listed=pl.concat_list("note"))).head(2)
        with opened("client", project) as client:
            assert client.get(rows)[TOTAL].to_list() == [1001.5] * 2

    @pytest.fixture
    def server(self, project):
        compact(project)
        with Server(project) as server:
            yield server

    def test_keys(self, project):
        compact(project)
        with Server(project, env=KEYS) as server:
            with Client(server.url + "/", key=READ_KEY, write_key=WRITE_KEY) as client:
                client.ingest("events", [event(2)])
                assert client.get(user=2) == {TOTAL: 21}
            with Client(server.url) as stranger, pytest.raises(tilesaw.Error, match="401"):
                stranger.get(user=2)
            with Client(server.url, key=READ_KEY) as reader, pytest.raises(tilesaw.Error, match="403"):
                reader.ingest("events", [event(2)] * 200_000)

    def test_keeps_one_connection_and_ignores_proxies(self, server, monkeypatch):
        connections, connect = [], socket.create_connection
        monkeypatch.setattr(socket, "create_connection", lambda to, *rest: connections.append(to) or connect(to, *rest))
        with socket.create_server(("127.0.0.1", 0)) as proxy, Client(server.url, timeout=5) as client:
            monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{proxy.getsockname()[1]}")
            monkeypatch.setenv("no_proxy", "")
            client.ingest("events", [event(2)])
            assert client.get(user=2) == client.get(user=2) == {TOTAL: 21}
        assert connections == [("127.0.0.1", server.port)]

    def test_reconnects_after_a_restart(self, project, server):
        with Client(server.url) as client:
            client.get(user=2)
            server.stop()
            with Server(project, listen=f"127.0.0.1:{server.port}"):
                assert client.ingest("events", [event(2)]).accepted == 1
                assert client.get(user=2) == {TOTAL: 21}

    def test_events_whose_answer_is_lost_are_sent_again_and_count_once(self, server, monkeypatch):
        def lose_answer(connection):
            monkeypatch.undo()
            connection.getresponse().read()
            raise ConnectionResetError

        with Client(server.url) as client:
            client.get(user=2)
            monkeypatch.setattr("http.client.HTTPConnection.getresponse", lose_answer)
            assert client.ingest("events", [event(2)]) == Ingested(1, 0, 0, False, [])
            assert client.get(user=2) == {TOTAL: 21}

    def test_forked_workers_have_connections_of_their_own(self, server):
        script = f"""
import multiprocessing, sys, warnings, tilesaw
warnings.simplefilter("ignore", DeprecationWarning)
client = tilesaw.Client(sys.argv[1], timeout=10)
def total(user):
    return client.get(user=user)["{TOTAL}"]
total(1)
with multiprocessing.get_context("fork").Pool(3) as workers:
    print(workers.map(total, [1, 2, 3] * 50, chunksize=1))
"""
        assert python(script, server.url) == str([1001.5, 20.0, None] * 50)

    def test_server_that_is_silent_or_absent(self):
        with socket.socket() as listener:
            listener.bind(("127.0.0.1", 0))
            client = Client(f"http://127.0.0.1:{listener.getsockname()[1]}", timeout=0.1)
            with pytest.raises(tilesaw.Error, match="refused"):
                client.get(user=1)
            listener.listen()
            with pytest.raises(tilesaw.Error, match="timed out"):
                client.get(user=1)

    @pytest.mark.parametrize("url", ["localhost:8470", "ftp://localhost", "http://"])
    def test_bad_url(self, url):
        with pytest.raises(DefinitionError, match="http://"):
            Client(url)
