"""`tilesaw explain` and POST /v1/explain: the value is a read's or a backfill's, and what is listed accounts for it."""

import json
import math
import re
import unicodedata
from collections import Counter
from datetime import datetime

import pyarrow as pa
import pytest

import random_cases as cases
import reference
from online import COLUMNS, DAY, HOUR, LAST_HOUR, MIDNIGHT, SECOND, at, command, event, logged, opened, prepare
from project import TOTAL
from server import KEYS, READ_KEY, WRITE_KEY, Server, compact
from shell import blocks
from streams import Topic, Worker
from test_online_model import as_datetime, as_table
from test_properties import define
from tilesaw import Client, DataError, DefinitionError

CUTOFF = 19_800 * reference.duration("1d")
RECENT = "v__total_1h"
EVERY_KIND = [
    "1d",
    "lifetime",
    {"length": "90m", "hop": "5m"},
    {"length": "6h", "kind": "hopping"},
    {"length": "5h", "kind": "sliding"},
    {"length": "12h", "offset": "1h"},
    {"length": "4h", "kind": "sliding", "offset": "10m"},
    {"length": "2h", "count": 3},
]


def micros(text):
    return -math.inf if text is None else (datetime.fromisoformat(text) - cases.EPOCH) // cases.MICROSECOND


def iso(instant):
    return as_datetime(instant).isoformat()


def within(span, closed, events):
    start, end = micros(span["start"]), micros(span["end"])
    return [one for one in events if (start < one[0] <= end if closed == "right" else start <= one[0] < end)]


def explain(project, *options, feature=TOTAL, status=0):
    return json.loads(command(project, "explain", "--feature", feature, "--json", *options, status=status).stdout)


def ask(server, feature, inputs, **options):
    return server.post("/v1/explain/default", {"feature": feature, "inputs": inputs} | options)


def listed(window):
    return [(tile["from"], tile["value"]) for tile in window["tiles"]], [one["value"] for one in window["events"]]


