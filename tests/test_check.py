"""`serve --log` and `check`, with live servers."""

import json
import random
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from html.parser import HTMLParser

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import random_cases as cases
from online import COLUMNS, DAY, HOUR, MINUTE, SECOND, command, event, now, prepare
from project import SUM, TOTAL
from server import Server, compact, wait_until
from test_properties import define, plain_view, tables
from tilesaw import Client, DataError

COUNT = "{operation: count}"


def served_files(project):
    return sorted((project.folder / ".tilesaw/served").glob("*/*.parquet"))


def served(project):
    return pa.concat_tables(map(pq.read_table, served_files(project)), promote_options="default")


def check(project, *options, status=0):
    """The findings for the one service."""
    store = ["--store", project.store] if project.store else []
    findings = json.loads(command(project, "check", "--json", *store, *options, status=status).stdout)
    assert findings["passed"] == (status == 0)
    [service] = findings["services"].values()
    return service | {"notes": findings["notes"]}


def causes(findings):
    return {name: feature["causes"] for name, feature in findings["features"].items() if feature["mismatches"]}


def plant_fault(project, feature, change):
    """As if the server had got the first row wrong."""
    file = served_files(project)[0]
    table = pq.ParquetFile(file).read()
    values = table[feature].to_pylist()
    column = pa.array([change(values[0]), *values[1:]], table[feature].type)
    pq.write_table(table.set_column(table.column_names.index(feature), feature, column), file)


LIVE = """
sources:
  events: {timestamp: ts, id: id, %s}
views:
  user:
    source: events
    keys: [user]
    aggregations:
      - {operation: count, windows: [1m, 1h, {length: 30s, kind: sliding}]}
      - {input_column: amount, operation: average, windows: [10m, lifetime]}
      - {input_column: amount, operation: max, windows: [10m]}
      - {input_column: amount, operation: last_k, k: 3, windows: [1d]}
      - {input_column: amount, operation: sum, bucket: shop, windows: [5m]}
  all:
    source: events
    keys: []
    leading_edge: latest_event_time
    where: amount > 5
    aggregations: [{input_column: amount, operation: stddev_pop, windows: [{length: 20s, kind: sliding}]}]
services:
  default:
    views: [user, all]
    request: {price: double}
    derived: {ratio: price / user__amount_average_10m}
"""


@pytest.mark.parametrize("history", ["file", "log"])
@pytest.mark.usefixtures("on_each_store")
def test_a_live_run_with_late_shuffled_and_repeated_events(history, project):
    def payment(rng, time):
        return event(time, rng.randint(1, 99) + 0.1, rng.randrange(4), id=rng.getrandbits(60), shop=rng.choice("abc"))

    rng, start = random.Random(0), now()
    project.write("events.jsonl", [payment(rng, start - HOUR - rng.random() * DAY) for _ in range(200)])
    columns = json.dumps(COLUMNS | {"amount": "double", "id": "bigint", "shop": "varchar"})
    project.write("features.yaml", LIVE % ("path: events.jsonl" if history == "file" else f"columns: {columns}"))
    compact(project)

    def send(seed):
        rng, sent = random.Random(seed), []
        for _ in range(40):
            sent += [payment(rng, now() - rng.choice([0, 5, 600]) * rng.random() * SECOND) for _ in range(3)]
            server.ingest(rng.sample(sent[-3:], 3) + rng.sample(sent, 2)).json()

    def read(seed):
        rng = random.Random(seed)
        for number in range(60):
            # Reads that name a past time see more events than some that are later.
            options = rng.choice([{}, {"at": (now() - rng.random() * 3 * SECOND).isoformat()}])
            options |= rng.choice([{}, {}, {"leading_edge": "wall_clock"}, {"leading_edge": "latest_event_time"}])
            server.read({"user": [rng.randrange(5), None], "price": rng.random()}, **options).json()
            if (seed, number) == (3, 30):
                compact(project)

    with Server(project, "--log") as server, ThreadPoolExecutor(4) as pool:
        for job in [pool.submit(role, seed) for seed, role in enumerate([send, send, read, read])]:
            job.result()

    findings = check(project)
    assert (findings["vectors"], findings["mismatched"]) == (240, 0)
    assert len(set(served(project)["__generation"].to_pylist())) == 2
    assert all(feature["compared"] == 240 for feature in findings["features"].values())
    assert findings["off_in_plain_backfill"] > 60
    assert findings["features"]["user__count_1h"]["plain_backfill"]["mean_error"] >= 1

    plant_fault(project, "user__count_1h", lambda count: count + 1)
    assert causes(check(project, status=1)) == {"user__count_1h": {"unexplained": 1}}
    check(project, "--threshold", "0.5%")
    check(project, "--threshold", "0.004", status=1)


