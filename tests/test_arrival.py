"""Backfills that replay arrivals. The reference is given, for each row, only the events that had arrived by then."""

import json
from datetime import timedelta

import numpy as np
import pyarrow as pa
import pytest

import random_cases as cases
import reference
from on_spark import check_backfill, load, random_case
from online import COLUMNS, HOUR, at, event, logged, now, total
from project import TOTAL
from test_properties import PLAIN_SOURCE, Backfill, assert_same_bits, define, plain_view, tables
from tilesaw import Aggregation, Features, Source, View


def arrivals_of(rng, timeline, events):
    """On time, a little late, later than any window, or before the event's own time. Copies arrive apart."""
    late_share = rng.choice([0.1, 0.5, 1])

    def arrival(time):
        if rng.random() > late_share:
            return time - rng.choice([0, 0, timeline.grain])
        return rng.choice([time + timeline.grain * rng.randint(0, 4), time + 1, timeline.instant(rng, overshoot=3)])

    return [arrival(one["ts"]) for one in events]


def with_arrivals(table, arrivals):
    return table.append_column("came", pa.array(arrivals, cases.TIME))


def check(backfill, definitions, events, arrivals, spine):
    event_table, spine_table = tables(events, spine)
    actual = backfill.features(definitions, with_arrivals(event_table, arrivals), spine_table)
    expected = []
    for row in spine:
        known = [one for one, arrival in zip(events, arrivals, strict=True) if arrival <= row["ts"]]
        expected += reference.backfill(definitions, {"events": known}, [row], cases.SQL)
    backfill.compare(expected, actual, spine)


@pytest.fixture
def backfill(tilesaw_cli, tmp_path):
    return Backfill(tilesaw_cli, tmp_path)


@pytest.mark.parametrize("column", ["price", "wild", "small", "wide", "word", "pair", "tags", "marks", "vector"])
def test_every_operation_on(column, backfill, rng, timeline):
    aggregations = cases.every_aggregation(rng, column)
    views = [
        cases.fill_view(rng, timeline, plain_view([]), aggregations, windows_each=2, bucket_share=0),
        cases.fill_view(rng, timeline, cases.random_view(rng, timeline), aggregations, 1, bucket_share=0.7),
    ]
    events, spine = cases.random_events(rng, timeline, 150), cases.random_spine(rng, timeline, 40)
    definitions = define(views, cases.random_source(rng) | {"arrival": "came"})
    check(backfill, definitions, events, arrivals_of(rng, timeline, events), spine)


@pytest.mark.parametrize("seed", range(8))
def test_mixed_views_and_edges(seed, backfill, rng, timeline):
    plain = [{"operation": "count"}, {"input_column": "large", "operation": "sum"}]
    plain += [{"input_column": "price", "operation": name} for name in ("min", "max")]
    latest = plain_view([], leading_edge="latest_event_time", closed=rng.choice(["left", "right"]))
    views = [cases.fill_view(rng, timeline, view, plain, 3) for view in [latest, cases.random_view(rng, timeline)]]
    views.append(cases.random_sql_view(rng, timeline))
    events, spine = cases.random_events(rng, timeline, 150), cases.random_spine(rng, timeline, 60)
    definitions = define(views, cases.random_source(rng) | {"arrival": "came"})
    check(backfill, definitions, events, arrivals_of(rng, timeline, events), spine)


def test_crowded_sketches(backfill, rng, timeline):
    view = plain_view([])
    for aggregation in cases.every_aggregation(rng, "page"):
        cases.add_aggregation(view, aggregation, ["lifetime", {"length": timeline.lengths[-1], "kind": "sliding"}])
    events = cases.random_events(rng, timeline, 1_000, hot_share=0.9)
    definitions = define([view], PLAIN_SOURCE | {"arrival": "came"})
    spine = cases.random_spine(rng, timeline, 20, hot_share=0.9)
    check(backfill, definitions, events, arrivals_of(rng, timeline, events), spine)


@pytest.mark.parametrize("seed", range(3))
def test_a_fixed_delay(seed, backfill, rng, timeline):
    delay = timeline.lengths[seed]
    views = [cases.random_sql_view(rng, timeline), cases.random_sql_view(rng, timeline)]
    views.append(plain_view([{"operation": "count", "windows": [delay]}], leading_edge="latest_event_time"))
    events = cases.random_events(rng, timeline, 150)
    arrivals = [one["ts"] + reference.duration(delay) for one in events]
    definitions = define(views, PLAIN_SOURCE | {"arrival": delay})
    check(backfill, definitions, events, arrivals, cases.random_spine(rng, timeline, 50))


@pytest.mark.parametrize("keys", [1, 5_000])
def test_threads_memory_and_other_rows_change_nothing(keys, backfill):
    """A hot key's rows are split among threads, and each thread sees other holes."""
    events, spine = cases.large_tables(keys, events=150_000, spine_rows=45_000)
    lateness = np.random.default_rng(0).lognormal(20, 3, len(events)).astype(np.int64)
    events = with_arrivals(events, events["ts"].cast(pa.int64()).to_numpy() + lateness)
    aggregations = [
        {"operation": "count"},
        {"input_column": "price", "operation": "average"},
        {"input_column": "price", "operation": "max"},
        {"input_column": "price", "operation": "min", "bucket": "small"},
        {"input_column": "page", "operation": "first_distinct_k", "k": 2},
    ]
    view = plain_view([one | {"windows": ["1h", "7d"]} for one in aggregations])
    definitions = define([view], PLAIN_SOURCE | {"arrival": "came"})
    whole = backfill.features(definitions, events, spine, "--threads", 4)
    assert_same_bits(backfill.features(definitions, events, spine, "--threads", 1, "--memory-limit", "32MB"), whole)
    for row in range(0, len(spine), 9_000):
        known = events.filter(events["came"].to_numpy() <= spine["ts"].to_numpy()[row])
        assert_same_bits(backfill.features(define([view]), known, spine.slice(row, 1)), whole.slice(row, 1))


