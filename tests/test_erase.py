"""An erased key is gone from every read and every byte of the store, and stays gone."""

import json
import random
import re
import subprocess
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from on_dynamo import Inside, store_url
from on_redis import keys_of, repeating, url_of
from online import DAY, HOUR, MIDNIGHT, at, command, counts, event, logged, now, opened, prepare, total
from project import PROGRAM, SUM, TOTAL
from server import Server
from streams import Topic, catch_up, outcomes
from tilesaw import DataError, DefinitionError, Features

GONE, KEPT = "forget-me-5b1e7c", "keep-me-90d2af"
YESTERDAY = at("12:00", -1)
TEXT_COLUMNS = {"user": "varchar", "ts": "timestamptz", "amount": "bigint", "shop": "varchar"}
OTHER_VIEWS = """
  pair: {source: events, keys: [shop, user], aggregations: [{operation: count}]}
  daily: {source: events, keys: [user], batch_only: true, delay: 0s, aggregations: [{operation: count}]}
  shop:
    source: events
    keys: [shop]
    leading_edge: latest_event_time
    aggregations:
      - {input_column: user, operation: last_k, k: 3}
      - {input_column: amount, operation: sum, windows: [1h, lifetime]}
"""
READERS = {"STRING": ["GET"], "HASH": ["HGETALL"], "ZSET": ["ZRANGE", 0, -1]}


def folder_bytes(folder):
    return b"".join(file.read_bytes() for file in Path(folder).iterdir())


@pytest.fixture(params=["folder", "valkey", "valkey_cluster", "on_moto"])
def stored_bytes(request, project):
    """Runs the test on each kind of store. Gives a function that reads all that the store holds, past the engine."""
    if request.param == "folder":
        project.store = str(project.folder / "store")
        return lambda: folder_bytes(project.store)
    server = request.getfixturevalue(request.param)
    if request.param == "on_moto":
        project.store = store_url(server)
        inside = Inside(server, project.store)
        return lambda: b"".join(
            item["p"]["B"] + item["v"]["B"]
            for table in [None, *inside.generations()]
            for item in inside.items(table=table)
        )
    project.store = url_of(server)

    def read(key, node):
        kind = node.call("TYPE", key)
        name, *arguments = READERS[(kind.decode() if isinstance(kind, bytes) else kind).upper()]
        return node.call(name, key, *arguments)

    return lambda: repr([read(key, node) for key, node in keys_of(project, server).items()]).encode()


def erase(project, *arguments, status=0):
    return command(project, "erase", *arguments, *(["--store", project.store] if project.store else []), status=status)


def random_events(rng, count, start, hours):
    return [
        event(start + rng.random() * hours * HOUR, rng.randrange(1000), user, shop=rng.choice("abc"))
        for user in rng.choices([GONE, KEPT, "other"], k=count)
    ]


def assert_reads_are_of(project, store, events):
    """The backfill that they are compared with knows nothing of the store."""
    users, shops = zip(*((user, shop) for user in (GONE, KEPT, "other") for shop in "abc"), strict=True)
    rows = pa.table({"user": users, "shop": shops})
    features = Features.load(project.folder / "features.yaml", data={"events": pa.Table.from_pylist(events)})
    for instant in (at("06:00"), at("23:00")):
        expected = features.backfill(rows.append_column("ts", pa.array([instant] * len(rows)))).drop_columns("ts")
        assert store.get(rows, at=instant).to_pylist() == expected.to_pylist()


def without_gone(events):
    return [one for one in events if one["user"] != GONE]