def test_every_operation_and_type_survives_the_log(project):
    rng = random.Random(1)
    timeline = cases.random_timeline(rng)
    aggregations = [each for column in cases.INPUTS for each in cases.every_aggregation(rng, column)]
    view = cases.fill_view(rng, timeline, plain_view([]), aggregations, windows_each=1)
    batch = plain_view([{"operation": "count"}], batch_only=True, delay="1s", schedule=timeline.lengths[0])
    events = cases.random_events(rng, timeline, 200)
    project.write("events.parquet", tables(events, [])[0])
    project.write("features.yaml", json.dumps(define([view, batch])))
    cutoff = cases.EPOCH + timedelta(microseconds=timeline.start + 40 * timeline.grain)
    command(project, "compact", "--cutoff", cutoff, "--horizon", "30d")
    with Server(project, "--log") as server:
        for step in range(3):
            server.ingest(tables(events[step::3], [])[0]).json()
            time = cutoff + timedelta(microseconds=step * 10 * timeline.grain)
            server.read({"account": [7, 0, 404, None]}, at=time.isoformat()).json()
    features = check(project)["features"]
    assert len(features) > len(aggregations)
    assert all(one["compared"] + one["approximate"] >= 4 for one in features.values())


class TestCauses:
    @pytest.fixture
    def start(self):
        return now().replace(minute=0) - DAY

    def serve(self, project, start, *streamed, aggregations=(SUM, COUNT), **definition):
        self.history = [event(start, 1), event(start + HOUR, 10), event(start + HOUR, 5, user=2)]
        prepare(project, *self.history, aggregations=aggregations, **definition)
        compact(project)
        with Server(project, "--log") as server:
            assert server.read({"user": [1, 2]}).status == 200
            for one in streamed:
                server.ingest([one]).json()

    @pytest.mark.parametrize("aggregations", [[SUM, COUNT], [SUM]], ids=["with a count", "without"])
    def test_late_data(self, project, start, aggregations):
        self.serve(project, start, aggregations=aggregations)
        project.write("events.jsonl", [*self.history, event(start + MINUTE, 100)])
        findings = check(project, status=1)
        assert causes(findings)[TOTAL] == {"late data": 1}
        [example] = findings["features"][TOTAL]["examples"]
        assert (example["inputs"], example["served"], example["backfilled"]) == ({"user": 1}, 11, 111)

    def test_healed_history(self, project, start):
        self.serve(project, start, aggregations=[SUM])
        project.write("events.jsonl", [event(start, 2), *self.history[1:]])
        assert causes(check(project, status=1)) == {TOTAL: {"healed history": 1}}

    def test_both_at_once_and_what_is_derived(self, project, start):
        rest = f"services:\n  s: {{views: [v], derived: {{twice: 2 * {TOTAL}}}}}"
        self.history = [event(start, 1), event(start + HOUR, 5, user=2)]
        prepare(project, *self.history, aggregations=[SUM, COUNT], rest=rest)
        compact(project)
        with Server(project, "--log") as server:
            server.read({"user": [1, 2]}, "s").json()
        project.write("events.jsonl", [event(start, 1), event(start, 1), event(start + HOUR, 6, user=2)])
        both = {"late data": 1, "healed history": 1}
        assert causes(check(project, status=1)) == {TOTAL: both, "v__count_lifetime": {"late data": 1}, "twice": both}

    def test_a_changed_definition(self, project, start):
        self.serve(project, start)
        changed = ["{input_column: amount, operation: average, name: total}", "{operation: count, name: rows}"]
        project.define("events.jsonl", aggregations=changed)
        findings = check(project, status=1)
        assert causes(findings)[TOTAL]["changed definition"] >= 1
        assert findings["notes"] == [
            "Feature 'v__count_lifetime' was served, and is no longer defined",
            "Feature 'v__rows_lifetime' was never served",
        ]

    @pytest.mark.parametrize("history", ["events.jsonl", None])
    def test_an_erased_key(self, project, start, history):
        project.write("events.jsonl", [event(start)])
        project.define(history, columns=COLUMNS)
        compact(project)
        with Server(project, "--log") as server:
            server.ingest([event(start + HOUR), event(start + HOUR, 5, user=2)]).json()
            server.totals(1, 2)
            command(project, "erase", "user=1")
            assert server.totals(1, 2) == [None, 5]
        findings = check(project)
        assert (findings["vectors"], len(findings["notes"])) == (2, 1)
        assert "erased" in findings["notes"][0]

    def test_an_event_had_arrived_by_the_time_of_its_file(self, project, start):
        prepare(project, event(start, came=now().date().isoformat()), arrival="came")
        compact(project)
        with Server(project, "--log") as server:
            assert server.totals(1) == [1]
        check(project)

    def test_approx_top_k_is_exact_for_few_values(self, project, start):
        self.serve(project, start, aggregations=["{input_column: amount, operation: approx_top_k, k: 2, name: total}"])
        project.write("events.jsonl", [one | {"amount": one["amount"] + 1} for one in self.history])
        feature = check(project, status=1)["features"][TOTAL]
        assert (feature["mismatches"], feature["approximate"]) == (1, 1)

    def test_a_newer_file_of_later_events_explains_nothing(self, project, start):
        project.write("days/1.jsonl", [event(start)])
        project.define("days")
        compact(project)
        with Server(project, "--log") as server:
            assert server.totals(1) == [1]
        project.write("days/2.jsonl", [event(start + HOUR)])
        assert check(project)["off_in_plain_backfill"] == 1
        plant_fault(project, TOTAL, lambda _: None)
        assert causes(check(project, status=1)) == {TOTAL: {"unexplained": 1}}

    def test_once_the_log_is_trimmed_history_stands_in_for_it(self, project, start):
        late = event(start + 2 * HOUR, 100)
        self.serve(project, start, late)
        assert check(project)["off_in_plain_backfill"] == 1
        project.write("events.jsonl", [*self.history, late, event(now(), user=3)])
        compact(project)
        assert causes(check(project, status=1))[TOTAL] == {"late data": 1}

        # With arrivals, a training set would agree with what was served.
        rows = [one | {"came": one["ts"]} for one in self.history] + [late | {"came": now().isoformat()}]
        project.write("events.jsonl", rows)
        project.define("events.jsonl", aggregations=[SUM, COUNT], arrival="came")
        assert check(project)["off_in_plain_backfill"] == 1


