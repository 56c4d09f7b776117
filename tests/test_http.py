"""The native HTTP API, and the server's life beside other processes."""

import http.client
import itertools
import json
import random
import resource
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pytest

import payments
from payments import AT, ROWS, exactly
from project import EARLY, EVENTS, LATE, SUM, TOTAL, TOTALS, Project
from server import ARROW, JSON, Answer, Server, compact, event, is_closed, request_head, wait_until
from tilesaw import Features

COUNT = "v__count_lifetime"
LOGGED = {"path": None, "columns": {"user": "bigint", "ts": "timestamptz", "amount": "double"}}


def counts(accepted=0, duplicates=0, deferred=0, replayed=False, ignored_fields=()):
    outcomes = {"accepted": accepted, "duplicates": duplicates, "deferred": deferred}
    return outcomes | {"replayed": replayed, "ignored_fields": list(ignored_fields)}


def from_now(**duration):
    return (datetime.now(UTC) + timedelta(**duration)).isoformat()


def metrics(server):
    """Maps `name{labels}`, with the labels sorted, to its value."""
    answer = server.get("/metrics")
    assert (answer.status, answer.headers.get_content_type()) == (200, "text/plain")
    samples = {}
    for line in answer.body.decode().splitlines():
        if line and not line.startswith("#"):
            series, value = line.rsplit(" ", 1)
            name, _, labels = series.rstrip("}").partition("{")
            samples[f"{name}{{{','.join(sorted(labels.split(',')))}}}"] = float(value)
    return samples


@pytest.fixture
def server(project):
    compact(project)
    with Server(project) as server:
        yield server


@pytest.fixture(scope="module")
def fraud(tmp_path_factory, tilesaw_cli):
    """Serves features of every type. Tests only read from it."""
    project = Project(tmp_path_factory.mktemp("fraud"), tilesaw_cli)
    payments.set_up(project)
    with Server(project) as server:
        assert server.ingest(payments.FRESH, "payments").json() == counts(len(payments.FRESH))
        yield server


@pytest.fixture(scope="module")
def backfilled(fraud):
    definitions = Features.load(fraud.project.folder / "features.yaml")
    return definitions.backfill(payments.SPINE, service="fraud").drop_columns(payments.SPINE.column_names)


@pytest.fixture(scope="module")
def backfilled_json(fraud, backfilled):
    rows = fraud.project.rows("--service", "fraud", spine="spine.parquet")
    return {name: [row[name] for row in rows] for name in backfilled.column_names}


class TestReadsEqualTheBackfill:
    SLICES = (slice(None), *(slice(row, row + 1) for row in range(len(ROWS))), slice(0, 0))

    @pytest.mark.parametrize("rows", SLICES, ids=lambda rows: f"{rows.start}:{rows.stop}")
    def test_in_json(self, fraud, backfilled_json, rows):
        answer = fraud.read(ROWS[rows].to_pydict(), "fraud", at=AT).json()
        assert answer["unavailable"] == []
        assert list(answer["features"]) == list(backfilled_json)
        for name, values in backfilled_json.items():
            assert repr(answer["features"][name]) == repr(values[rows]), name

    @pytest.mark.parametrize("rows", SLICES, ids=lambda rows: f"{rows.start}:{rows.stop}")
    def test_in_arrow(self, fraud, backfilled, rows):
        table = fraud.post(f"/v1/features/fraud?at={AT}", ROWS[rows]).table()
        assert table.column_names == backfilled.column_names
        assert exactly(table) == exactly(backfilled[rows])

    def test_thousands_of_rows_in_uneven_batches(self, fraud, backfilled):
        order = random.Random(1).choices(range(len(ROWS)), k=2000)
        rows = ROWS.take(order)
        table = fraud.post(f"/v1/features/fraud?at={AT}", pa.concat_tables([rows[:7], rows[7:7], rows[7:]])).table()
        assert exactly(table) == exactly(backfilled.take(order))

    def test_after_events_in_json(self, project, backfilled):
        """What the backfill writes as JSON is read back as the same events."""
        payments.set_up(project)
        project.write("fresh.parquet", payments.FRESH)
        project.backfill("--service", "overall", spine="fresh.parquet", out="fresh.jsonl")
        with Server(project) as server:
            answer = server.ingest((project.folder / "fresh.jsonl").read_bytes(), "payments").json()
            assert answer == counts(len(payments.FRESH), ignored_fields=["everyone__count_lifetime"])
            assert exactly(server.post(f"/v1/features/fraud?at={AT}", ROWS).table()) == exactly(backfilled)

    @pytest.mark.parametrize(
        "convert",
        [
            lambda rows: rows.set_column(0, "user", rows["user"].cast(pa.string())),
            lambda rows: rows.set_column(2, "shop", rows["shop"].dictionary_encode()),
            lambda rows: rows.set_column(2, "shop", rows["shop"].cast(pa.large_string())),
            lambda rows: rows.set_column(2, "shop", rows["shop"].cast(pa.string_view())),
            lambda rows: rows.set_column(1, "payee", rows["payee"].cast(pa.decimal128(19, 0))),
            lambda rows: rows.rename_columns([name.upper() for name in rows.column_names]),
            lambda rows: rows.append_column("unused", pa.nulls(len(rows), pa.month_day_nano_interval())),
        ],
        ids=["text", "dictionary", "large text", "text view", "decimal", "upper case", "extra column"],
    )
    def test_other_arrow_layouts(self, fraud, backfilled, convert):
        assert exactly(fraud.post(f"/v1/features/fraud?at={AT}", convert(ROWS)).table()) == exactly(backfilled)