class Case:
    """One key's events, at different times: two days of history, and then a quiet stream that ends in a burst."""

    def __init__(self, project, rng, views):
        self.project, self.definitions = project, define(views)
        minute, hour = reference.duration("1m"), reference.duration("1h")
        times = {CUTOFF + rng.randrange(-48 * hour, 3 * hour) for _ in range(250)}
        times |= {CUTOFF + rng.randint(-600, 36) * 5 * minute + rng.choice([0, 0, 1]) for _ in range(120)}
        times |= {CUTOFF + 3 * hour - rng.randrange(minute // 3) for _ in range(90)}
        times |= {CUTOFF + 3 * hour + rng.randrange(reference.SECOND) for _ in range(3)}
        drawn = cases.random_events(rng, cases.random_timeline(rng), len(times))
        self.events = [one | {"ts": time, "account": 7} for one, time in zip(drawn, sorted(times), strict=False)]
        self.time = max(times) + 1
        project.write("features.yaml", json.dumps(self.definitions))
        project.write("events.parquet", as_table(self.events))
        with project.open() as store:
            store.compact(as_datetime(CUTOFF))
            store.ingest("events", as_table([one for one in self.events if one["ts"] >= CUTOFF]))

    def features(self):
        for alias, view in self.definitions["views"].items():
            for name, aggregation, window in reference.features_of(view):
                yield f"{alias}__{name}", view, aggregation, window

    def check(self, explanation, view, aggregation, window):
        """Each event is in just one listed part, and each part has the reference's value. Counts the parts."""
        history = [(one["ts"], None, one) for one in self.events]
        edge = reference.leading_edge(view, self.time, [time for time, *_ in history])
        assert micros(explanation["leading_edge"]["time"]) == edge
        offset, closed = reference.duration(window.get("offset", "0s")), view.get("closed", "left")
        step = reference.duration(window["length"]) if "count" in window else 0
        assert len(explanation["windows"]) == window.get("count", 1)
        seen = Counter()
        for age, shown in enumerate(reversed(explanation["windows"])):
            bounds = reference.bounds(view | window, edge, offset + age * step)
            assert (micros(shown["start"]), micros(shown["end"]), shown["closed"]) == (*bounds, closed)
            assert shown["more_tiles"] == shown["more_events"] == 0
            times = []
            for part in [shown, *shown["tiles"]]:
                events = within(part, closed, history)
                wanted = reference.bucketed(aggregation, events)
                assert reference.matches(wanted, as_from_arrow(aggregation, part["value"])), (aggregation, part)
                if part is not shown:
                    assert all((time < CUTOFF) == (part["from"] == "compaction") for time, *_ in events)
                    times += [time for time, *_ in events]
            rows = {time: row for time, _, row in history}
            for one in shown["events"]:
                times.append(micros(one["time"]))
                self.check_event(one, rows[times[-1]], aggregation)
            assert sorted(times) == [time for time, *_ in within(shown, closed, history)], (aggregation, window)
            seen += Counter([tile["from"] for tile in shown["tiles"]] + ["event"] * len(shown["events"]))
        return seen

    @staticmethod
    def check_event(shown, row, aggregation):
        value = row.get(aggregation.get("input_column"))
        if "lists" in aggregation:  # Nulls at the end are not kept.
            value = list(value or [])
            while value and value[-1] is None:
                value.pop()
        assert (shown.get("value"), shown.get("bucket")) == (value, row.get(aggregation.get("bucket")))


def as_from_arrow(aggregation, value):
    """The reference takes frequencies as pairs, and JSON has their keys as text."""
    if value is None or aggregation["operation"] not in ("histogram", "approx_top_k"):
        return value
    if "bucket" in aggregation:
        inner = {name: setting for name, setting in aggregation.items() if name != "bucket"}
        return {label: as_from_arrow(inner, one) for label, one in value.items()}
    if isinstance(value, list):
        return [as_from_arrow(aggregation, one) for one in value]
    read = {"page": str, "price": float}.get(aggregation["input_column"], int)
    return [(read(key), count) for key, count in value.items()]


def view_of(aggregations, **settings):
    view = {"source": "events", "keys": ["account"], "aggregations": []} | settings
    for aggregation in aggregations:
        cases.add_aggregation(view, aggregation, EVERY_KIND)
    return view


class TestAgainstTheReference:
    @pytest.mark.parametrize(
        ("column", "settings", "extra"),
        [
            ("small", {}, {}),
            ("price", {"closed": "right", "leading_edge": "latest_event_time"}, {}),
            ("page", {}, {"bucket": "shade"}),
            ("marks", {}, {}),
        ],
    )
    def test_tiles_and_events_account_for_every_operation_in_every_window(self, project, rng, column, settings, extra):
        aggregations = [one | extra for one in [{"operation": "count"}, *cases.every_aggregation(rng, column)]]
        case = Case(project, rng, [view_of(aggregations, **settings)])
        seen = Counter()
        with Server(project) as server:
            values = server.read({"account": 7}, at=iso(case.time)).json()["features"]
            for name, *definition in case.features():
                explanation = ask(server, name, {"account": 7}, at=iso(case.time), limit=1000).json()
                assert (explanation["unavailable"], [explanation["value"]]) == (None, values[name]), name
                seen += case.check(explanation, *definition)
        assert min(seen[part] for part in ("compaction", "stream", "event")) > len(values) / 2, seen

    @pytest.mark.parametrize("origin", ["store", "history"])
    @pytest.mark.parametrize("settings", [{}, {"closed": "right", "leading_edge": "latest_event_time"}])
    def test_the_command_line_agrees_with_get(self, project, rng, origin, settings):
        case = Case(project, rng, [view_of([{"input_column": "small", "operation": "sum"}], **settings)])
        case.time += 7 * reference.SECOND
        row = ["account=7", "--at", iso(case.time)]
        values = json.loads(command(project, "get", *row).stdout)
        for name, *definition in case.features():
            forced = ["--history"] if origin == "history" else []
            explanation = explain(project, *row, "--limit", 1000, *forced, feature=name)
            assert (explanation["from"], explanation["value"]) == (origin, values[name])
            assert case.check(explanation, *definition).total() > 0

    def test_every_type_of_input_has_the_value_of_a_read(self, project, rng):
        aggregations = [one for column in cases.INPUTS for one in rng.sample(cases.every_aggregation(rng, column), 3)]
        view = {"source": "events", "keys": ["account"], "aggregations": []}
        for aggregation in aggregations + [{"input_column": column, "operation": "last"} for column in cases.INPUTS]:
            cases.add_aggregation(view, aggregation, ["1d"])
        case = Case(project, rng, [view])
        with Server(project) as server:
            values = server.read({"account": 7}, at=iso(case.time)).json()["features"]
            for name, _, aggregation, _ in case.features():
                explanation = ask(server, name, {"account": 7}, at=iso(case.time), limit=1000).json()
                (window,) = explanation["windows"]
                assert [explanation["value"]] == [window["value"]] == values[name], name
                if aggregation["operation"] == "last" and "lists" not in aggregation:
                    parts = [(micros(one["time"]), one["value"]) for one in window["events"]]
                    parts += [(micros(tile["start"]), tile["value"]) for tile in window["tiles"]]
                    assert max(part for part in parts if part[1] is not None)[1] == explanation["value"], name

    def test_late_and_tied_events_add_up(self, project, store_named, rng):
        project.store = store_named("store")
        total = {"input_column": "amount", "operation": "sum", "name": "total", "windows": ["lifetime", "1d"]}
        history = [event(MIDNIGHT - rng.randint(1, 3000) * 60 * SECOND, rng.randrange(99)) for _ in range(2000)]
        opened(project, *history, aggregations=[json.dumps(total), "{operation: count, windows: [1d]}"]).close()
        with Server(project) as server:
            for batch in range(12):
                times = [at("01:00") + (4 * batch - rng.choice([0, 0, 1, 2, 900])) * SECOND for _ in range(25)]
                server.ingest([event(time, rng.randrange(99)) for time in times]).json()
                when = (max(times) + SECOND).isoformat()
                for name, (value,) in server.read({"user": 1}, at=when).json()["features"].items():
                    (window,) = ask(server, name, {"user": 1}, at=when, limit=1000).json()["windows"]
                    assert sum(part.get("value", 1) for part in window["tiles"] + window["events"]) == value


@pytest.fixture
def streamed(project):
    """History has 1 and 10 before the cutoff, and 100 after it. The stream has 1000."""
    history = [event(at("12:00", -1)), event(at("23:40", -1), 10), event("00:05", 100)]
    store = opened(project, *history, aggregations=[LAST_HOUR, "{input_column: amount, operation: sum, name: total}"])
    store.ingest("events", [event("00:10", 1000)])
    store.close()
    return project


class TestCommand:
    def test_it_prints_what_the_manual_shows(self, project):
        view = {"source": "payments", "keys": ["user_id"]}
        view["aggregations"] = [{"input_column": "amount", "operation": "sum", "windows": ["7d"]}]
        definitions = {"sources": {"payments": {"path": "events.csv", "timestamp": "ts"}}, "views": {"spend": view}}
        project.write("features.yaml", json.dumps(definitions))
        project.write("events.csv", "user_id,ts,amount\n42,2024-07-23 09:20,10\n42,2024-07-27 18:00,35\n")
        with project.open() as store:
            store.compact("2024-07-29")
            for clock, amount in [("00:12:30", 8), ("02:41:07", 12)]:
                store.ingest("payments", [{"user_id": 42, "ts": f"2024-07-29 {clock}", "amount": amount}])
        text = project.run(*blocks("docs/explain.md", "sh")[0].split()[1:]).stdout
        assert re.sub(r"(compacted +)\S+,", r"\g<1>2024-07-29T01:00:04Z,", text) == blocks("docs/explain.md", "text")[0]

    def test_history_can_be_forced(self, streamed):
        explanation = explain(streamed, "user=1", "--at", at("00:30"), "--history")
        assert (explanation["from"], explanation["why_history"], explanation["value"]) == ("history", None, 111)
        assert listed(explanation["windows"][0]) == ([], [1, 10, 100])

    def test_a_time_before_the_cutoff_is_explained_from_history(self, streamed):
        explanation = explain(streamed, "user=1", "--at", at("23:00", -1))
        assert (explanation["from"], explanation["value"]) == ("history", 1)
        assert "the cutoff is 2024-03-10T00:00:00Z" in explanation["why_history"]

    def test_so_is_a_feature_that_is_not_compacted(self, streamed):
        streamed.define("events.jsonl", aggregations=["{input_column: amount, operation: max}"])
        explanation = explain(streamed, "user=1", "--at", at("00:30"), feature="v__amount_max_lifetime")
        assert (explanation["from"], explanation["value"]) == ("history", 100)
        assert "not compacted" in explanation["why_history"]

    def test_without_a_store_none_is_made(self, project):
        before = project.files()
        text = command(project, "explain", "user=1", "--feature", TOTAL).stdout
        assert text.startswith(f"{TOTAL} = 1001.5\n")
        assert "history, as in a backfill (there is no store)" in text
        assert project.files() == before

    def test_a_store_that_is_named_must_exist(self, project):
        run = command(project, "explain", "user=1", "--feature", TOTAL, "--store", "elsewhere", status=1)
        assert "there is no store" in run.stderr

    def test_an_unavailable_value_has_its_reason_and_bounds(self, streamed):
        explanation = explain(streamed, "user=1", "--at", at("00:30", 5), feature=RECENT, status=3)
        assert (explanation["from"], explanation["value"]) == ("store", None)
        assert "overdue" in explanation["unavailable"]
        (window,) = explanation["windows"]
        assert (window["start"], listed(window)) == ("2024-03-14T23:30:00Z", ([], []))

    @pytest.mark.parametrize("origin", [[], ["--history"]])
    def test_an_unknown_key_has_an_empty_window(self, streamed, origin):
        run = command(streamed, "explain", "user=404", "--feature", TOTAL, "--at", at("00:30"), *origin)
        assert run.stdout.startswith(f"{TOTAL} = null\n")
        assert run.stdout.endswith("nothing is in it\n")

    @pytest.mark.parametrize(("origin", "newest"), [([], "00:10:00"), (["--history"], "00:05:00")])
    def test_the_leading_edge_can_be_chosen(self, streamed, origin, newest):
        options = ["--at", at("05:00"), "--leading-edge", "latest_event_time", *origin]
        edge = explain(streamed, "user=1", *options, feature=RECENT)["leading_edge"]
        reason = "just past the source's newest event"
        assert edge == {"kind": "latest_event_time", "time": f"2024-03-10T{newest}.000001Z", "reason": reason}

    def test_what_is_past_the_limit_is_counted(self, project):
        events = [event(MIDNIGHT + hour * HOUR + i * SECOND, hour) for hour in range(5) for i in range(8)]
        events += [event(MIDNIGHT + hour * HOUR, hour) for hour in range(5, 9)]
        with logged(project, aggregations=["{input_column: amount, operation: sum, windows: [1d]}"]) as store:
            store.ingest("events", events)
        options, name = ["user=1", "--at", at("12:00"), "--limit", 2], "v__amount_sum_1d"
        (window,) = explain(project, *options, feature=name)["windows"]
        assert listed(window) == ([("stream", 0), ("stream", 8)], [7, 8])
        assert (window["more_tiles"], window["more_events"]) == (3, 2)
        text = command(project, "explain", *options, "--feature", name, "--history").stdout
        assert "earlier events  42 not listed" in text

    def test_a_log_is_the_history_of_a_source_without_one(self, project):
        with logged(project) as store:
            store.ingest("events", [event("01:00"), event("03:00", 10)])
            store.compact(at("05:00"))
        explanation = explain(project, "user=1", "--at", at("02:00"))
        assert (explanation["from"], explanation["value"]) == ("history", 1)
        assert listed(explain(project, "user=1", "--at", at("06:00"))["windows"][0]) == ([("compaction", 11)], [])

    def test_history_lists_only_what_a_backfill_counts(self, project):
        kept = [event("01:00", 1, id=1), event("01:00", 10, id=2), event("02:00", 100, id=None)]
        others = [event("03:00", -5, id=3), event("03:00", 7, user=2, id=4), event("03:00", 7, user=None, id=5)]
        prepare(project, *kept, *kept, *others, id="id", view="where: amount > 0")
        explanation = explain(project, "user=1")
        assert sorted(listed(explanation["windows"][0])[1]) == [1, 10, 100, 100]
        assert (explanation["value"], explanation["where"]) == (211, "amount > 0")

    @pytest.mark.parametrize(
        ("time", "settings"),
        [
            ("1710032400", {"timestamp_unit": "s"}),
            ("10|03|2024 02:00", {"timestamp_format": "%d|%m|%Y %H:%M", "timezone": "Europe/Berlin"}),
        ],
    )
    def test_history_has_its_own_way_of_writing_times(self, project, time, settings):
        project.write("events.csv", f"user,ts,amount\n1,{time},5\n")
        project.define(**settings)
        assert [explain(project, "user=1", "--at", at(clock))["value"] for clock in ("01:00", "01:01")] == [None, 5]

    @pytest.mark.parametrize("origin", [[], ["--history"]])
    @pytest.mark.parametrize(("keys", "row", "amounts"), [("", [], [1, 10]), ("user, shop", ["user=1", "shop="], [10])])
    def test_no_key_or_several(self, project, origin, keys, row, amounts):
        events = [event("01:00", shop="a"), event("02:00", 10, shop="")]
        with logged(project, COLUMNS | {"shop": "varchar"}, keys=keys) as store:
            store.ingest("events", events)
        explanation = explain(project, *row, *origin)
        assert (explanation["value"], listed(explanation["windows"][0])) == (sum(amounts), ([], amounts))

    def test_history_marks_the_events_that_had_not_arrived(self, project):
        arrivals = [("01:00", "01:01"), ("02:00", "09:00"), ("03:00", "09:00"), ("03:00", "05:00"), ("04:00", "05:01")]
        events = [event(time, 10 ** int(time[1]), id=time, seen=at(seen).isoformat()) for time, seen in arrivals]
        prepare(project, *events, id="id", arrival="seen", view="where: amount > 0")
        options = ["user=1", "--at", at("05:00")]
        explanation = explain(project, *options)
        (window,) = explanation["windows"]
        marks = [(one["value"], one["arrival"][11:16], one["arrived"]) for one in window["events"]]
        assert marks == [(10, "01:01", True), (100, "09:00", False), (1000, "05:00", True), (10_000, "05:01", False)]
        assert (explanation["value"], window["not_arrived"]) == (1010, 2)
        text = command(project, "explain", "--feature", TOTAL, *options).stdout
        assert "100  (not counted: arrived 2024-03-10T09:00:00Z)" in text
        edge = explain(project, *options, "--leading-edge", "latest_event_time")["leading_edge"]
        assert edge["time"] == "2024-03-10T03:00:00.000001Z"

    def test_batch_only_shows_the_stored_edge(self, project):
        prepare(project, event(at("12:00", -2)), event(at("12:00", -1), 10), view="batch_only: true\n    delay: 6h")
        compact(project, "--cutoff", at("01:00").isoformat())
        explanation = explain(project, "user=1", "--at", at("02:00"))
        edge = explanation["leading_edge"]
        assert (explanation["from"], explanation["value"], edge["time"]) == ("store", 1, "2024-03-09T00:00:00Z")
        assert "multiple of 1d that is at least 6h before" in edge["reason"]
        assert explanation["store"]["edges"] == ["2024-03-09T00:00:00Z", "2024-03-10T00:00:00Z"]
        assert listed(explain(project, "user=1", "--at", at("07:00"), "--history")["windows"][0]) == ([], [1, 10])

    def test_a_sum_out_of_range_still_has_its_tiles(self, project):
        with opened(project, *[event(at("12:00", -1), 2**62)] * 2) as store:
            assert "64-bit" in explain(project, "user=1", "--at", at("01:00"), status=3)["unavailable"]
            store.ingest("events", [event("00:10", -1)])
        explanation = explain(project, "user=1", "--at", at("01:00"))
        (tile,) = explanation["windows"][0]["tiles"]
        assert (explanation["value"], tile["value"], bool(tile["unavailable"])) == (2**63 - 1, None, True)

    @pytest.mark.parametrize(
        ("arguments", "words"),
        [
            (["user=1", "--feature", "v__totl"], "the nearest is 'v__total_1h'"),
            (["--feature", TOTAL], "lacks 'user'"),
            (["user=one", "--feature", TOTAL], "'one'"),
            (["user=\x9b2J", "--feature", TOTAL], "'\\u009b2J'"),
            (["usr=1", "--feature", TOTAL], "'usr'"),
            (["user=1"], "--feature"),
            (["user=1", "--feature", TOTAL, "--limit", "10001"], "--limit"),
            (["user=1", "--feature", TOTAL, "--service", "other"], "'other'"),
        ],
    )
    def test_mistakes(self, streamed, arguments, words):
        for origin in ([], ["--history"]):
            assert words in command(streamed, "explain", *arguments, *origin, status=2).stderr

    @pytest.mark.parametrize("options", [[], ["--history"], ["--json"]])
    def test_control_characters_do_not_reach_the_terminal(self, project, options):
        text = "a\x1b[2J\x9b31m\x07\x7f\u202e\r\nb"
        last = json.dumps({"input_column": "note", "operation": "last", "bucket": "note", "name": "n"})
        where = "where: " + json.dumps(f"note <> '{text}!'")
        with opened(project, event(at("12:00", -1), user=text, note=text), aggregations=[last], view=where) as store:
            store.ingest("events", [event("00:10", user=text, note=text)])
        row = [f"user={text}", "--at", at("01:00")]
        shown = command(project, "explain", *row, "--feature", "v__n_lifetime", *options).stdout
        assert {letter for letter in shown if unicodedata.category(letter)[0] == "C"} == {"\n"}
        assert shown.count("\\u001b[2J\\u009b31m\\u0007\\u007f\\u202e\\u000d\\u000ab") >= 6
        if "--json" in options:
            assert json.loads(shown)["value"] == {text: text}


FRAUD = """services:
  default:
    views: [v, {view: v, as: payee, keys: {user: payee}}]
    request: {price: bigint, other: varchar}
    derived:
      both: v__total_lifetime + payee__total_lifetime
      left_over: '"both" - price'
      twice: 2 * price
      same: V__TOTAL_LIFETIME
"""


class TestDerived:
    @pytest.fixture(params=[[], ["--history"]])
    def options(self, project, request):
        opened(project, event(at("12:00", -1)), event(at("13:00", -1), 10, user=2), rest=FRAUD).close()
        return ["--at", at("01:00"), *request.param]

    def test_it_explains_all_that_it_uses(self, project, options):
        explanation = explain(project, "user=1", "payee=2", "price=3", *options, feature="left_over")
        assert (explanation["value"], explanation["sql"]) == (8, '"both" - price')
        assert explanation["inputs"] == {"price": 3, "user": 1, "payee": 2}
        assert [(used["feature"], used["value"], used.get("key")) for used in explanation["uses"]] == [
            ("both", 11, None),
            (TOTAL, 1, {"user": 1}),
            ("payee__total_lifetime", 10, {"user": 2}),
        ]
        text = command(project, "explain", "user=1", "payee=2", "--feature", "both", *options).stdout
        assert "v__total_lifetime + payee__total_lifetime" in text
        assert "It uses payee__total_lifetime = 10" in text

    def test_only_the_inputs_that_matter_are_needed(self, project, options):
        assert explain(project, "payee=2", *options, feature="payee__total_lifetime")["value"] == 10
        assert explain(project, "user=2", *options, feature="SAME")["uses"][0]["value"] == 10
        assert explain(project, "price=4", *options, feature="twice")["value"] == 8
        assert "lacks 'payee'" in command(project, "explain", "user=1", "--feature", "both", *options, status=2).stderr


class TestOverHttp:
    def test_it_is_what_the_command_prints(self, streamed):
        with Server(streamed) as server, Client(server.url) as client:
            explanation = client.explain(RECENT, user=1, at=at("00:30"))
            assert explanation == explain(streamed, "user=1", "--at", at("00:30"), feature=RECENT)
            options = {"at": at("05:00"), "service": "default", "leading_edge": "latest_event_time", "limit": 0}
            explanation = client.explain(RECENT, {"user": 1}, **options)
            assert (explanation["value"], explanation["windows"][0]["more_events"]) == (1010, 1)
            with pytest.raises(DataError, match="unknown feature"):
                client.explain("other", user=1)
            with pytest.raises(DefinitionError, match="unknown service"):
                client.explain(RECENT, user=1, service="other")

    def test_a_server_never_reads_history(self, streamed):
        with Server(streamed) as server:
            explanation = ask(server, TOTAL, {"user": 1}, at=(MIDNIGHT - DAY).isoformat()).json()
        assert (explanation["from"], explanation["value"]) == ("store", None)
        assert "too far back" in explanation["unavailable"]

    def test_a_null_key_has_a_null_value(self, streamed):
        with Server(streamed) as server:
            server.ingest([event("00:20", user=0)]).json()
            explanation = ask(server, TOTAL, {"user": None}, at=at("00:30").isoformat()).json()
        assert (explanation["value"], explanation["unavailable"]) == (None, None)
        assert listed(explanation["windows"][0]) == ([], [])

    def test_bad_questions(self, streamed):
        with Server(streamed) as server:
            for body, word in [
                (b"{", "JSON"),
                ([], "feature"),
                ({"inputs": {"user": 1}}, "feature"),
                ({"feature": TOTAL, "rows": {}}, "'rows'"),
                ({"feature": TOTAL, "inputs": [1]}, "inputs"),
                ({"feature": TOTAL, "inputs": {"user": [1, 2]}}, "user"),
                ({"feature": TOTAL, "inputs": {"user": 1}, "limit": -1}, "limit"),
                ({"feature": TOTAL, "inputs": {"user": 1}, "limit": 10_001}, "limit"),
                ({"feature": TOTAL, "inputs": {"user": 1}, "at": "soon"}, "soon"),
            ]:
                server.post("/v1/explain/default", body).refuses(400, word)

    def test_a_long_series_shares_the_largest_limit(self, project):
        series = "{operation: count, windows: [{length: 1d, count: 2000, step: 1s, kind: sliding}]}"
        with logged(project, aggregations=[series]) as store:
            store.ingest("events", [event(at("01:00") + i * SECOND) for i in range(7)])
        with Server(project) as server:
            windows = ask(server, "v__count_1d_x2000", {"user": 1}, at=at("12:00").isoformat()).json()["windows"]
        assert {(len(window["events"]), window["more_events"]) for window in windows} == {(5, 2)}

    def test_it_needs_a_read_key(self, streamed):
        question = {"feature": TOTAL, "inputs": {"user": 1}}
        with Server(streamed, env=KEYS) as server:
            for request in [("POST", "/v1/explain", question), ("GET", "/v1/services"), ("GET", "/v1/status")]:
                server.request(*request).refuses(401)
                server.request(*request, Authorization=f"Bearer {WRITE_KEY}").refuses(403)
                server.request(*request, Authorization=f"Bearer {READ_KEY}", Origin="http://other.test").refuses(403)
                server.request(*request, Authorization=f"Bearer {READ_KEY}").json()

    def test_a_stream_worker_has_none_of_it(self, project, kafka):
        opened(project, stream=Topic(kafka).url).close()
        with Worker(project) as worker:
            for path in ("/", "/v1/services", "/v1/status"):
                worker.get(path).refuses(404, "worker")

    def test_a_question_with_some_inputs_left_out_does_not_upset_check(self, project):
        opened(project, rest=FRAUD).close()
        with Server(project, "--log", "served") as server:
            when = at("01:00").isoformat()
            assert ask(server, TOTAL, {"user": 1}, at=when).json()["value"] == 1
            server.read({"user": 1, "payee": 2, "price": 3, "other": ""}, at=when).json()
        command(project, "check", "--log", "served")

    def test_nothing_tells_where_the_data_is(self, project, kafka):
        project.write("hunter2.parquet", pa.table({"user": [1], "ts": [MIDNIGHT], "amount": [1]}))
        stream = {"url": kafka.url("hunter2"), "properties": {"sasl.password": "hunter2"}}
        project.define(None, query="SELECT * FROM 'hunter2.parquet'", stream=stream)
        compact(project)
        with Server(project) as server:
            answers = [server.get("/v1/services"), server.get("/v1/status"), ask(server, TOTAL, {"user": 1})]
            assert [answer.status for answer in answers] == [200] * 3
            assert not any(b"hunter2" in answer.body for answer in answers)