@pytest.mark.parametrize("seed", range(2))
def test_spark_agrees(seed, spark, tmp_path, project):
    definitions, events, others, spine = random_case(seed)
    rng = np.random.default_rng(seed)
    times = events["ts"].cast(pa.int64()).to_numpy()
    arrivals = np.where(rng.random(len(times)) < 0.5, times, rng.permutation(times))
    project.write("events.parquet", with_arrivals(events, arrivals))
    project.write("others.parquet", others)
    definitions["sources"]["events"]["arrival"] = "came"
    definitions["sources"]["others"]["arrival"] = "20s"
    check_backfill(spark, load(tmp_path, definitions), spine)


HISTORY = "user,ts,amount,came\n1,2024-03-10 10:00,1,2024-03-10 10:00\n1,2024-03-10 09:00,10,2024-03-10 11:00\n"
SPINE = "user,ts\n1,2024-03-10 10:59:59.999999\n1,2024-03-10 11:00\n"


class TestSources:
    @pytest.fixture(autouse=True)
    def files(self, project):
        project.write("events.csv", HISTORY)
        project.write("spine.csv", SPINE)

    def test_an_event_counts_from_the_very_time_of_its_arrival(self, project):
        project.define(arrival="CAME")
        assert project.totals() == [1, 11]

    def test_the_column_is_read_with_the_settings_of_the_times(self, project):
        project.write("events.csv", HISTORY.replace("2024-03-10", "10/03/2024"))
        project.define(arrival="came", timestamp_format="%d/%m/%Y %H:%M", timezone="Asia/Tokyo")
        assert project.totals() == [1, 11]

    def test_a_cache_and_an_offline_store_give_no_plain_values(self, project):
        assert project.run("materialize", "features.yaml").returncode == 0
        assert project.totals("--cache", "cache") == [11, 11]
        project.define(arrival="came")
        assert project.totals("--cache", "cache") == [1, 11]
        project.define()
        assert project.totals("--cache", "cache") == [11, 11]

    def test_other_sources_still_use_the_cache(self, project):
        definitions = define([plain_view([{"operation": "count"}], keys=["user"], source=name) for name in "ab"])
        plain = {"path": "events.csv", "timestamp": "ts"}
        project.write(
            "features.yaml", json.dumps(definitions | {"sources": {"a": plain | {"arrival": "came"}, "b": plain}})
        )
        project.backfill("--cache", "cache")
        assert "Reused 1 feature" in project.backfill("--cache", "cache").stderr
        assert [(row["v0__count_lifetime"], row["v1__count_lifetime"]) for row in project.rows("--cache", "cache")] == [
            (1, 2),
            (2, 2),
        ]

    def test_a_missing_arrival_names_its_row(self, project):
        project.write("events.csv", HISTORY + "2,2024-03-10 10:00,1,\n")
        project.define(arrival="came")
        project.refuses("events.csv, line 4", "'came'", "null")
        assert project.run("validate", "features.yaml").returncode == 1

    def test_copies_conflict_only_for_a_view_that_uses_their_arrivals(self, project):
        project.write("events.csv", HISTORY + "1,2024-03-10 09:00,10,2024-03-10 10:30\n")
        project.define(arrival="came", id="amount")
        assert project.totals() == [11, 11]
        project.define(arrival="came", id="amount", view="where: hour(came) < 11")
        project.refuses("the rows differ")

    def test_the_online_side_takes_events_with_or_without_it(self, project):
        project.define(arrival="came", id="amount")
        store = project.open()
        store.compact()
        store.ingest("events", [event("12:00", 100), event("12:01", 1000, came=at("12:05").isoformat())])
        assert store.ingest("events", [event("12:01", 1000, came=at("12:09").isoformat())]).duplicates == 1
        assert total(store) == 1111


def test_a_delay_in_python():
    events = pa.table({"user": [1], "ts": [at("10:00")]})
    source = Source("events", data=events, timestamp="ts", arrival=timedelta(seconds=30))
    features = Features([View("v", source=source, keys=["user"], aggregations=[Aggregation(operation="count")])])
    spine = pa.table({"user": [1, 1], "ts": [at("10:00:29"), at("10:00:30")]})
    assert features.backfill(spine)["v__count_lifetime"].to_pylist() == [0, 1]


@pytest.mark.parametrize("declared", [{}, {"came": "timestamptz"}])
@pytest.mark.usefixtures("on_each_store")
def test_the_log_records_arrival(declared, project):
    store, reads = logged(project, COLUMNS | declared, arrival="came"), []
    for amount in [1, 10, 100]:
        store.ingest("events", [event(now() - HOUR, amount)])
        reads.append((time := now(), total(store, time)))
    project.write("spine.jsonl", [{"user": 1, "ts": time.isoformat()} for time, _ in reads])
    assert (
        project.totals("--store", project.store, spine="spine.jsonl") == [1, 11, 111] == [value for _, value in reads]
    )


def test_an_ingested_event_may_say_when_it_arrived(project):
    store = logged(project, COLUMNS | {"came": "timestamptz"}, arrival="came")
    store.ingest("events", [event("09:00", 1), event("09:00", 10, came=at("11:00").isoformat())])
    project.write("spine.csv", SPINE + f"1,{now().isoformat()}\n")
    assert [row[TOTAL] for row in project.rows()] == [None, 10, 11]
