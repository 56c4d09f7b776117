"""What the server refuses: strangers, bad input, and requests that are too large or too slow."""

import http.client
import json
import random
import select
import socket
import struct
import time
from contextlib import ExitStack, suppress

import pyarrow as pa
import pytest

from project import EARLY, LATE, SUM, TOTAL, TOTALS, Project
from server import (
    ARROW,
    KEYS,
    READ_KEY,
    WRITE_KEY,
    Answer,
    Server,
    arrow_stream,
    compact,
    event,
    is_closed,
    request_head,
    wait_until,
)

READ, WRITE = "/v1/features/default", "/v1/events/events"
ROWS = {"rows": {"user": 1}}
TECTON_ROW = {"joinKeyMap": {"user": 1}}
TECTON_READ = {"params": {"featureServiceName": "default", "requestData": [TECTON_ROW], **TECTON_ROW}}
READS = [
    ("POST", READ, ROWS),
    ("GET", "/metrics", None),
    *(
        ("POST", f"/api/v1/feature-service/{name}", TECTON_READ)
        for name in ("get-features", "get-features-batch", "metadata")
    ),
]
WRITES = [("POST", WRITE, [event(9)]), ("POST", "/ingest", {"records": {"events": [{"record": event(9)}]}})]

DEFINITIONS = f"""
sources:
  events: {{path: events.csv, timestamp: ts}}
  notes: {{timestamp: ts, columns: {{author: varchar, ts: timestamptz, note: varchar, stars: tinyint, ok: boolean}}}}
views:
  v: {{source: events, keys: [user], aggregations: [{SUM}]}}
  wide:
    source: events
    keys: [user]
    aggregations: [{{operation: count, windows: {[f"{hours}h" for hours in range(1, 202)]}}}]
  said: {{source: notes, keys: [author], where: note != '', aggregations: [{{input_column: note, operation: last}}]}}
services:
  default: {{views: [v]}}
  wide: {{views: [wide]}}
  echo:
    views: [said]
    request: {{text: varchar, number: integer}}
    derived: {{joined: author || text, next: number + 1}}
"""


@pytest.fixture(scope="module")
def shared_project(tmp_path_factory, tilesaw_cli):
    project = Project(tmp_path_factory.mktemp("guards"), tilesaw_cli)
    project.write("features.yaml", DEFINITIONS)
    compact(project)
    return project


@pytest.fixture(scope="module")
def shared_server(shared_project):
    with Server(shared_project) as server:
        yield server


@pytest.fixture
def server(shared_server):
    """After each test it must still answer, and have stored nothing for the first users."""
    yield shared_server
    assert shared_server.totals(1, 2, 3) == TOTALS


class TestWebPages:
    @pytest.mark.parametrize(
        "origin", ["https://example.com", "null", "http://localhost.example.com", "http://127.0.0.1:1"]
    )
    def test_other_origin(self, server, origin):
        for method, path, body in READS:
            server.request(method, path, body, Origin=origin).refuses(403)
        # A page may send plain text without asking first.
        server.ingest([event()], Origin=origin, Content_Type="text/plain").refuses(403)
        assert server.post("/ingest", {"records": {"events": [{"record": event()}]}}, Origin=origin).status == 403
        preflight = server.request("OPTIONS", READ, Origin=origin, Access_Control_Request_Method="POST")
        assert "Access-Control-Allow-Origin" not in preflight.headers

    def test_own_origin(self, server):
        server.post(READ, ROWS, Origin=server.url).json()

    @pytest.mark.parametrize("host", ["example.com", "localhost.example.com:8470", "127.0.0.1.example.com", "10.0.0.1"])
    def test_other_host(self, server, host):
        server.post(READ, ROWS, Host=host).refuses(403)
        server.ingest([event()], Host=host, Origin=f"http://{host}").refuses(403)

    @pytest.mark.parametrize("host", ["localhost", "LOCALHOST:8470", "127.0.0.1", "[::1]:8470"])
    def test_loopback_host(self, server, host):
        server.post(READ, ROWS, Host=host).json()