def test_it_leaves_every_view_and_every_byte_and_no_compaction_brings_it_back(project, stored_bytes):
    rng = random.Random(1)
    history = random_events(rng, 3000, MIDNIGHT - 9 * DAY, 9 * 24 - 1)
    # Dense enough for its record to be sliced.
    dense = "{input_column: amount, operation: sum, name: dense, windows: [{length: 2d, kind: sliding}]}"
    definition = {"aggregations": [SUM, dense], "rest": OTHER_VIEWS}
    opened(project, *history, view="where: amount > 500", **definition)
    earlier = project.open()
    store = opened(project, *history, **definition)
    batches = [random_events(rng, size, MIDNIGHT, 4) for size in (1, 3, 40, 2000)]
    batches += [[event("05:30", 7, GONE, shop="a")], [event(YESTERDAY, 5, GONE, shop="a")]]
    for batch in batches:
        store.ingest("events", batch)
    live = [one for batch in batches[:-1] for one in batch]
    assert_reads_are_of(project, store, history + live)
    kept_before = earlier.get(user=KEPT, shop="a", at=at("23:00"))[TOTAL]
    assert GONE.encode() in stored_bytes()

    said = erase(project, f"user={GONE}").stderr

    in_log, in_history = len(live) + 1 - len(without_gone(live)), len(history) - len(without_gone(history))
    assert f"erased {in_log:,} of its logged events; history still has {in_history:,}" in said
    assert earlier.get(user=[GONE, KEPT], shop="a", at=at("23:00"))[TOTAL] == [None, kept_before]
    for reader in (store, project.open()):
        assert_reads_are_of(project, reader, without_gone(history + live))
    assert GONE.encode() not in stored_bytes()
    assert KEPT.encode() in stored_bytes()

    prepare(project, *history, *live, **definition)
    store.compact(at("03:00"))
    assert_reads_are_of(project, store, without_gone(history + live))
    assert GONE.encode() not in stored_bytes()
    assert store.erase({"user": GONE}).logged == {"events": 0}
    store.ingest("events", [event("06:00", 9, GONE, shop="a")])
    assert store.get(user=GONE, shop="a", at=at("23:00"))[TOTAL] == 9


@pytest.mark.parametrize("is_compacted", [False, True])
def test_a_log_that_is_the_history(project, stored_bytes, is_compacted):
    events = [*random_events(random.Random(2), 300, YESTERDAY, 16), event("04:30", 1, GONE, shop="a")]
    store = logged(project, TEXT_COLUMNS, rest=re.sub(r"  daily.*\n", "", OTHER_VIEWS))
    store.ingest("events", events[200:])
    if is_compacted:
        store.compact(at("05:00"))
    store.ingest("events", events[:200])
    assert_reads_are_of(project, store, events)

    assert store.erase({"user": GONE}).logged == {"events": len(events) - len(without_gone(events))}

    assert_reads_are_of(project, store, without_gone(events))
    assert GONE.encode() not in stored_bytes()
    project.write("spine.csv", f"user,shop,ts\n{GONE},a,2025-01-01\n")
    assert project.totals("--store", project.store) == [None]
    store.ingest("events", [event("01:00", 9, GONE, shop="a")])
    store.compact(at("05:00"))
    assert project.totals("--store", project.store) == [9] == [store.get(user=GONE, shop="a", at=at("06:00"))[TOTAL]]


def test_entries_that_were_trimmed_leave_no_bytes(project, stored_bytes):
    store = opened(project, event(YESTERDAY, 1, KEPT))
    project.write("a.jsonl", [event("01:00", 10, GONE)])
    project.write("b.jsonl", [event("05:00", 100, KEPT)])
    (project.folder / "new").mkdir()
    for name in ("a.jsonl", "b.jsonl"):
        (project.folder / name).rename(project.folder / "new" / name)
    command(project, "ingest", "--source", "events", "new")
    store.compact(at("02:00"), force=True)
    store.erase({"user": GONE})
    assert GONE.encode() not in stored_bytes()
    assert total(store, user=[GONE, KEPT]) == [None, 101]


def test_duplicates_stay_duplicates(project, stored_bytes):
    store = opened(project, event(YESTERDAY, 1, KEPT, id=0), id="id")
    first = [event("01:00", 10, GONE, id=1), event("01:00", 100, KEPT, id=2)]
    store.ingest("events", first)
    assert counts(store.ingest("events", [*first, event("02:00", 1000, KEPT, id=3)])) == (1, 2, 0)
    assert store.erase({"user": GONE}).logged == {"events": 1}
    assert counts(store.ingest("events", [*first, event("03:00", 10_000, KEPT, id=4)][1:])) == (1, 1, 0)
    assert GONE.encode() not in stored_bytes()
    assert counts(store.ingest("events", first)) == (0, 2, 0)
    assert total(store, user=[GONE, KEPT]) == [None, 11_101]


def test_an_entry_does_not_keep_the_row_that_came_after_it(project):
    """A large frame is cut into entries of 65,536 rows, and Arrow pads each with the bytes that follow."""
    store = logged(project, TEXT_COLUMNS)
    users = ["odd", *["ab"] * 65_535, GONE[:5] + "!", "ab"]
    rows = len(users)
    store.ingest("events", pa.table({"user": users, "ts": [YESTERDAY] * rows, "amount": [1] * rows, "shop": users}))
    store.erase({"user": users[-2]})
    assert users[-2].encode() not in folder_bytes(project.folder / ".tilesaw/store")
    assert total(store, user=["ab", users[-2]]) == [65_536, None]