class TestLog:
    def test_it_has_the_vectors_and_the_positions_while_the_server_runs(self, project):
        compact(project)
        with Server(project, "--log") as server:
            assert server.totals(1, 3) == [1001.5, None]
            server.ingest([event(now() - SECOND, 2)]).json()
            wait_until(lambda: served_files(project))
            assert server.totals(1) == [1003.5]
            wait_until(lambda: len(served(project)) == 3)
        rows = served(project).to_pydict()
        assert len(served_files(project)) == 1
        assert (rows["user"], rows[TOTAL], rows["__events__entry"]) == ([1, 3, 1], [1001.5, None, 1003.5], [0, 0, 1])
        assert rows["__events__cutoff"][0].isoformat() == "2024-01-13T10:00:00.000001+00:00"
        assert rows["__compacted_at"][0] < rows["__at"][0] <= rows["__served_at"][0] < rows["__at"][2]

    def test_requests_in_arrow_are_kept_whole(self, project):
        project.define(rest="services:\n  default: {views: [v], request: {note: varchar}, derived: {again: note}}")
        compact(project)
        requests = [pa.table({"user": [number], "note": [str(number) * 20]}) for number in range(200)]
        with Server(project, "--log") as server, Client(server.url) as client:
            for rows in requests:
                client.get(rows)
        logged = served(project)
        assert logged.select(["user", "note"]).equals(pa.concat_tables(requests))
        assert logged["again"].equals(logged["note"])

    def test_nothing_is_logged_unasked(self, project):
        compact(project)
        with Server(project) as server:
            server.totals(1)
        assert not served_files(project)
        assert "serve --log" in command(project, "check", status=1).stderr

    def test_a_share_of_requests(self, project):
        compact(project)
        with Server(project, "--log", "log", "--log-sample", "25%") as server:
            for _ in range(400):
                server.totals(1)
        assert 40 < check(project, "--log", "log")["vectors"] < 170

    def test_by_default_a_busy_server_logs_only_some(self, project):
        compact(project)
        with Server(project, "--log") as server:
            for _ in range(100):
                server.totals(*range(2_000))
        assert 10_000 <= len(served(project)) < 40_000

    def test_a_log_that_cannot_be_written_does_not_stop_serving(self, project):
        compact(project)
        project.write("file", "")
        Server(project, "--log", "file/log").refuses_to_start("file/log", status=1)
        project.write("log/service=default", "")
        with Server(project, "--log", "log") as server:
            server.totals(1)
            wait_until(lambda: "service=default" in server.log)
            assert server.totals(2) == [20]

    def test_unavailable_values_are_left_out(self, project):
        compact(project)
        with Server(project, "--log") as server:
            server.read({"user": [1]}, at="2020-01-01T00:00:00Z").json()
        assert "unavailable" in command(project, "check", status=1).stderr
        middle = now()
        with Server(project, "--log") as server:
            server.totals(1, 2)
        feature = check(project)["features"][TOTAL]
        assert (feature["compared"], feature["unavailable"]) == (2, 1)
        assert check(project, "--since", middle)["vectors"] == 2
        assert "unavailable" in command(project, "check", "--until", middle, status=1).stderr

    def test_a_value_that_fails_a_backfill_does_not_end_the_check(self, project):
        prepare(project, event(now() - HOUR, 2**62), event(now() - HOUR, 2**62), event(now() - HOUR, 1, user=2))
        compact(project)
        with Server(project, "--log") as server:
            assert len(server.read({"user": [1, 2]}).json()["unavailable"]) == 1
            server.ingest([event(now() - MINUTE, 2**63 - 1, user=2)]).json()
        findings = check(project)
        assert findings["vectors"] == 1
        assert [note.split()[:3] for note in findings["notes"]] == [
            ["A", "plain", "backfill"],
            ["Vectors", "with", "unavailable"],
        ]

    def test_deleted_vectors_stay_deleted(self, project):
        compact(project)
        with Server(project, "--log") as server:
            server.totals(1)
            wait_until(lambda: served_files(project))
            shutil.rmtree(project.folder / ".tilesaw/served")
            server.totals(2)
        assert served(project)["user"].to_pylist() == [2]

    def test_other_files_are_refused_by_name(self, project):
        compact(project)
        project.write(".tilesaw/served/other.parquet", pa.table({"user": [1]}))
        assert "other.parquet was not written" in command(project, "check", status=1).stderr