class TestKeys:
    OTHER_KEY = "other-0123456789abcdef"

    @pytest.fixture(scope="class")
    @classmethod
    def locked(cls, shared_project):
        with Server(shared_project, env=KEYS | {"TILESAW_READ_KEYS": f"{cls.OTHER_KEY},{READ_KEY}"}) as server:
            yield server
        assert "0123456789" not in server.log

    @pytest.mark.parametrize(("method", "path", "body"), READS + WRITES, ids=[path for _, path, _ in READS + WRITES])
    def test_each_endpoint_needs_its_kind_of_key(self, locked, method, path, body):
        right, other = (WRITE_KEY, READ_KEY) if (method, path, body) in WRITES else (READ_KEY, WRITE_KEY)
        statuses = {f"Bearer {right}": 200, f"Tecton-key {right}": 200, f"bearer {right}": 200, f"Bearer {other}": 403}
        unknown = ["", "Bearer ", right, f"Basic {right}", f"Bearer {right[:-1]}", f"Bearer {right}0"]
        assert locked.request(method, path, body).status == 401
        for authorization, status in (statuses | dict.fromkeys(unknown, 401)).items():
            answer = locked.request(method, path, body, Authorization=authorization)
            assert answer.status == status, authorization
            assert b"0123456789" not in answer.body

    def test_any_key_of_the_list_under_any_host_but_from_no_other_origin(self, locked):
        headers = {"Authorization": f"Bearer {self.OTHER_KEY}", "Host": "features.example.com"}
        locked.post(READ, ROWS, **headers).json()
        locked.post(READ, ROWS, Origin="https://example.org", **headers).refuses(403)

    def test_health_needs_none(self, locked):
        assert locked.get("/healthz").status == 200

    def test_stranger_learns_no_names_and_need_not_be_heard_out(self, locked):
        assert "default" not in locked.post("/v1/features/defualt", ROWS).refuses(401)
        with locked.connect() as connection:
            connection.sendall(request_head(WRITE, 60_000_000))
            connection.settimeout(10)
            Answer.read_from(connection).refuses(401)

    @pytest.mark.parametrize("command", ["serve", "run"])
    @pytest.mark.parametrize("env", [{}, {"TILESAW_READ_KEYS": ""}, {"TILESAW_WRITE_KEYS": WRITE_KEY}])
    def test_other_address_needs_read_keys(self, project, command, env):
        Server(project, command=command, listen="0.0.0.0:0", env=env).refuses_to_start("TILESAW_READ_KEYS")

    def test_other_address_takes_no_events_without_write_keys(self, shared_project):
        with Server(shared_project, listen="0.0.0.0:0", env={"TILESAW_READ_KEYS": READ_KEY}) as server:
            server.post(READ, ROWS, Authorization=f"Bearer {READ_KEY}").json()
            server.ingest([event()], Authorization=f"Bearer {READ_KEY}").refuses(403)
            server.ingest([event()]).refuses(401)

    def test_write_keys_alone_lock_reads_too(self, shared_project):
        with Server(shared_project, env={"TILESAW_WRITE_KEYS": WRITE_KEY}) as server:
            server.post(READ, ROWS).refuses(401)

    @pytest.mark.parametrize("variable", KEYS)
    def test_short_key_is_refused_and_not_shown(self, project, variable):
        server = Server(project, env=KEYS | {variable: f"{self.OTHER_KEY},0123456789abcde"})
        assert "0123456789" not in server.refuses_to_start(variable, "16")