def test_a_busy_server_does_not_go_on_with_what_it_had(project, stored_bytes):
    """With this many events it would serve from the old generation while it replayed them for the new."""
    store = opened(project, event(YESTERDAY, 1, 1), event(YESTERDAY, 1, 2))
    users = np.arange(300_000)
    store.ingest("events", pa.table({"user": users, "ts": [at("01:00")] * len(users), "amount": users * 0 + 10}))
    with Server(project) as server:
        assert server.totals(1, 2, at=at("02:00").isoformat()) == [11, 11]
        store.erase({"user": 1})
        assert server.totals(1, 2, at=at("02:00").isoformat()) == [None, 11]


def test_a_writer_that_saw_the_key_does_not_put_its_bytes_back(project):
    """LMDB keeps the pages that a process has written, and uses them again."""
    rng = random.Random(4)
    store = logged(project, TEXT_COLUMNS)
    for _ in range(3):
        for size in rng.choices([1, 5, 30, 60, 500], k=40):
            store.ingest("events", random_events(rng, size, MIDNIGHT, 1))
        erase(project, f"user={GONE}")
        for size in rng.choices([1, 5, 30, 60, 500], k=10):
            store.ingest("events", [event("01:00", 1, KEPT)] * size)
            assert GONE.encode() not in folder_bytes(project.folder / ".tilesaw/store")


def test_a_stream_goes_on_from_its_offsets(project, kafka):
    topic = Topic(kafka, 2)
    store = opened(project, stream=topic.url)
    topic.send(event("01:00", 10), event("01:00", 100, 2))
    assert outcomes(catch_up(project)) == {"accepted": 2}
    store.erase({"user": 1})
    topic.send(event("02:00", 1000))
    assert outcomes(catch_up(project)) == {"accepted": 1}
    assert total(store, user=[1, 2]) == [1000, 100]


@pytest.mark.usefixtures("on_each_store")
def test_beside_ingest_reads_and_compactions(project):
    store = opened(project, *(event(YESTERDAY, 1, user) for user in range(9)))
    sent = Counter()

    def ingest():
        sent["events"] += store.ingest("events", [event("01:00", 1, 0)] * 50).accepted

    def read():
        least = sent["events"]
        assert total(store, user=0) > least

    with repeating(ingest, read, lambda: store.compact(MIDNIGHT)):
        for user in range(1, 5):
            store.ingest("events", [event("01:00", 1, user), event("01:00", 1, 8)])
            erase(project, f"user={user}")
            assert total(store, user=user) is None
    assert total(project.open(), user=list(range(9))) == [sent["events"] + 1, None, None, None, None, 1, 1, 1, 5]


def test_a_killed_erasure_leaves_the_store_readable_and_the_next_finishes(project):
    rng = random.Random(3)
    store = opened(project, event(YESTERDAY, 1, KEPT))
    arguments = [PROGRAM, "erase", "features.yaml", f"user={GONE}"]
    for number in range(12):
        store.ingest("events", [event("01:00", 1, user) for user in (GONE, KEPT) * 2000])
        if number == 0:
            start = time.monotonic()
            erase(project, f"user={GONE}")
            seconds = time.monotonic() - start
        with subprocess.Popen(arguments, cwd=project.folder, stderr=subprocess.DEVNULL) as process:
            time.sleep(seconds * rng.uniform(0.5, 1.2))
            process.kill()
        assert total(project.open(), user=KEPT) == 1 + 2000 * (number + 1)
    erase(project, f"user={GONE}")
    assert total(store, user=GONE) is None
    assert GONE.encode() not in folder_bytes(project.folder / ".tilesaw/store")