class TestReads:
    def test_single_value_stands_for_every_row(self, fraud):
        def features(**rows):
            return fraud.read({"payee": 2, "shop": "books"} | rows, "fraud", at=AT).json()["features"]

        assert features(user=[1, 2], amount=9.5) == features(user=[1, 2], amount=[9.5, 9.5])
        assert features(user=1, amount=3) == features(user=[1], amount=[3.0])
        assert features(user=str(2**53 + 1), amount=3) == features(user=2**53 + 1, amount=3)
        assert features(user=2**53, amount=3) != features(user=2**53 + 1, amount=3)

    def test_service_without_keys_has_one_row(self, fraud):
        expected = {"everyone__count_lifetime": [len(payments.EVENTS)]}
        assert fraud.read({}, "overall", at=AT).json()["features"] == expected
        assert fraud.post(f"/v1/features/overall?at={AT}", pa.table({})).table().to_pydict() == expected

    @pytest.mark.parametrize(
        ("body", "accept", "expected"),
        [
            ({"rows": {}}, ARROW, ARROW),
            ({"rows": {}}, "*/*", JSON),
            ({"rows": {}}, f"text/html, {ARROW};q=0.9", ARROW),
            (pa.table({"row": [1]}), JSON, JSON),
            (pa.table({"row": [1]}), "*/*", ARROW),
            (pa.table({"row": [1]}), "text/html", ARROW),
        ],
    )
    def test_format_of_the_answer(self, fraud, body, accept, expected):
        answer = fraud.post(f"/v1/features/overall?at={AT}", body, Accept=accept)
        features = answer.table().to_pydict() if expected == ARROW else answer.json()["features"]
        assert features == {"everyone__count_lifetime": [len(payments.EVENTS)]}

    def test_answer_has_its_time_and_how_far_each_source_has_caught_up(self, fraud):
        newest = max(payments.EVENTS["ts"].to_pylist())
        answer = fraud.read({}, "overall", at="2024-07-03T14:10:00+02:00").json()
        assert answer.keys() == {"features", "unavailable", "at", "caught_up"}
        assert answer["at"] == AT
        assert datetime.fromisoformat(answer["caught_up"]["payments"]) == newest

        headers = fraud.post("/v1/features/overall?at=2024-07-03T14%3A10%3A00%2B02%3A00", pa.table({})).headers
        assert (headers["Tilesaw-At"], json.loads(headers["Tilesaw-Caught-Up"])) == (AT, answer["caught_up"])

    def test_time_is_now_by_default_and_caught_up_is_not_after_it(self, server):
        server.ingest([event(), event(ts=from_now(minutes=30))]).json()
        before, answer, after = from_now(), server.read({"user": 1}).json(), from_now()
        assert before <= datetime.fromisoformat(answer["at"]).isoformat() <= after
        assert (answer["features"], answer["caught_up"]) == ({TOTAL: [1002.5]}, {"events": LATE})

    def test_leading_edge_overrides_the_view(self, project):
        project.define(aggregations=["{operation: count, windows: [1h]}"])
        compact(project)
        with Server(project) as server:
            for edge, count in [("wall_clock", 0), ("latest_event_time", 2)]:
                in_query = server.post(f"/v1/features/default?leading_edge={edge}", {"rows": {"user": 1}})
                for answer in (server.read({"user": 1}, leading_edge=edge), in_query):
                    assert answer.json()["features"] == {"v__count_1h": [count]}

    def test_path_without_a_name_means_the_only_service(self, server, fraud):
        assert server.post("/v1/features", {"rows": {"user": 2}}).json()["features"] == {TOTAL: [20]}
        assert fraud.post("/v1/features", {"rows": {}}).status in (400, 404)

    def test_requests_share_a_connection(self, server):
        bodies = [b'{"rows": {"user": 1}}', b'{"rows": {"user": "x"}}', b'{"rows": {"user": 2}}']
        with server.connect() as connection:
            for body, status in zip(bodies, [200, 400, 200], strict=True):
                connection.sendall(request_head("/v1/features/default", len(body)) + body)
                Answer.read_from(connection).json(status)

    def test_body_in_chunks(self, fraud):
        fraud.post(f"/v1/features/overall?at={AT}", iter([b'{"rows"', b": {}}"])).json()

    def test_client_that_waits_for_leave_to_send(self, fraud):
        """As curl does with a large body."""
        body = b'{"rows": {}}'
        with fraud.connect() as connection:
            connection.sendall(request_head("/v1/features/overall", len(body), Expect="100-continue"))
            assert connection.recv(1024).startswith(b"HTTP/1.1 100")
            connection.sendall(body)
            Answer.read_from(connection).json()