class TestBadInput:
    @pytest.mark.parametrize(
        ("body", "field"),
        [
            ({}, "rows"),
            ({"rows": [{"user": 1}]}, "rows"),
            ({"rows": {}}, "user"),
            ({"rows": {"user": "ann"}}, "user"),
            ({"rows": {"user": [1, 1.5]}}, "user"),
            ({"rows": {"user": True}}, "user"),
            ({"rows": {"user": 2**64}}, "user"),
            ({"rows": {"user": [[1]]}}, "user"),
            ({"rows": {"user": {"id": 1}}}, "user"),
            (ROWS | {"at": "soon"}, "at"),
            (ROWS | {"at": 1706745600}, "at"),
            (ROWS | {"leading_edge": "latest"}, "leading_edge"),
            (ROWS | {"leading_edge": 1}, "leading_edge"),
            (pa.table({"user": ["ann"]}), "user"),
            (pa.table({"user": [1.5]}), "user"),
            (pa.table({"user": [[1]]}), "user"),
            (pa.table({"other": [1]}), "user"),
            (pa.table([[1], [2]], ["user", "user"]), "user"),
            (b'{"rows": {"user": 1, "USER": 2}}', "user"),
        ],
        ids=lambda value: " ".join(str(value).split())[:60],
    )
    def test_read_names_the_field(self, server, body, field):
        server.post(READ, body).refuses(400, field)

    @pytest.mark.parametrize(
        ("change", "field"),
        [
            ({"number": "many"}, "number"),
            ({"number": 1.5}, "number"),
            ({"number": 2**31}, "number"),
            ({"number": 2**31 - 1}, "number"),
            ({"text": {"a": 1}}, "text"),
            ({"author": ["a", "b"], "number": [1, 2, 3]}, "number"),
        ],
        ids=str,
    )
    def test_request_input_names_the_field(self, server, change, field):
        server.read({"author": "a", "text": "b", "number": 1} | change, "echo").refuses(400, field)

    @pytest.mark.parametrize("as_body", [list, pa.Table.from_pylist], ids=["JSON", "Arrow"])
    @pytest.mark.parametrize(
        ("field", "value"),
        [
            ("stars", "many"),
            ("stars", 1.5),
            ("stars", 128),
            ("stars", [1]),
            ("stars", True),
            ("ok", "perhaps"),
            ("note", {"a": 1}),
            ("ts", "soon"),
            ("ts", None),
            ("ts", 1706745600),
        ],
        ids=str,
    )
    def test_event_names_the_field(self, server, as_body, field, value):
        note = {"author": "refused", "ts": LATE, "note": "n", "stars": 1, "ok": True}
        server.ingest(as_body([note | {field: value}]), "notes").refuses(400, field)

    @pytest.mark.parametrize("path", [READ, WRITE])
    @pytest.mark.parametrize("body", [b"{", b"[1]", b"null", b'"text"', b"\xff\xfe", b'{"user": "\xc3"}', b"user=1"])
    def test_body_that_is_not_the_json_expected(self, server, path, body):
        server.post(path, body).refuses(400)

    def test_text_after_the_json(self, server):
        server.post(READ, json.dumps(ROWS).encode() + b" and more").refuses(400)
        server.ingest(json.dumps([event()]).encode() + b" and more").refuses(400)
        server.ingest(json.dumps(event()).encode() + b'\n{"user": 1, "ts"').refuses(400)

    def test_bad_query_parameters(self, server):
        for query in ("at=soon", "at=%ff%00", "at=%", "leading_edge=latest"):
            server.post(f"{READ}?{query}", ROWS).refuses(400)

    def test_unknown_names(self, server):
        server.read({"user": 1}, "defualt").refuses(404, "defualt")
        server.ingest([event()], "evnets").refuses(404, "evnets")
        for path in ("/nothing", "/v1/features/default/more", "/v1/features/%ff%22", "/../features.yaml"):
            server.post(path, ROWS).refuses(404)

    def test_wrong_method(self, server):
        for method, path in [("GET", READ), ("PUT", WRITE), ("POST", "/metrics")]:
            server.request(method, path, [event()]).refuses(405)

    @pytest.mark.parametrize(
        "text",
        [
            b"hello\r\n\r\n",
            b"\x16\x03\x01\x02\x00\x01\r\n\r\n",
            request_head(WRITE, -1),
            request_head(WRITE, Transfer_Encoding="chunked") + b"xyz\r\n",
        ],
        ids=["words", "TLS", "negative length", "bad chunk"],
    )
    def test_not_http(self, server, text):
        with server.connect() as connection:
            connection.sendall(text)
            Answer.read_from(connection).refuses(400)
            assert is_closed(connection)

    def test_client_that_leaves_midway_stores_nothing(self, server):
        line = json.dumps(event()).encode() + b"\n"
        with server.connect() as connection:
            connection.sendall(request_head(WRITE, 2 * len(line)) + line)
            connection.shutdown(socket.SHUT_WR)
            is_closed(connection)

    @pytest.mark.parametrize(
        "text", ["'; DROP TABLE notes; --", "' || (SELECT 1) || '", '") FROM range(9) /*', "$1 ? {} %s \\", "a\0b"]
    )
    def test_text_that_looks_like_sql_stays_text(self, server, text):
        answer = server.ingest([{"author": text, "ts": EARLY, "note": text, text: 1}], "notes").json()
        assert (answer["accepted"], answer["ignored_fields"]) == (1, [text])
        for rows in (1, 100):
            features = server.read({"author": [text] * rows, "text": text, "number": 1}, "echo").json()["features"]
            assert (features["said__note_last_lifetime"], features["joined"]) == ([text] * rows, [text + text] * rows)


