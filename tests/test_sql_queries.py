"""Queries over files: seeded ones against the reference, and the rules of windows and keys by example."""

import json

import duckdb
import numpy as np
import pyarrow as pa
import pytest

import random_cases as cases
import reference
from online import HOUR, TICK, at, event
from reference import duration
from sql_jobs import DAYS, HOURLY_TOTALS, HOURS, counts, instant, microseconds, refused, rows, sql, table, totals
from sql_reference import Hop, Session, call, groups, result, tumble

KEYS = {
    "account": lambda row: row["account"],
    "shop": lambda row: row["shop"],
    "flag": lambda row: row["flag"],
    "born": lambda row: row["born"],
    "cents > 0": cases.strict(lambda cents: cents > 0, "cents"),
    "shop || till": cases.strict(lambda shop, till: shop + till, "shop", "till"),
    "coalesce(shade, 'none')": lambda row: "none" if row["shade"] is None else row["shade"],
}
HAVINGS = {
    "count(*) > 1": lambda group: len(group) > 1,
    "max(small) >= 0": lambda group: any(row["small"] is not None and row["small"] >= 0 for row in group),
    "count(price) < count(*) OR count(*) = 1": lambda group: len(group) == 1 or None in [r["price"] for r in group],
}
WINDOWS = ["tumble", "hop", "session", "lifetime"]


def random_window(rng, kind, timeline):
    length = duration(rng.choice(timeline.lengths + timeline.hops))
    offset = rng.choice([0, timeline.grain, -timeline.grain, 1, 3 * length + timeline.grain])
    match kind:
        case "tumble":
            return tumble(length, offset)
        case "hop":
            return Hop(length, length * rng.choice([2, 3, 7, 20]), offset)
        case "session":
            return Session(timeline.grain * rng.choice([1, 2, 5]))
    return None


def write_events(project, rng, timeline):
    events = cases.random_events(rng, timeline, 250)
    project.write("events.parquet", pa.Table.from_pylist(events, cases.EVENT_SCHEMA))
    return events


def check(output, key_count, window, expected):
    """The output has the keys, any window's bounds, and then the results. `expected` maps the former to the latter."""
    width = key_count + (2 if window else 0)
    actual = {}
    for row in output.to_pylist():
        values = list(row.values())
        actual[*values[:key_count], *map(microseconds, values[key_count:width])] = values[width:]
    assert len(actual) == len(output), "a window has two rows"
    assert actual.keys() == expected.keys()
    for group, results in expected.items():
        for name, wanted, got in zip(output.column_names[width:], results, actual[group], strict=True):
            assert reference.matches(wanted, got), (name, group, wanted, got)


class TestAgainstTheReference:
    @pytest.mark.parametrize("column", [name for name, column in cases.INPUTS.items() if column.operations])
    def test_every_operation_on(self, project, rng, column):
        timeline = cases.random_timeline(rng)
        events = write_events(project, rng, timeline)
        window = random_window(rng, rng.choice(WINDOWS[:3]), timeline)
        aggregations = [one for one in cases.every_aggregation(rng, column) if "lists" not in one]
        calls = ", ".join(f"{call(one)} AS {one['operation']}_result" for one in aggregations)
        query = f"SELECT account, window_start, window_end, {calls} FROM events GROUP BY account, {window.sql()}"
        expected = {
            group: [result(one, part) for one in aggregations]
            for group, part in groups(events, lambda row: (row["account"],), window).items()
        }
        check(table(project, query, source="events.parquet"), 1, window, expected)

    @pytest.mark.parametrize("seed", range(10))
    @pytest.mark.parametrize("kind", WINDOWS)
    def test_random_query(self, project, rng, kind, seed):
        timeline = cases.random_timeline(rng)
        events = write_events(project, rng, timeline)
        window = random_window(rng, kind, timeline)
        keys = rng.sample(list(KEYS), seed % 4)
        where, having = rng.choice([None, *cases.FILTERS]), rng.choice([None, None, *HAVINGS])
        aggregations = []
        for _ in range(5):
            input_ = rng.choice(["price", "small", *cases.NUMERIC_EXPRESSIONS])
            aggregation = rng.choice(cases.every_aggregation(rng, "price")) | {"input_column": input_}
            aggregations.append((aggregation, rng.choice([None, rng.choice(list(cases.FILTERS))])))
        aggregations.append(({"operation": "count"}, rng.choice([None, *cases.FILTERS])))

        selected = [f"{key} AS key{i}" for i, key in enumerate(keys)] + (["window_start, window_end"] if window else [])
        for i, (aggregation, only) in enumerate(aggregations):
            selected.append(call(aggregation) + (f" FILTER (WHERE {only})" if only else "") + f" AS result{i}")
        grouping = [rng.choice([key, f"key{i}", str(i + 1)]) for i, key in enumerate(keys)]
        if window:
            grouping.insert(rng.randint(0, len(grouping)), window.sql())
        clauses = {"WHERE": where, "GROUP BY": ", ".join(grouping), "HAVING": having}
        query = f"SELECT {', '.join(selected)} FROM events " + " ".join(f"{k} {v}" for k, v in clauses.items() if v)

        def passing(condition, part):
            return [row for row in part if condition is None or cases.FILTERS[condition](row)]

        events = [row | {text: compute(row) for text, compute in cases.NUMERIC_EXPRESSIONS.items()} for row in events]
        found = groups(passing(where, events), lambda row: tuple(KEYS[key](row) for key in keys), window)
        expected = {
            group: [result(aggregation, passing(only, part)) for aggregation, only in aggregations]
            for group, part in found.items()
            if having is None or HAVINGS[having](part)
        }
        options = [] if window else ["--event-time", "ts"]
        print(query)
        check(table(project, query, *options, source="events.parquet"), len(keys), window, expected)