class TestUnavailable:
    @pytest.mark.parametrize(
        ("at", "reason"), [("2024-07-05T00:00:01Z", "compaction is overdue"), ("2024-07-02T23:00:00Z", "too far back")]
    )
    def test_time_that_the_store_does_not_cover(self, fraud, at, reason):
        answer = fraud.read(ROWS[2:4].to_pydict(), "fraud", at=at).json()
        listed = {(entry["row"], entry["feature"]) for entry in answer["unavailable"]}
        assert listed >= set(itertools.product([0, 1], ["spend__count_1d", "unusual", "alarming"]))
        assert all(answer["features"][feature][row] is None for row, feature in listed)
        assert all(reason in entry["reason"] for entry in answer["unavailable"])

    def test_only_the_row_that_overflows_and_what_derives_from_it(self, project):
        project.write("events.csv", f"user,ts,amount\n1,{EARLY},{2**62}\n2,{EARLY},5\n")
        derived = f"{{or_zero: 'coalesce({TOTAL}, 0)', twice: 2 * {COUNT}}}"
        project.define(
            aggregations=[SUM, "{operation: count}"], rest=f"services: {{default: {{views: [v], derived: {derived}}}}}"
        )
        compact(project)
        with Server(project) as server:
            server.ingest([event(amount=2**62)]).json()
            answer = server.read({"user": [2, 1]}).json()
            table = server.post("/v1/features/default", pa.table({"user": [2, 1]})).table()
        assert answer["features"] == {TOTAL: [5, None], COUNT: [1, 2], "or_zero": [5, None], "twice": [2, 4]}
        assert [(entry.pop("row"), entry["feature"]) for entry in answer["unavailable"]] == [(1, TOTAL), (1, "or_zero")]
        assert "64-bit" in answer["unavailable"][0]["reason"]
        assert table.column_names[-1] == "__unavailable"
        assert table.to_pydict() == answer["features"] | {"__unavailable": [[], answer["unavailable"]]}

    def test_changed_feature_until_it_is_compacted(self, project):
        compact(project)
        project.define(aggregations=[SUM, "{operation: count}"])
        with Server(project) as server:
            answer = server.read({"user": 1}).json()
            assert answer["features"] == {TOTAL: [1001.5], COUNT: [None]}
            assert "not compacted" in answer["unavailable"][0]["reason"]
            compact(project)
            assert server.read({"user": 1}).json()["features"] == {TOTAL: [1001.5], COUNT: [2]}

    def test_source_that_lags(self, project):
        project.define(max_lag="1h")
        compact(project)
        with Server(project) as server:
            assert "max_lag" in server.read({"user": 1}).json()["unavailable"][0]["reason"]
            server.ingest([event(user=2, ts=from_now(minutes=-1))]).json()
            assert server.totals(1) == [1001.5]