class TestCorruptArrow:
    NOTES = pa.table(
        {"author": ["abcd", "efgh"], "ts": [EARLY] * 2, "note": [*"ab"], "text": [*"ab"], "number": [1, 2]}
    )
    PATHS = ("/v1/features/echo", "/v1/events/notes")

    @pytest.mark.parametrize("path", PATHS)
    @pytest.mark.parametrize(
        "spoil",
        [
            lambda body: b"",
            lambda body: b'{"rows": {}}',
            lambda body: body[:50],
            lambda body: body[:-20],
            lambda body: body[:4] + struct.pack("<i", 2**31 - 8) + body[8:],
            lambda body: body.replace(struct.pack("<3i", 0, 4, 8), struct.pack("<3i", 0, 2**30, 8)),
            lambda body: body.replace(b"abcd", b"\xff\xfe\xfd\xfc"),
        ],
        ids=["empty", "JSON", "cut in the schema", "cut in the data", "huge header", "wild offset", "not UTF-8"],
    )
    def test_is_refused(self, server, path, spoil):
        server.post(path, spoil(arrow_stream(self.NOTES)), Content_Type=ARROW).refuses(400)

    @pytest.mark.parametrize("path", PATHS)
    def test_dictionary_index_out_of_range(self, server, path):
        authors = pa.DictionaryArray.from_arrays(pa.array([0, 2**30], pa.int32()), ["a"], safe=False)
        server.post(path, self.NOTES.set_column(0, "author", authors)).refuses(400)

    @pytest.mark.parametrize("path", PATHS)
    def test_any_byte_changed(self, server, path):
        rng = random.Random(1)
        for _ in range(400):
            body = bytearray(arrow_stream(self.NOTES))
            body[rng.randrange(len(body))] = rng.choice([0, 1, 0x7F, 0x80, 0xFF, rng.randrange(256)])
            answer = server.post(path, bytes(body), Content_Type=ARROW, Accept="application/json")
            answer.json(200 if answer.status == 200 else 400)