class TestWhichEvents:
    def test_several_keys_from_the_command_line_a_file_and_a_frame(self, project):
        store = opened(project, *(event(YESTERDAY, 1, user) for user in range(8)))
        erase(project, "user=0", "USER=1")
        erase(project, "--from", project.write("keys.csv", "user\n2\n3\n"))
        erase(project, "--from", project.write("keys.parquet", pa.table({"user": [4.0]})))
        assert store.erase(pa.table({"user": ["5", "6", "99"]})) == ({"events": 0}, {"events": 2})
        assert total(store, user=list(range(8))) == [None] * 7 + [1]

    def test_a_key_of_two_columns_is_just_that_pair(self, project):
        history = [event(YESTERDAY, 1, user, shop=shop) for user in (1, 2, 3) for shop in "ab"]
        store = opened(project, *history, keys="user, shop")
        erase(project, "shop=a", "user=1", "user=2")
        assert total(store, user=[1, 1, 2, 2, 3, 3], shop=list("ababab")) == [None, 1, None, 1, 1, 1]

    def test_a_key_that_sql_makes_stays_out_when_its_view_is_gone(self, project):
        history = [event(YESTERDAY, 10**i, user, shop="a") for i, user in enumerate(["7", "07", "8", "x"])]
        by_shop = "  shop: {source: events, keys: [shop], aggregations: [{input_column: amount, operation: sum}]}"
        view = "select: {number: user::int}\n    where: user <> 'x'"
        store = opened(project, *history, keys="number", view=view, rest=by_shop)
        store.ingest("events", [event("01:00", 10_000, "007", shop="a")])
        assert store.erase({"number": 7}) == ({"events": 1}, {"events": 2})
        store = opened(project, *history, keys="shop", cutoff=None)
        store.compact(MIDNIGHT, retire=True)
        assert store.get(shop="a", at=at("23:00"))[TOTAL] == 1100

    def test_other_sources_lose_the_keys_events_but_not_those_with_such_an_id(self, project):
        project.write("others.jsonl", [event(YESTERDAY, 1, user, shop="a") for user in ("1", "2", "text")])
        views = {name: {"source": name, "keys": ["shop"], "aggregations": [{"operation": "count"}]} for name in "ab"}
        views["v"] = {"source": "events", "keys": ["user"], "aggregations": [{"operation": "count"}]}
        others = {"path": "others.jsonl", "timestamp": "ts"}
        sources = {"events": {"path": "events.csv", "timestamp": "ts"}, "a": others, "b": others | {"id": "user"}}
        project.write("features.yaml", json.dumps({"sources": sources, "views": views}))
        store = project.open()
        store.compact(MIDNIGHT)
        assert store.erase({"user": 1}).in_history == {"events": 2, "a": 1, "b": 0}
        assert list(store.get(user=1, shop="a", at=at("23:00")).values()) == [2, 3, 0]

    def test_the_log_of_a_source_that_has_left_the_definitions(self, project):
        store = opened(project, event(YESTERDAY, 1, KEPT))
        store.ingest("events", [event("01:00", 1, GONE)])
        file = project.folder / "features.yaml"
        file.write_text(file.read_text().replace("events:", "renamed:").replace("source: events", "source: renamed"))
        assert "cannot rebuild" in erase(project, f"user={GONE}", status=2).stderr
        command(project, "compact")
        assert project.open().erase({"user": GONE}).logged == {"renamed": 0, "events": 1}
        assert GONE.encode() not in folder_bytes(project.folder / ".tilesaw/store")