@pytest.mark.parametrize(
    "window",
    [DAYS, "HOP(ts, INTERVAL 1 DAY, INTERVAL 7 DAY)", "SESSION(ts, INTERVAL 6 HOUR)", "small"],
    ids=WINDOWS,
)
def test_neither_threads_nor_the_order_of_rows_change_a_byte(project, window):
    events, _ = cases.large_tables(2000, events=150_000, spine_rows=1)
    project.write("events.parquet", events)
    shuffled = events.take(np.random.default_rng(1).permutation(len(events)))
    for part in range(5):
        project.write(f"shuffled/{part}.parquet", shuffled.slice(part * 30_000, 30_000))
    calls = "count(*), sum(spiky), var_pop(price), last_k(page, 2), approx_count_distinct(page)"
    query = f"SELECT account, {calls} FROM events GROUP BY account, {window}"
    options = ["--event-time", "ts"] if window == "small" else []
    one = sql(project, query, *options, "--threads", 1, source="events.parquet")
    four = sql(project, query, *options, "--threads", 4, source="shuffled")
    assert counts(one.stderr)["wrote"] > 2000
    assert one.stdout.splitlines() == four.stdout.splitlines()


def answer(project, query, *events, options=()):
    """The values of each row."""
    project.write("events.jsonl", list(events))
    return [tuple(row.values()) for row in rows(project, query, *options, source="events.jsonl")]


def bounds(project, window, *times):
    query = f"SELECT window_start, window_end, count(*) FROM events GROUP BY {window}"
    return [(instant(start), instant(end), n) for start, end, n in answer(project, query, *map(event, times))]


class TestWindows:
    def test_a_window_has_its_start_but_not_its_end_and_empty_ones_give_no_row(self, project):
        found = bounds(project, HOURS, "01:00", at("02:00") - TICK, "02:00", "05:30")
        assert found == [(at(start), at(start) + HOUR, n) for start, n in (("01:00", 2), ("02:00", 1), ("05:00", 1))]

    @pytest.mark.parametrize(("offset", "day"), [("", "Thursday"), (", INTERVAL 4 DAY", "Monday")])
    def test_weeks_start_on(self, project, offset, day):
        found = bounds(project, f"TUMBLE(ts, INTERVAL 7 DAY{offset})", "12:00", instant("1969-12-01T12:00"))
        assert [f"{start:%A %H:%M}" for start, _, _ in found] == [f"{day} 00:00"] * 2

    def test_a_hop_of_one_slide_tumbles(self, project):
        found = bounds(project, "HOP(ts, INTERVAL 1 HOUR, INTERVAL 60 MINUTE)", "01:30")
        assert found == [(at("01:00"), at("02:00"), 1)]

    def test_a_hop_may_have_a_hundred_thousand_slides(self, project):
        project.write("events.jsonl", [event("01:00")])
        query = "SELECT count(*) AS n FROM events GROUP BY HOP(ts, INTERVAL 1 SECOND, INTERVAL 100000 SECOND)"
        assert table(project, query, source="events.jsonl")["n"].to_pylist() == [1] * 100_000

    def test_a_session_spans_exactly_its_gap_and_no_more(self, project):
        found = bounds(project, "SESSION(ts, INTERVAL 1 HOUR)", "02:00", at("03:00") + TICK, "01:00")
        assert found == [(at("01:00"), at("03:00"), 2), (at("03:00") + TICK, at("04:00") + TICK, 1)]

    @pytest.mark.parametrize("length", ["INTERVAL '1 hour'", "INTERVAL '1' HOUR", "INTERVAL (30 * 2) MINUTES"])
    def test_lengths_as_duckdb_spells_them(self, project, length):
        assert bounds(project, f"tumble(ts, {length})", "01:30") == [(at("01:00"), at("02:00"), 1)]

    def test_the_time_may_be_an_expression(self, project):
        window = "TUMBLE(ts + INTERVAL 45 MINUTE, INTERVAL 1 HOUR)"
        assert bounds(project, window, "01:30") == [(at("02:00"), at("03:00"), 1)]

    def test_bounds_may_be_used_in_expressions_and_having(self, project):
        query = f"""SELECT hour(window_end), epoch(window_end - window_start), sum(amount) FROM events
                    GROUP BY {HOURS} HAVING hour(window_start) > 1"""
        assert answer(project, query, event("01:00", 1), event("02:00", 10)) == [(3, 3600, 10)]

    def test_a_file_has_no_late_rows(self, project):
        project.write("events.jsonl", [event(at("01:00", 400), 1), event("02:00", 10), event(at("03:00", -400), 100)])
        run = sql(project, HOURLY_TOTALS, source="events.jsonl")
        assert totals(map(json.loads, run.stdout.splitlines())) == [("03:00", 100), ("02:00", 10), ("01:00", 1)]
        assert counts(run.stderr) == {"read": 3, "wrote": 3}