class TestLimits:
    def test_body(self, server):
        server.post(READ, json.dumps(ROWS).encode().ljust(64_000_000)).json()
        with server.connect() as connection:
            connection.sendall(request_head(READ, 64 * 2**20 + 1))
            Answer.read_from(connection).refuses(413)

    def test_body_that_is_sent_regardless(self, server):
        server.post(WRITE, b" " * 70_000_000).refuses(413)
        server.post(WRITE, (b" " * 1_000_000 for _ in range(70))).refuses(413)

    def test_bodies_over_all_connections(self, shared_project):
        body = json.dumps(ROWS).encode().ljust(63_000_000)
        with Server(shared_project) as server:
            with ExitStack() as stack:
                connections = [stack.enter_context(server.connect()) for _ in range(19)]
                for connection in connections:
                    with suppress(ConnectionError):
                        connection.sendall(request_head(READ, len(body) + 1))
                        connection.sendall(body)
                refused, _, _ = select.select(connections, [], [], 10)
                assert 1 <= len(refused) <= 4
                Answer.read_from(refused[0]).refuses(503)
            wait_until(lambda: server.post(READ, body).status == 200)

    def test_headers(self, server):
        server.post(READ, ROWS, Padding="x" * 15_000).json()
        server.post(READ, ROWS, Padding="x" * 17_000).refuses(431)
        server.post(f"{READ}?{'x' * 17_000}", ROWS).refuses(431)

    def test_rows(self, server):
        assert server.totals(*[2] * 100_000) == [20] * 100_000
        server.read({"user": [2] * 100_001}).refuses(400, "rows")
        server.post(READ, pa.table({"user": [2] * 100_001})).refuses(400, "rows")
        batch = {"featureServiceName": "default", "requestData": [{"joinKeyMap": {"user": 2}}] * 100_001}
        server.post("/api/v1/feature-service/get-features-batch", {"params": batch}).refuses(400, "rows")

    def test_values_of_an_answer(self, server):
        server.read({"user": [2] * 100_000}, "wide").refuses(400, "rows")

    def test_events(self, server):
        table = pa.table({name: pa.repeat(value, 1_000_001) for name, value in event().items()})
        server.ingest(table).refuses(400, "1000000")
        server.ingest((json.dumps(event()) + "\n").encode() * 1_000_001).refuses(400, "1000000")

    @pytest.mark.parametrize("path", [READ, WRITE])
    def test_small_arrow_body_that_stands_for_a_huge_table(self, server, path):
        nulls = arrow_stream(pa.table(dict.fromkeys(event(), pa.nulls(12345))))
        endless = nulls.replace(struct.pack("<q", 12345), struct.pack("<q", 2**40))
        server.post(path, endless, Content_Type=ARROW).refuses(400)

        # These hold 1 GB and 200 MB of text.
        repeated = pa.DictionaryArray.from_arrays(pa.repeat(0, 5000), ["1" * 200_000])
        packed = pa.repeat("1" * 40_000, 5000)
        for users in (repeated, packed):
            table = pa.table({"user": users, "ts": pa.repeat(LATE, 5000)})
            answer = server.post(path, arrow_stream(table, compression="zstd"), Content_Type=ARROW)
            assert len(answer.refuses(413 if answer.status == 413 else 400)) < 1000

    def test_nesting(self, server):
        def nested(depth):
            return json.dumps(event(9, extra="*")).replace('"*"', "[" * depth + "]" * depth).encode()

        assert server.ingest(nested(60)).json()["ignored_fields"] == ["extra"]
        for depth in (65, 100_000):
            server.ingest(nested(depth)).refuses(400)
            server.post(READ, b'{"rows": %b}' % nested(depth)).refuses(400)
            params = b'"featureServiceName": "default", "joinKeyMap": {"user": 1}, "other": %b' % nested(depth)
            server.post("/api/v1/feature-service/get-features", b'{"params": {%b}}' % params).refuses(400)

    def test_connections(self, shared_project):
        with Server(shared_project, "--max-connections", 4) as server:
            with ExitStack() as stack:
                for _ in range(4):
                    connection = stack.enter_context(server.connect())
                    connection.sendall(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
                    assert Answer.read_from(connection).status == 200
                server.post(READ, ROWS).refuses(503)
            wait_until(lambda: server.post(READ, ROWS).status == 200)

    @pytest.mark.parametrize(
        "options",
        [("--max-connections", 0), ("--client-timeout", "soon"), ("--client-timeout", "0s"), ("--serve-threads", -1)],
        ids=str,
    )
    def test_bad_options(self, project, options):
        Server(project, *options).refuses_to_start(options[0])

    @pytest.mark.parametrize("address", ["127.0.0.1:65536", "127.0.0.1:-1", "127.0.0.1:"])
    def test_bad_address(self, project, address):
        Server(project, listen=address).refuses_to_start(address)


class TestSlowClients:
    TIMEOUT = 0.3

    @pytest.fixture(scope="class")
    @classmethod
    def impatient(cls, shared_project):
        with Server(shared_project, "--client-timeout", f"{cls.TIMEOUT * 1000:.0f}ms") as server:
            yield server

    @pytest.mark.parametrize("start", [b"POST / HTTP/1.1\r\nPadding: ", request_head(READ, 9999)], ids=["head", "body"])
    def test_request_that_trickles(self, impatient, start):
        started = time.monotonic()
        with impatient.connect() as connection:
            connection.sendall(start)
            while not select.select([connection], [], [], 0.05)[0]:
                assert time.monotonic() - started < 10
                connection.sendall(b"x")
            Answer.read_from(connection).refuses(408)
            assert time.monotonic() - started >= self.TIMEOUT
            assert is_closed(connection)

    def test_idle_connection_has_four_times_as_long(self, impatient):
        body = json.dumps(ROWS).encode()
        with impatient.connect() as connection:
            started = time.monotonic()
            connection.sendall(request_head(READ, len(body)) + body)
            Answer.read_from(connection).json()
            assert is_closed(connection)
            assert 4 * self.TIMEOUT <= time.monotonic() - started < 10

    def test_answer_that_is_not_taken(self, impatient):
        body = json.dumps({"rows": {"author": ["a"] * 300, "text": "x" * 100_000, "number": 1}}).encode()
        with impatient.connect() as connection:
            connection.sendall(request_head("/v1/features/echo", len(body)) + body)
            assert connection.recv(12, socket.MSG_PEEK) == b"HTTP/1.1 200"
            time.sleep(3 * self.TIMEOUT)
            with pytest.raises((http.client.IncompleteRead, ConnectionResetError)):
                Answer.read_from(connection)

    def test_they_hold_up_neither_others_nor_the_end(self, shared_project):
        with Server(shared_project, "--serve-threads", 1, "--client-timeout", "1s") as server, ExitStack() as stack:
            connections = [stack.enter_context(server.connect()) for _ in range(50)]
            for connection in connections:
                connection.sendall(request_head(READ, 100) + b"{")
            assert server.read({"user": 2}).json()["features"] == {TOTAL: [20]}
            assert select.select(connections, [], [], 0)[0] == []
            server.stop()