class TestEvents:
    def test_every_format_is_visible_to_the_next_read(self, server):
        events = [event(3, 1.0), event(3, 0.5)]
        lines = [json.dumps(each).encode() for each in events]
        table = pa.Table.from_pylist(events)
        bodies = [events, b"\n".join(lines), b"\r\n\r\n".join(lines) + b"\n", table]
        bodies += [table.set_column(1, "ts", table["ts"].cast(pa.timestamp("ns", "Asia/Tokyo")))]
        for number, body in enumerate(bodies, 1):
            assert server.ingest(body).json() == counts(2)
            assert server.totals(3) == [1.5 * number]

    def test_no_events(self, server):
        for body in ([], b"", pa.Table.from_pylist([event()])[:0]):
            assert server.ingest(body).json() == counts()

    def test_late_events_are_deferred_and_strange_fields_named(self, server):
        events = [event(2, ts="2024-01-01T00:00:00Z"), event(2, colour="red"), {"USER": 2, "ts": LATE}]
        assert server.ingest(events).json() == counts(2, deferred=1, ignored_fields=["colour"])
        assert server.totals(2) == [21]

    def test_batch_is_stored_whole_or_not_at_all(self, server):
        for bad, field in [(event(amount="lots"), "amount"), (event(ts=from_now(hours=2)), "max_future")]:
            server.ingest([event()] * 3000 + [bad]).refuses(400, field)
        assert server.totals(1, 2, 3) == TOTALS

    def test_repeated_id(self, project):
        project.write("events.csv", f"id,user,ts,amount\n1,1,{EARLY},0.5\n")
        project.define(id="id")
        compact(project)
        with Server(project) as server:
            assert server.ingest([event(id=2), event(id=2)]).json() == counts(1, duplicates=1)
            assert server.ingest([event(id=2), event(id=3)]).json() == counts(1, duplicates=1)
            server.ingest([event(id=4), event(id=2, amount=7)]).refuses(400, "id")
            assert server.totals(1) == [2.5]

    def test_idempotency_key_outlives_the_server(self, project):
        compact(project)
        events = [event(2), event(2, ts="2024-01-01T00:00:00Z")]
        for replayed in (False, True):
            with Server(project) as server:
                assert server.ingest(events, Idempotency_Key="a").json() == counts(1, deferred=1, replayed=replayed)
                assert server.ingest(events, Idempotency_Key="a").json() == counts(1, deferred=1, replayed=True)
                server.ingest([event(2, 5)], Idempotency_Key="a").refuses(409)
                assert server.totals(2) == [21]

    def test_refused_request_leaves_its_key_unused(self, server):
        server.ingest([event(amount="lots")], Idempotency_Key="a").refuses(400)
        assert server.ingest([event()], Idempotency_Key="a").json() == counts(1)

    def test_retries_that_race_are_stored_once(self, server):
        with ThreadPoolExecutor(8) as threads:
            answers = list(threads.map(lambda i: server.ingest([event(3)], Idempotency_Key=str(i // 8)), range(40)))
        assert sum(not answer.json()["replayed"] for answer in answers) == 5
        assert server.totals(3) == [5]

    def test_source_without_history_serves_at_once_and_backfills_from_its_log(self, project):
        project.define(**LOGGED)
        with Server(project, "--store", "elsewhere") as server:
            assert server.read({"user": 1}).json()["caught_up"] == {"events": None}
            assert server.ingest([event(1, 2, EARLY)]).json() == counts(1)
            compact(project, "--store", "elsewhere")
            assert server.ingest([event(1, 3, "2020-01-01T00:00:00Z")]).json() == counts(1)
            assert server.totals(1, 2, 3) == project.totals("--store", "elsewhere") == [5, None, None]

    def test_store_that_cannot_be_written(self, project):
        compact(project)
        # Python ignores SIGXFSZ. So then does the server, whose writes past the limit fail as on a full disk.
        with Server(project, restore_signals=False) as server:
            server.ingest([event(3)]).json()
            usual = resource.getrlimit(resource.RLIMIT_FSIZE)
            resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (0, usual[1]))
            server.ingest([event(3)] * 1000, Idempotency_Key="a").refuses(503)
            assert server.totals(3) == [1]
            resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, usual)
            assert server.ingest([event(3)] * 1000, Idempotency_Key="a").json() == counts(1000)
            assert server.totals(3) == [1001]


class TestMonitoring:
    def test_health(self, fraud):
        assert fraud.get("/healthz").status == 200

    def test_openapi_lists_every_endpoint_and_has_what_it_refers_to(self, fraud):
        document = fraud.get("/openapi.json").json()
        tecton = [f"/api/v1/feature-service/{name}" for name in ("get-features", "get-features-batch", "metadata")]
        assert document["openapi"].startswith("3.")
        for path in ["/v1/features/{service}", "/v1/events/{source}", "/ingest", *tecton]:
            assert "200" in document["paths"][path]["post"]["responses"]
        assert "get" in document["paths"]["/metrics"].keys() & document["paths"]["/healthz"].keys()

        def follow_reference(node):
            target = document
            for name in node.get("$ref", "#").split("/")[1:]:
                target = target[name]
            return node

        json.loads(json.dumps(document), object_hook=follow_reference)

    def test_metrics(self, project):
        project.write("events.csv", f"id,user,ts,amount\n1,1,{EARLY},0.5\n")
        project.define(id="id")
        started = time.monotonic()
        compact(project)
        with Server(project) as server:
            fresh = event(id=2, ts=from_now(seconds=-100))
            events = [fresh, fresh, fresh, event(id=3), event(id=4), event(id=5, ts="2020-01-01T00:00:00Z")]
            for _ in range(2):
                server.ingest(events, Idempotency_Key="counted once").json()
            server.ingest([event(id=6, ts=from_now(days=1))]).refuses(400)
            server.read({"user": [1, 2]}, at=from_now(days=3)).json()
            server.get("/nowhere").refuses(404)
            samples = metrics(server)
        elapsed = time.monotonic() - started

        for outcome, count in {"accepted": 3, "duplicate": 2, "deferred": 1, "rejected": 1}.items():
            assert samples[f'tilesaw_events_total{{outcome="{outcome}",source="events"}}'] == count, outcome
        assert samples['tilesaw_refused_requests_total{status="400"}'] == 1
        assert samples['tilesaw_refused_requests_total{status="404"}'] == 1
        assert samples['tilesaw_unavailable_values_total{service="default"}'] == 2
        assert 100 <= samples['tilesaw_freshness_seconds{source="events"}'] <= 100 + elapsed
        assert 0 <= samples["tilesaw_compaction_age_seconds{}"] <= elapsed
        assert sum(n for name, n in samples.items() if name.startswith("tilesaw_request_seconds_count{endpoint=")) >= 3
        assert not any("nowhere" in name for name in samples)


class TestOtherProcesses:
    def test_their_events_and_compactions_show_in_the_next_read(self, project, server):
        assert server.totals(1, 2, 3) == TOTALS
        run = project.run("ingest", "features.yaml", "--source", "events", project.write("new.jsonl", [event(3, 7)]))
        assert run.returncode == 0, run.stderr
        assert server.totals(1, 2, 3) == [1001.5, 20, 7]
        project.write("events.csv", EVENTS.replace(",20\n", ",25\n"))
        compact(project)
        assert server.totals(1, 2, 3) == [1001.5, 25, 7]

    def test_they_see_the_servers_events(self, project, server):
        with Server(project) as other:
            for total in range(1, 11):
                writer, reader = (server, other) if total % 2 else (other, server)
                writer.ingest([event(3)]).json()
                assert reader.totals(3) == [total]
        assert json.loads(project.run("get", "features.yaml", "user=3").stdout) == {TOTAL: 10}

    def test_server_that_starts_before_the_first_compaction(self, project):
        with Server(project) as server:
            assert "not compacted" in server.read({"user": 1}).json()["unavailable"][0]["reason"]
            assert server.ingest([event(3)]).json() == counts(1)
            compact(project)
            assert server.totals(1, 2, 3) == [1001.5, 20, 1]

    def test_server_needs_no_history_once_it_is_compacted(self, project):
        compact(project)
        (project.folder / "events.csv").unlink()
        with Server(project) as server:
            server.ingest([event(3)]).json()
            assert server.totals(1, 2, 3) == [1001.5, 20, 1]

    def test_reads_among_writes_and_compactions_have_no_gap_and_count_nothing_twice(self, project):
        """Each user's amounts are 1, 2, 3 and so on, five to a batch, so a count settles what the sum must be."""
        acknowledged = {1: [], 2: []}
        cutoffs = ["2024-02-01T00:00:00Z"]
        is_over = threading.Event()

        def write(server, user):
            events = acknowledged[user]
            while not is_over.wait(0.002):
                ts = cutoffs[-1]
                batch = [event(user, len(events) + i, ts) for i in range(1, 6)]
                assert server.ingest(batch).json() == counts(5)
                events += batch

        def read(server):
            while not is_over.is_set():
                before = [len(events) for events in acknowledged.values()]
                features = server.read({"user": [1, 2]}, at="2024-02-02T00:00:00Z").json()["features"]
                after = [len(events) for events in acknowledged.values()]
                for least, count, most, total in zip(before, features[COUNT], after, features[TOTAL], strict=True):
                    assert count in range(least, most + 6, 5)
                    assert (total or 0) == count * (count + 1) / 2

        def have_passed_the_cutoff():
            return all(events and events[-1]["ts"] == cutoffs[-1] for events in acknowledged.values())

        def export_and_compact():
            project.write("events.jsonl", [event(0, 0.5, EARLY), *acknowledged[1], *acknowledged[2]])
            compact(project, "--cutoff", cutoffs[-1])

        project.define("events.jsonl", aggregations=[SUM, "{operation: count}"])
        export_and_compact()
        with Server(project) as first, Server(project) as second, ThreadPoolExecutor(4) as threads:
            jobs = [threads.submit(write, first, 1), threads.submit(write, second, 2)]
            jobs += [threads.submit(read, first), threads.submit(read, second)]
            try:
                for hour in range(1, 7):
                    cutoffs.append(f"2024-02-01T{hour:02}:00:00Z")
                    wait_until(lambda: have_passed_the_cutoff() or any(job.done() for job in jobs))
                    export_and_compact()
            finally:
                is_over.set()
                for job in jobs:
                    job.result()


class TestStopping:
    @pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT], ids=lambda how: how.name)
    def test_request_under_way_finishes_and_an_idle_connection_does_not_delay(self, project, server, how):
        body = json.dumps([event(3)]).encode()
        with server.connect() as busy, server.connect() as idle:
            busy.sendall(request_head("/v1/events/events", len(body), Expect="100-continue"))
            assert busy.recv(1024).startswith(b"HTTP/1.1 100")
            server.process.send_signal(how)
            assert is_closed(idle)
            busy.sendall(body)
            assert Answer.read_from(busy).json() == counts(1)
            assert server.wait() == 0, server.log
        assert json.loads(project.run("get", "features.yaml", "user=3").stdout) == {TOTAL: 1}

    def test_port_can_be_used_again_at_once_but_not_twice(self, project, server):
        address = f"127.0.0.1:{server.port}"
        Server(project, listen=address).refuses_to_start(str(server.port), status=1)
        with server.connect():
            server.stop()
        with Server(project, listen=address) as again:
            assert again.totals(2) == [20]

    def test_kill_during_ingest_loses_nothing_and_retries_count_once(self, project):
        """Every batch adds 100 to a user of its own."""
        compact(project)
        acknowledged = [0, 0, 0]

        def users(writer, batches):
            return [1000 + 3 * batch + writer for batch in range(batches)]

        def send(server, user):
            return server.ingest([event(user)] * 100, Idempotency_Key=str(user)).json()

        def write(server, writer):
            try:
                while True:
                    assert send(server, users(writer, acknowledged[writer] + 1)[-1])["accepted"] == 100
                    acknowledged[writer] += 1
            except (OSError, http.client.HTTPException):
                return

        def check(server):
            for writer, batches in enumerate(acknowledged):
                *stored, in_doubt = server.totals(*users(writer, batches + 1))
                assert stored == [100] * batches
                assert in_doubt in (None, 100)
                assert send(server, users(writer, batches + 1)[-1])["replayed"] == (in_doubt == 100)

        for _ in range(6):
            with Server(project) as server, ThreadPoolExecutor(3) as threads:
                check(server)
                writers = [threads.submit(write, server, writer) for writer in range(3)]
                time.sleep(random.uniform(0.02, 0.1))
                server.kill()
                for writer in writers:
                    writer.result()
        with Server(project) as server:
            check(server)