class TestLaterCompactions:
    def test_history_counts_from_the_erasure_on_but_for_rows_that_were_dated_ahead(self, project):
        old = [event(now() - DAY, 1), event(now() + HOUR / 6, 10), event(now() - DAY, 5, 2)]
        store = opened(project, *old, cutoff=now() - HOUR)
        streamed = event(now() + HOUR / 5, 100)
        store.ingest("events", [streamed])
        store.erase({"user": 1})
        prepare(project, *old, streamed, event(now(), 1000))
        store.compact(now() + HOUR / 2)
        assert total(store, now() + HOUR, user=[1, 2]) == [1000, 5]

    def test_neither_a_cache_nor_the_offline_store_brings_it_back(self, project):
        prepare(project, *(event(YESTERDAY - day * DAY, 1, user) for day in range(20) for user in (1, 2)))
        command(project, "materialize")
        command(project, "compact", "--cache", "cache", "--cutoff", MIDNIGHT)
        erase(project, "user=1", "--cache", "cache")
        for options in (["--cache", "cache"], ["--cache", "cache"], []):
            assert total(project.open(), user=[1, 2]) == [None, 20]
            assert "Stored 1 key " in command(project, "compact", "--cutoff", MIDNIGHT, *options).stderr
        command(project, "plan")

    def test_a_querys_materialized_rows_are_refused(self, project):
        project.define(None, query="FROM 'events.csv'")
        command(project, "materialize")
        command(project, "compact", "--as-materialized")
        erase(project, "user=1")
        assert "keys have been erased" in command(project, "compact", "--as-materialized", status=2).stderr
        assert "Stored 1 key " in command(project, "compact").stderr

    def test_a_backfill_that_names_the_store_leaves_it_out_of_history(self, project):
        project.open("store").erase({"user": 1})
        assert project.totals("--store", "store") == [None, 20, None]
        assert project.totals() == [1001.5, 20, None]

    def test_check_expects_it_to_be_gone(self, project):
        command(project, "compact")
        erase(project, "user=1")
        with Server(project, "--log", "served", "--log-sample", "100%") as server:
            assert server.totals(1, 2) == [None, 20]
        command(project, "check", "--log", "served")

    def test_run_compacts_without_it(self, project):
        project.open()
        erase(project, "user=1")
        with Server(project, command="run") as server:
            assert server.totals(1, 2) == [None, 20]

    def test_history_may_lose_its_rows_even_the_newest(self, project):
        kept, last = event(YESTERDAY, 1, 2), event("01:00", 10)
        store = opened(project, kept)
        store.ingest("events", [last])
        prepare(project, kept, last)
        store.compact(at("02:00"))
        store.erase({"user": 1})
        prepare(project, kept)
        store.compact()
        assert total(store, user=[1, 2]) == [None, 1]

    def test_an_event_that_comes_late_does_not_pass_for_a_partial_export(self, project):
        store = opened(project, event(YESTERDAY, 1, 2))
        store.erase({"user": 1})
        late = [event("01:00", 10), event("01:00", 10, 2)]
        store.ingest("events", late)
        prepare(project, event(YESTERDAY, 1, 2), *late)
        store.compact(at("02:00"))
        assert total(store, user=[1, 2]) == [None, 11]

    def test_a_wrong_row_is_still_blamed_on_its_line(self, project):
        store = opened(project, event(YESTERDAY, "1", 1), view="select: {amount: amount::int}")
        store.erase({"user": 1})
        project.write("events.jsonl", [event(YESTERDAY, "1", 1), event(YESTERDAY, "1", 2), event(YESTERDAY, "x", 2)])
        with pytest.raises(DataError, match=r"events\.jsonl, line 3"):
            store.compact()

    def test_on_spark(self, project, spark):
        history = [event(YESTERDAY, 1, user, shop="a") for user in (1, 2, 3)]
        project.write("others.parquet", pa.Table.from_pylist(history))
        sources = {"events": {"path": "events.csv", "timestamp": "ts"}, "framed": {"timestamp": "ts"}}
        views = {
            name: {"source": name, "keys": [key], "aggregations": [{"operation": "count"}]}
            for name, key in (("events", "user"), ("framed", "shop"))
        }
        file = project.write("features.yaml", json.dumps({"sources": sources, "views": views}))
        frame = spark.createDataFrame(pq.read_table(project.folder / "others.parquet"))
        store = Features.load(file, data={"framed": frame}).open()
        store.compact(MIDNIGHT, partitions=2)
        store.erase({"user": 1}, partitions=2)
        for _ in range(2):
            assert list(store.get(user=[1, 2], shop="a", at=at("23:00")).values()) == [[0, 1], [2, 2]]
            store.compact(MIDNIGHT, partitions=2)


class TestMistakes:
    @pytest.mark.parametrize(
        ("arguments", "words"),
        [
            ([], "give a key"),
            (["1"], "'1' is not NAME=VALUE"),
            (["usr=1"], "the nearest is 'user'"),
            (["amount=1"], "unknown key 'amount'"),
            (["user=one"], "cannot be read as bigint"),
            (["user=1", "shop=a"], "no view is keyed by"),
            (["user=1", "user=2", "user=3", "shop=a", "shop=b"], "give 'shop' once, or for each of the 3 keys"),
        ],
    )
    def test_change_nothing(self, project, arguments, words):
        by_shop = "  shop: {source: events, keys: [shop], aggregations: [{operation: count}]}"
        store = opened(project, event(YESTERDAY, shop="a"), rest=by_shop)
        assert words in erase(project, *arguments, status=2).stderr
        store.compact(MIDNIGHT)
        assert total(store, shop="a") == 1

    def test_null_keys_no_keys_and_too_many(self, project):
        store = opened(project)
        with pytest.raises(DataError, match="row 2: the key is null"):
            store.erase({"user": [1, None]})
        with pytest.raises(DefinitionError, match="no key"):
            store.erase({"user": []})
        with pytest.raises(DataError, match="up to 1000000 keys"):
            store.erase({"user": np.arange(1_000_001)})
        assert total(store) == 1

    def test_a_store_that_is_not_there(self, project):
        assert "there is no store" in erase(project, "user=1", status=1).stderr

    def test_a_partial_export_does_not_cost_other_keys_their_events(self, project):
        old, new = event(YESTERDAY, 1, 1), event("01:00", 10, 2)
        store = opened(project, old)
        store.ingest("events", [new])
        prepare(project, old, new)
        store.compact(at("02:00"))
        prepare(project, old)
        assert "may be partial" in erase(project, "user=1", status=1).stderr
        assert total(store, user=2) == 10
        erase(project, "user=1", "--force")
        assert total(store) is None