class TestKeysAndResults:
    EVENTS = (event("02:10", 1, 10), event("01:20", 10, 9), event("01:30", 100, 10), event("01:40", 1000, 10))

    @pytest.mark.parametrize("grouping", ["ALL", "1, 2", "who, start", f"{HOURS}, user", f"USER, {HOURS}, who"])
    def test_ways_to_group_give_rows_by_key_and_then_window(self, project, grouping):
        query = f"SELECT user AS who, {HOURS} AS start, sum(amount) FROM events GROUP BY {grouping}"
        found = [(who, instant(start), total) for who, start, total in answer(project, query, *self.EVENTS)]
        assert found == [(9, at("01:00"), 10), (10, at("01:00"), 1100), (10, at("02:00"), 1)]

    @pytest.mark.parametrize(
        "query",
        [
            "SELECT user FROM events GROUP BY user",
            "SELECT sum(amount) FROM events GROUP BY user",
            "SELECT count(*), count(DISTINCT user), max(amount) - min(amount) FROM events",
            "SELECT user * 2 + count(*), round(sum(amount) / count(*), 1) FROM events GROUP BY user",
            "SELECT user, sum(amount) AS total FROM events GROUP BY user HAVING total > 10",
            "SELECT user, 'text', 1.5::double, NULL FROM events GROUP BY user HAVING min(amount) = 1 AND user > 0",
            "SELECT e.user, sum(e.amount) FROM events AS e WHERE e.amount BETWEEN 5 AND 500 GROUP BY e.user",
            'select "USER", Sum(Amount) /* all */ from events group by 1; -- the end',
            "FROM events SELECT user % 2 AS odd, max(printf('%05d', amount)) WHERE user IN (9, 10) GROUP BY odd",
            "SELECT CASE WHEN amount < 50 THEN 'low' ELSE 'high' END, count(*) FROM events GROUP BY ALL",
            "SELECT [user, 1] AS pair, max({'amount': amount, 'user': user}) FROM events GROUP BY pair",
            "SELECT user, sum(list_sum(list_transform([1, 2], x -> x * amount))) FROM events GROUP BY user",
            "SELECT user, count(*), sum(amount) FILTER (amount < 0) FROM events GROUP BY user",
            "SELECT user, count(*) FROM events WHERE amount < 0 GROUP BY user",
        ],
    )
    def test_as_duckdb_answers(self, project, query):
        connection = duckdb.connect()
        connection.register("events", pa.Table.from_pylist(list(self.EVENTS)))
        assert sorted(answer(project, query, *self.EVENTS)) == sorted(connection.sql(query).fetchall())

    def test_null_is_a_key_like_any_other(self, project):
        events = [event("01:00", 1, None), event("01:00", 10, ""), event("01:00", 100, None), {"amount": 1000}]
        query = "SELECT user, sum(amount) FROM events GROUP BY user"
        assert dict(answer(project, query, *events)) == {None: 1101, "": 10}

    def test_operations_keep_their_own_meanings(self, project):
        query = "SELECT variance(amount), mean(amount), last_k(amount, 2), approx_quantile(amount, [0, 1]) FROM events"
        events = [event("02:00", 4), event("01:00", 8)]
        assert answer(project, query, *events, options=["--event-time", "ts"]) == [(4, 6, [4, 8], [4, 8])]

    @pytest.mark.parametrize(
        ("by_position", "by_name"),
        [
            ("top_k(amount, 2)", "top_k(amount, k := 2)"),
            ("approx_count_distinct(amount, 4)", 'approx_count_distinct(amount, "precision" := 4)'),
            ("approx_quantile(amount, 0.3, 0.2)", "approx_quantile(amount, relative_error := 0.2, quantile := 0.3)"),
        ],
    )
    def test_parameters_go_by_position_or_by_name(self, project, by_position, by_name):
        events = [event("01:00", amount) for amount in range(500)]
        ((first, second),) = answer(project, f"SELECT {by_position} AS a, {by_name} AS b FROM events", *events)
        assert first == second

    def test_a_sum_that_does_not_fit_is_an_error(self, project):
        project.write("events.jsonl", [event("01:00", 2**62)] * 2)
        refused(
            project,
            "SELECT sum(amount) AS total FROM events",
            source="events.jsonl",
            saying=["sum(amount)", "range"],
            status=1,
        )