class TestRun:
    @pytest.fixture(scope="class")
    @classmethod
    def after_a_change(cls, tmp_path_factory, tilesaw_cli):
        """Three servers at once, since each takes seconds to notice."""
        corrected = EVENTS.replace(",20\n", ",25\n")
        cases = {
            "scheduled": (corrected, "--compact-at", f"0 {(datetime.now(UTC).hour + 12) % 24} * * *"),
            "corrected": (corrected,),
            "broken": (corrected + "1,someday,1\n",),
        }
        servers = {}
        with ExitStack() as stack:
            for name, (history, *options) in cases.items():
                project = Project(tmp_path_factory.mktemp(name), tilesaw_cli)
                servers[name] = stack.enter_context(Server(project, *options, command="run"))
                assert servers[name].totals(1, 2, 3) == TOTALS
                servers[name].ingest([event(3)]).json()
                project.write("events.csv", history)
            yield servers

    def test_compacts_when_history_changes(self, after_a_change):
        wait_until(lambda: after_a_change["corrected"].totals(2, 3) == [25, 1])

    def test_keeps_serving_when_a_later_compaction_fails(self, after_a_change):
        wait_until(lambda: "someday" in after_a_change["broken"].log)
        assert after_a_change["broken"].totals(2, 3) == [20, 1]

    def test_schedule_takes_the_place_of_watching(self, after_a_change):
        wait_until(lambda: after_a_change["corrected"].totals(2) == [25])
        assert after_a_change["scheduled"].totals(2, 3) == [20, 1]

    def test_fails_if_the_first_compaction_does(self, project):
        project.write("events.csv", EVENTS + "1,someday,1\n")
        Server(project, command="run").refuses_to_start("someday", status=1)

    def test_horizon(self, project):
        with Server(project, "--horizon", "2h", command="run") as server:
            assert server.totals(2, at=from_now(hours=1)) == [20]
            assert "overdue" in server.read({"user": 2}, at=from_now(hours=4)).json()["unavailable"][0]["reason"]

    @pytest.mark.parametrize("schedule", ["30 2 * * *", "*/15 0-6,22 1,15 */2 1-5", "0 0 29 2 *"])
    def test_schedules(self, project, schedule):
        with Server(project, "--compact-at", schedule, command="run") as server:
            assert server.totals(2) == [20]

    @pytest.mark.parametrize(
        "schedule", ["nightly", "* * * *", "* * * * * *", "60 * * * *", "* 24 * * *", "*/0 * * * *", "0 0 30 2 *"]
    )
    def test_bad_schedules(self, project, schedule):
        Server(project, "--compact-at", schedule, command="run").refuses_to_start(schedule)