def test_python_gives_the_same_findings(project):
    compact(project)
    with Server(project, "--log") as server:
        server.totals(1, 2)
    plant_fault(project, TOTAL, lambda total: total + 1)
    store, report = project.open(), project.folder / "report.html"
    assert store.check(since=HOUR, report=report) == json.loads(command(project, "check", "--json", status=1).stdout)
    assert "Failed" in report.read_text()
    assert store.check(threshold=0.5)["passed"]
    with pytest.raises(DataError, match="no served vectors"):
        store.check(until=HOUR)


class Tags(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= dict(attributes).keys()

    def handle_data(self, data):
        self.text += data


def test_the_reports_keep_users_text_as_text(project):
    key = "<script>alert('{}')</script>\x1b[2J&amp;"
    prepare(project, event(now() - HOUR, 1, key), event(now() - HOUR, 2, "b"))
    compact(project)
    with Server(project, "--log") as server:
        server.totals(key, "b")
    plant_fault(project, TOTAL, lambda _: 7)
    run = command(project, "check", "--report", "out/report.html", status=1)
    assert re.search(rf"{TOTAL} +2 +0 +1 \(50%\) +unexplained", run.stdout)
    assert "served 7, backfilled 1" in run.stdout
    assert "\x1b" not in run.stdout

    page = Tags((project.folder / "out/report.html").read_text())
    assert json.dumps(key) in page.text
    assert {"svg", "rect", "circle", "table"} <= page.tags
    assert not page.tags & {"script", "link", "img"}
    assert not page.attributes & {"src", "href"}
