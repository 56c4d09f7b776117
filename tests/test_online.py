"""The rules of the online store, one at a time. Amounts are powers of ten, so a total shows which events counted."""

import json
import re
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import test_memory as memory
from project import PROGRAM, SUM, TOTAL, get_available
from tilesaw import DataError, Error, Features, UnavailableError

TICK, SECOND, MINUTE = timedelta(microseconds=1), timedelta(seconds=1), timedelta(minutes=1)
HOUR, DAY = timedelta(hours=1), timedelta(days=1)
MIDNIGHT = datetime(2024, 3, 10, tzinfo=UTC)
COLUMNS = {"user": "bigint", "ts": "timestamptz", "amount": "bigint"}


def at(clock, days=0):
    return datetime.fromisoformat(f"2024-03-10T{clock}Z") + days * DAY


def now():
    return datetime.now(UTC)


def event(time, amount=1, user=1, **others):
    return {"user": user, "ts": (at(time) if isinstance(time, str) else time).isoformat(), "amount": amount} | others


def prepare(project, *history, **definition):
    """Writes the history, by default one event of 1 on the day before, and the definitions."""
    project.write("events.jsonl", list(history or [event(at("12:00", -1))]))
    project.define("events.jsonl", **definition)


def opened(project, *history, cutoff=MIDNIGHT, **definition):
    """A store that is compacted up to the cutoff, if there is one."""
    prepare(project, *history, **definition)
    store = project.open()
    if cutoff:
        store.compact(cutoff)
    return store


def logged(project, columns=COLUMNS, **definition):
    project.define(None, columns=columns, **definition)
    return project.open()


def total(store, time="23:00", user=1, **options):
    return store.get(user=user, at=at(time) if isinstance(time, str) else time, **options)[TOTAL]


def counts(answer):
    return answer.accepted, answer.duplicates, answer.deferred


def unavailable(words):
    return pytest.raises(UnavailableError, match=words)


def command(project, name, *options, status=0):
    run = project.run(
        name, "features.yaml", *(one.isoformat() if isinstance(one, datetime) else one for one in options)
    )
    # The folder is named after the test, and could supply a word that the message lacks.
    run.stderr = run.stderr.replace(str(project.folder), "")
    assert run.returncode == status, run.stderr
    assert "internal fault" not in run.stderr
    return run


def ingest_file(project, name, content, *options, status=0):
    return command(project, "ingest", "--source", "events", project.write(name, content).name, *options, status=status)


def ingesting_standard_input(project):
    arguments = [PROGRAM, "ingest", "features.yaml", "--source", "events", "-"]
    return subprocess.Popen(arguments, cwd=project.folder, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def store_files(project, pattern="*"):
    return sorted((project.folder / ".tilesaw/store").glob(pattern))


@pytest.mark.parametrize(
    "users", [[*range(9000), None], [8500] * 3, [7] * 3, [None] * 3], ids=["many", "overflow", "same", "null"]
)
def test_a_batch_gives_what_its_rows_give_alone(project, users):
    """Large batches are shared among threads, and a key that fills a batch is read once."""
    others = [
        "{input_column: amount, operation: last_k, k: 2}",
        "{operation: count, windows: [1h, {length: 1d, count: 2}]}",
    ]
    store = opened(
        project, *(event(at("12:00", -1), user, user) for user in range(0, 9000, 7)), aggregations=[SUM, *others]
    )
    store.ingest("events", [event("01:00", 2**62, user) for user in (7, 5000, 8500, 8500)])

    def read(rows):
        try:
            return store.get(user=rows, at=at("01:30")), []
        except UnavailableError as error:
            return error.features, [(entry.row, entry.feature) for entry in error.unavailable]

    features, missing = read(users)
    assert missing == [(row, TOTAL) for row, user in enumerate(users) if user == 8500]
    for row in {0, 1, 2, 7, 4500, 4501, 5000, 8500, 8995, 9000} & set(range(len(users))):
        assert {name: values[row] for name, values in features.items()} == read(users[row])[0]


class TestSeam:
    def test_history_counts_before_the_cutoff_and_the_stream_from_it_on(self, project):
        store = opened(project, event(MIDNIGHT - TICK, 1), event(MIDNIGHT, 10), event("01:00", 100))
        answer = store.ingest("events", [event(MIDNIGHT - TICK, 1000), event(MIDNIGHT, 10_000)])
        assert counts(answer) == (1, 0, 1)
        assert [total(store, MIDNIGHT), total(store, MIDNIGHT + TICK), total(store)] == [1, 10_001, 10_001]

    def test_deferred_event_counts_once_history_has_it(self, project):
        store, late = opened(project), event(at("23:00", -1), 10)
        assert counts(store.ingest("events", [late])) == (0, 0, 1)
        store.compact(MIDNIGHT)
        assert total(store) == 1
        prepare(project, event(at("12:00", -1)), late)
        store.compact(MIDNIGHT)
        assert total(store) == 11

    def test_corrected_history_heals_the_store(self, project):
        store = opened(project, event(at("12:00", -1), 1), event(at("12:00", -1), 1, user=2))
        store.ingest("events", [event("01:00", 10), event("05:00", 100)])
        prepare(project, event(at("12:00", -1), 2), event("01:00", 30))
        store.compact(at("02:00"))
        assert [total(store), total(store, user=2)] == [132, None]

    def test_events_may_come_before_the_first_compaction(self, project):
        store = opened(project, cutoff=None)
        store.ingest("events", [event("01:00", 10)])
        with unavailable("not compacted"):
            total(store)
        store.compact(MIDNIGHT)
        assert total(store) == 11

    def test_only_compaction_needs_history(self, project):
        opened(project).close()
        (project.folder / "events.jsonl").unlink()
        ingest_file(project, "new.jsonl", [event("01:00", 10)])
        assert project.run("compact", "features.yaml").returncode in (1, 2)
        assert json.loads(command(project, "get", "user=1", "--at", at("02:00")).stdout) == {TOTAL: 11}
        assert total(project.open()) == 11

    def test_open_store_follows_other_processes(self, project):
        store = opened(project, event(at("12:00", -1), 1), event("01:00", 10))
        assert total(store) == 1
        ingest_file(project, "new.jsonl", [event("01:00", 10), event("03:00", 100)])
        assert total(store) == 111
        # New tiles with a remembered cutoff would count the event at 01:00 twice.
        command(project, "compact", "--cutoff", at("02:00"))
        assert total(store) == 111
        assert counts(store.ingest("events", [event("01:30")])) == (0, 0, 1)

    def test_reads_and_writes_go_on_while_compactions_swap(self, project):
        old = [event(MIDNIGHT + number * 10 * MINUTE, user=number % 2) for number in range(120)]
        store, is_done = opened(project, *old), threading.Event()
        store.ingest("events", old)

        def write_and_read(store, user):
            written = 0
            while not (is_done.is_set() and written):
                written += store.ingest("events", [event("22:00", user=user)]).accepted
                assert total(store, user=[0, 1, user]) == [60, 60, written]

        with ThreadPoolExecutor() as pool:
            jobs = [pool.submit(write_and_read, one, 2 + n) for n, one in enumerate([store, store, project.open()])]
            try:
                for hour in range(1, 20):
                    store.compact(MIDNIGHT + hour * HOUR)
            finally:
                is_done.set()
        for job in jobs:
            job.result()

    def test_processes_share_a_new_store(self, project):
        prepare(project)
        jobs = [["compact", "--cutoff", MIDNIGHT]] * 2
        for amount in (10, 100, 1000):
            jobs.append(["ingest", "--source", "events", project.write(f"{amount}.jsonl", [event("01:00", amount)])])
        with ThreadPoolExecutor(len(jobs)) as pool:
            list(pool.map(lambda job: command(project, *job), jobs))
        assert total(project.open()) == 1111

    @pytest.mark.parametrize("kind", ["sawtooth", "hopping", "sliding"])
    def test_event_exactly_a_window_before_the_cutoff(self, project, kind):
        start, week = MIDNIGHT - 7 * DAY, "{input_column: amount, operation: sum, name: total, windows: [7d]}"
        store = opened(project, event(start - TICK, 10), event(start, 1), aggregations=[week], view=f"kind: {kind}")
        assert [store.get(user=1, at=time)["v__total_7d"] for time in (MIDNIGHT, MIDNIGHT + HOUR)] == [1, None]

    def test_replaced_state_leaves_the_disk(self, project):
        store, sizes, users = opened(project, max_shrink="100%"), [], range(20_000)
        for hour in range(8):
            times = [MIDNIGHT + hour * HOUR] * len(users)
            store.ingest("events", pa.table({"user": users, "ts": times, "amount": users}))
            assert total(store) == 2
            store.compact(MIDNIGHT + (hour + 1) * HOUR)
            sizes.append(sum(path.stat().st_size for path in store_files(project)))
            assert len(store_files(project, "tiles-*")) == 1
        assert sizes[-1] < 1.5 * sizes[2]


class TestCutoff:
    def test_default_is_just_past_the_newest_event_that_is_not_in_the_future(self, project):
        store = opened(project, event("10:20"), event(now() + 30 * DAY, 10), cutoff=None)
        assert store.compact() == {"events": at("10:20") + TICK}
        assert store.get(user=1) == {TOTAL: 1}

    def test_source_without_events_has_none(self, project):
        project.write("events.csv", "user,ts,amount\n")
        project.define(columns=COLUMNS)
        store = project.open()
        assert store.compact() == {"events": None}
        store.ingest("events", [event("01:00", 10)])
        assert total(store) == 10

    def test_it_is_floored_to_the_hour_once_events_are_ingested(self, project):
        store = opened(project, cutoff=None)
        assert store.compact(at("00:20")) == {"events": at("00:20")}
        store.ingest("events", [event("05:00", 10)])
        assert store.compact(at("01:59")) == {"events": at("01:00")}

    @pytest.mark.parametrize(
        ("settle", "cutoff"), [({}, "09:00"), ({"settle": "3h"}, "07:00"), ({"settle": "0s"}, "10:00")]
    )
    def test_default_trails_by_settle(self, project, settle, cutoff):
        exported = [event("06:00", 1), event("10:20", 10)]
        store = opened(project, *exported, **settle)
        store.ingest("events", [*exported, event("10:10", 100)])  # The export was too early for this one.
        assert store.compact() == {"events": at(cutoff)}
        assert total(store) == 111

    def test_default_does_not_trail_over_events_that_the_stream_lacks(self, project):
        store = opened(project, event("09:10", 1), event("09:20", 10), event("10:20", 100))
        store.ingest("events", [event("10:20", 100)])
        assert store.compact()["events"] >= at("10:00")
        assert total(store) == 111

    @pytest.mark.parametrize("was_streamed", [True, False])
    def test_it_never_moves_back_over_events_that_the_stream_cannot_supply(self, project, was_streamed):
        history = [event("01:00", 1), event("05:00", 10)]
        store = opened(project, *history)
        if was_streamed:
            store.ingest("events", [*history, event("07:00", None)])
        store.compact(at("06:00"))
        if was_streamed:
            with pytest.raises(Error, match="cutoff"):
                store.compact(at("03:00"))
        else:
            store.ingest("events", [event("07:00", None)])
            assert "cutoff" in command(project, "compact", "--cutoff", at("03:00"), status=1).stderr
        assert store.compact()["events"] > at("05:00")
        assert total(store) == 11

    def test_deferred_event_that_it_moves_back_over_counts_once(self, project):
        store = opened(project, event("05:00", 1, receipt=1), cutoff=at("06:00"), id="receipt")
        for _ in range(2):
            store.ingest("events", [event("05:30", 10, receipt=2)])
        cutoff = store.compact()["events"]
        store.ingest("events", [event("05:30", 10, receipt=2)])
        assert total(store) == total(project.open()) == (11 if cutoff <= at("05:30") else 1)

    def test_default_stays_where_flooring_would_move_it_back(self, project):
        store = opened(project, event("10:20", 1), cutoff=None)
        store.compact()
        store.ingest("events", [event("10:30", 10)])
        assert store.compact() == {"events": at("10:20") + TICK}
        assert total(store) == 11

    def test_each_source_has_its_own(self, project):
        project.write("early.jsonl", [event("01:00")])
        project.write("late.jsonl", [event("05:00")])
        view = {"keys": ["user"], "aggregations": [{"operation": "count"}]}
        sources = {name: {"path": f"{name}.jsonl", "timestamp": "ts"} for name in ("early", "late")}
        views = {name: view | {"source": name} for name in sources}
        project.write("features.yaml", json.dumps({"sources": sources, "views": views}))
        store = project.open()
        assert store.compact() == {"early": at("01:00") + TICK, "late": at("05:00") + TICK}
        assert [store.ingest(name, [event("02:00")]).deferred for name in sources] == [0, 1]
        served = store.get(user=1, at=at("03:00"), on_unavailable="null")
        assert served == {"early__count_lifetime": 2, "late__count_lifetime": None}


class TestPartialExport:
    STREAMED = tuple(event(MIDNIGHT + number * MINUTE) for number in range(100))

    def streamed_store(self, project, exported, **source):
        store = opened(project, *self.STREAMED[-exported:], **source)
        store.ingest("events", self.STREAMED)
        return store

    @pytest.mark.parametrize(("exported", "source"), [(100, {}), (95, {}), (50, {"max_shrink": "50%"})])
    def test_history_may_lack_a_few_events(self, project, exported, source):
        store = self.streamed_store(project, exported, **source)
        store.compact(at("02:00"))
        assert total(store) == exported

    @pytest.mark.parametrize(("exported", "source"), [(94, {}), (99, {"max_shrink": "0%"})])
    def test_more_changes_nothing_unless_forced(self, project, exported, source):
        store = self.streamed_store(project, exported, **source)
        before = store_files(project)
        assert "--force" in command(project, "compact", "--cutoff", at("02:00"), status=1).stderr
        assert store_files(project) == before
        assert [total(store, "01:50"), total(project.open())] == [100, 100]
        command(project, "compact", "--cutoff", at("02:00"), "--force")
        assert total(store) == exported

    def test_older_history_does_not_hide_the_loss(self, project):
        store = opened(project, *[event(at("12:00", -1))] * 5000, *self.STREAMED[:50])
        store.ingest("events", self.STREAMED)
        with pytest.raises(Error, match="force"):
            store.compact(at("02:00"))

    def test_duplicates_are_not_taken_for_lost_events(self, project):
        events = [one | {"receipt": number} for number, one in enumerate(self.STREAMED)]
        store = opened(project, *events, id="receipt")
        store.ingest("events", events * 2)
        store.compact(at("02:00"))
        assert total(store) == 100


class TestAvailability:
    @pytest.mark.parametrize(
        ("source", "option", "hours"), [({}, None, 48), ({"horizon": "2h"}, None, 2), ({"horizon": "2h"}, "5d", 120)]
    )
    def test_reads_are_served_from_the_cutoff_to_the_horizon(self, project, source, option, hours):
        store = opened(project, cutoff=None, **source)
        store.compact(MIDNIGHT, horizon=option)
        assert [total(store, MIDNIGHT), total(store, MIDNIGHT + hours * HOUR)] == [1, 1]
        with unavailable("compaction is overdue"):
            total(store, MIDNIGHT + hours * HOUR + TICK)
        with unavailable("too far back"):
            total(store, MIDNIGHT - TICK)

    def test_horizon_of_the_default_cutoff_starts_at_the_run(self, project):
        store = opened(project, cutoff=None)
        store.compact()
        assert [total(store, MIDNIGHT), total(store, now() + 47 * HOUR)] == [1, 1]
        with unavailable("compaction is overdue"):
            total(store, now() + 49 * HOUR)

    def test_unknown_key_is_empty_only_where_the_store_can_know(self, project):
        store = opened(project, aggregations=["{operation: count}"])
        assert store.get(user=[404, None], at=MIDNIGHT) == {"v__count_lifetime": [0, None]}
        with unavailable("compaction is overdue"):
            store.get(user=404, at=MIDNIGHT + 3 * DAY)

    @pytest.mark.parametrize(("source", "lookback"), [({}, 10 * SECOND), ({"lookback": "2m"}, 2 * MINUTE)])
    def test_busy_key_is_exact_within_lookback_and_never_wrong_before(self, project, source, lookback):
        store, step = opened(project, **source), SECOND / 4
        times = [at("01:00") + number * step for number in range(2000)]
        for start in range(0, len(times), 100):
            store.ingest("events", [event(time) for time in times[start : start + 100]])
            assert total(store) == start + 101
        store.ingest("events", [event("00:30", 10, user=2)])

        refused = 0
        for number in [*range(0, len(times), 37), len(times) - 1 - lookback // step]:
            served, missing = get_available(store, user=[1, 2], at=times[number])
            assert served == {TOTAL: [None if missing else 1 + number, 10]}
            assert not missing or (times[number] < times[-1] - lookback and "too far back" in missing[0].reason)
            refused += bool(missing)
        assert refused, "the key was never tiled"
        # The command rebuilds only what it is asked for.
        assert json.loads(command(project, "get", "user=1", "--at", times[77]).stdout) == {TOTAL: 78}

    def test_events_ahead_of_the_clock_do_not_spoil_a_read_of_the_present(self, project):
        store, start = logged(project), now()
        store.ingest("events", [event(start - number * SECOND) for number in range(1, 200)])
        store.ingest("events", [event(start + 10 * MINUTE + number * SECOND, 1000) for number in range(200)])
        assert store.get(user=1) == {TOTAL: 199}
        assert total(store, start - 2 * SECOND) == 197

    def test_reading_changes_nothing(self, project):
        hourly = "{input_column: amount, operation: sum, name: total, windows: [1h, lifetime]}"
        store = opened(project, event(MIDNIGHT - MINUTE), aggregations=[hourly])
        store.ingest("events", [event(MIDNIGHT + number * SECOND) for number in range(300)])
        for _ in range(2):
            assert store.get(user=1, at=at("00:05")) == {"v__total_1h": 301, TOTAL: 301}
            assert store.get(user=1, at=at("12:00")) == {"v__total_1h": None, TOTAL: 301}

    def test_max_lag_is_measured_from_the_cutoff_or_the_newest_event(self, project):
        store = opened(project, max_lag="5m")
        assert total(store, "00:05") == 1
        with unavailable("max_lag"):
            total(store, at("00:05") + TICK)
        store.ingest("events", [event("01:00", user=2)])
        assert total(store, "01:05") == 1
        with unavailable("max_lag"):
            total(store, "01:06")

    def test_overflow_spoils_only_its_value_and_what_is_derived_from_it(self, project):
        derived = f"{{none: {TOTAL} is null, twice_removed: not none, more: v__count_lifetime + 1}}"
        services = f"services: {{default: {{views: [v], derived: {derived}}}}}"
        store = opened(project, aggregations=[SUM, "{operation: count}"], rest=services)
        store.ingest("events", [event("01:00", 2**63 - 1), event("02:00", -5), event("01:00", 7, user=2)])

        served, missing = get_available(store, user=[2, 1], at=at("01:30"))
        spoilt = {TOTAL: [7, None], "none": [False, None], "twice_removed": [True, None]}
        assert served == spoilt | {"v__count_lifetime": [1, 2], "more": [2, 3]}
        assert sorted((entry.row, entry.feature) for entry in missing) == [(1, name) for name in sorted(spoilt)]
        assert "64-bit" in next(entry.reason for entry in missing if entry.feature == TOTAL)
        assert store.get(user=[2, 1], at=at("01:30"), on_unavailable="null") == served
        assert total(store, "03:00") == 2**63 - 5


class TestLeadingEdge:
    LAST_HOUR = "{input_column: amount, operation: sum, name: total, windows: [{length: 1h, kind: sliding}]}"

    def test_watermark_may_lie_long_before_the_cutoff(self, project):
        store = opened(project, event(MIDNIGHT - 90 * DAY), aggregations=[self.LAST_HOUR])
        assert store.get(user=1, at=at("01:00")) == {"v__total_1h": None}
        assert store.get(user=1, at=at("01:00"), leading_edge="latest_event_time") == {"v__total_1h": 1}

    def test_watermark_follows_any_key_up_to_the_read(self, project):
        view = "where: amount > 0\n    leading_edge: latest_event_time"
        store = opened(project, aggregations=[self.LAST_HOUR], view=view)
        store.ingest("events", [event("01:00", 10), event("01:40", 100), event("02:30", 0, user=2)])
        store.ingest("events", [event("05:00", user=None)])
        served = [store.get(user=1, at=at(clock))["v__total_1h"] for clock in ("00:30", "02:29", "04:00", "06:00")]
        assert served == [1, 110, 100, None]

    def test_event_from_the_future_drags_no_watermark(self, project):
        start = now()
        store = logged(project, aggregations=[self.LAST_HOUR], view="leading_edge: latest_event_time")
        store.ingest("events", [event(start - DAY, 1), event(start + 30 * MINUTE, 10)])
        with pytest.raises(DataError, match="max_future"):
            store.ingest("events", [event(start + DAY, 100)])
        store.ingest("events", [event(start - DAY + MINUTE, 1000)])
        assert store.get(user=1) == {"v__total_1h": 1001}


class TestBatchOnly:
    VIEW = "batch_only: true\n    delay: 3h"
    HISTORY = (event(at("12:00", -2), 1), event(at("12:00", -1), 10), event("00:30", 100))

    def test_reads_switch_edges_when_the_delay_has_passed(self, project):
        store = opened(project, *self.HISTORY, cutoff=at("01:00"), view=self.VIEW)
        assert [total(store, time) for time in (at("03:00") - TICK, at("03:00"), at("03:00", 1) - TICK)] == [1, 11, 11]
        with unavailable("compaction is overdue"):
            total(store, at("03:00", 1))

    def test_edge_after_the_cutoff_is_left_out(self, project):
        store = opened(project, *self.HISTORY, cutoff=at("23:00", -1), view=self.VIEW)
        assert total(store, "02:00") == 1
        with unavailable("compaction is overdue"):
            total(store, "03:00")

    def test_default_cutoff_also_serves_the_present_but_no_edge_in_the_future(self, project):
        store = opened(project, *self.HISTORY, cutoff=None, view=self.VIEW)
        store.compact()
        assert [total(store, "01:00"), total(store, "04:00"), total(store, now())] == [1, 11, 111]
        with unavailable("compaction is overdue"):
            total(store, now() + DAY + 4 * HOUR)

    def test_edge_is_that_of_the_cutoff_also_when_it_trails(self, project):
        store = opened(project, *self.HISTORY, event("03:30", 1000), cutoff=at("01:00"), view=self.VIEW)
        store.ingest("events", [event("03:30", 1000)])
        assert store.compact() == {"events": at("02:00")}
        assert [total(store, "02:00"), total(store, "03:00")] == [1, 11]

    def test_ingested_events_and_the_override_are_ignored(self, project):
        store = opened(project, *self.HISTORY, cutoff=None, view=self.VIEW)
        store.compact()
        store.ingest("events", [event("05:00", 1000)])
        assert [total(store, now(), leading_edge=edge) for edge in (None, "latest_event_time")] == [111, 111]


class TestIngest:
    GOOD = event("01:00", 10)

    @pytest.mark.parametrize(
        ("name", "content"),
        [
            ("new.csv", "amount,USER,ts\n10,1,2024-03-10 01:00\n100,1,2024-03-10T03:00:00+01:00\n"),
            ("new.jsonl", [event("02:00", 100), event("01:00", 10)]),
            ("new.parquet", pa.table({"user": pa.array([1, 1], "int8"), "ts": [at("01:00")] * 2, "amount": [10, 100]})),
        ],
        ids=["CSV", "JSON lines", "Parquet"],
    )
    def test_files(self, project, name, content):
        store = opened(project)
        run = ingest_file(project, name, content)
        assert (run.stdout, total(store, "02:01")) == ("", 111)

    @pytest.mark.parametrize("frame", [list, pd.DataFrame, pl.DataFrame, pa.Table.from_pylist])
    def test_frames(self, project, frame):
        store = opened(project)
        answer = store.ingest("events", frame([self.GOOD | {"colour": "red"}] * 2))
        assert (answer.accepted, answer.replayed, answer.ignored_fields) == (2, False, ["colour"])
        assert total(store) == 21

    def test_closing_line_has_the_counts(self, project):
        opened(project, event(at("12:00", -1), receipt=0), id="receipt")
        events = [event("01:00", receipt=number, colour="red") for number in (1, 2, 3, 3, 3)]
        message = ingest_file(project, "new.jsonl", [*events, event(at("13:00", -1), receipt=4)]).stderr
        assert message.splitlines()[-1].startswith("ingested 6 events: 3 accepted, 2 duplicates, 1 deferred")
        assert "colour" in message

    def test_no_events(self, project):
        store = opened(project)
        assert counts(store.ingest("events", [])) == (0, 0, 0)
        assert "ingested 0 events" in ingest_file(project, "new.csv", "user,ts,amount\n").stderr

    def test_null_keys_and_missing_values_are_skipped(self, project):
        store = opened(project, aggregations=[SUM, "{operation: count}"])
        store.ingest("events", [event("01:00", 10, user=None), {"user": 1, "ts": at("01:00")}])
        assert store.get(user=[1, 0], at=at("02:00")) == {TOTAL: [1, None], "v__count_lifetime": [2, 0]}

    def test_text_keys_that_look_like_numbers_stay_text(self, project):
        store = opened(project, event(at("12:00", -1), user="abc"))
        ingest_file(project, "new.csv", "user,ts,amount\n1.10,2024-03-10 01:00,10\n+7,2024-03-10 01:00,100\n")
        assert total(store, user=["1.10", "1.1", "+7", "7"]) == [10, None, 100, None]

    def test_large_ids_do_not_pass_through_a_double(self, project):
        store = opened(project)
        store.ingest("events", [event("01:00", 10, user=2**53), event("01:00", 100, user=2**53 + 1)])
        assert total(store, user=[2**53, 2**53 + 1]) == [10, 100]
        assert json.loads(command(project, "get", f"user={2**53 + 1}", "--at", at("02:00")).stdout) == {TOTAL: 100}

    @pytest.mark.parametrize(
        ("change", "word"),
        [
            ({"amount": "ten"}, "amount"),
            ({"amount": 1.5}, "amount"),
            ({"amount": [1]}, "amount"),
            ({"amount": 2**63}, "amount"),
            ({"user": "one"}, "user"),
            ({"ts": "yesterday"}, "ts"),
            ({"ts": None}, "ts"),
            ({"ts": "2199-01-01T00:00:00Z"}, "max_future"),
        ],
        ids=str,
    )
    def test_one_bad_event_refuses_the_batch(self, project, change, word):
        store = opened(project)
        with pytest.raises(DataError, match=rf"\b{word}\b"):
            store.ingest("events", [self.GOOD, self.GOOD | change, self.GOOD])
        assert total(store) == 1

    @pytest.mark.parametrize(
        ("name", "content", "word"),
        [
            ("new.csv", "user,ts,amount\n" + "1,2024-03-10 01:00,1\n" * 150_000 + "1,2024-03-10 01:00,0.5\n", "amount"),
            ("new.csv", "ts,amount\n2024-03-10 01:00,1\n", "user"),
            ("new.jsonl", json.dumps(GOOD) + '\n{"user": 1, "ts\n', "new.jsonl"),
            ("new.parquet", pa.table({"user": [1], "ts": [at("01:00")], "amount": [[1]]}), "amount"),
            ("new.parquet", b"PAR1 and then nothing", "new.parquet"),
        ],
        ids=["late fraction", "no key", "cut short", "list for a number", "not Parquet"],
    )
    def test_bad_file_stores_nothing(self, project, name, content, word):
        store = opened(project)
        run = project.run("ingest", "features.yaml", "--source", "events", project.write(name, content).name)
        assert run.returncode in ((1, 2) if word == "user" else (1,))
        assert word in run.stderr
        assert total(store) == 1

    def test_event_on_which_the_sql_fails_refuses_the_batch(self, project):
        view = "where: cast(code AS integer) > 0"
        store = opened(project, event(at("12:00", -1), code="1"), columns={"code": "varchar"}, view=view)
        with pytest.raises(DataError):
            store.ingest("events", [event("01:00", 10, code="2"), event("01:00", 100, code="x")])
        store.ingest("events", [event("01:00", 1000, code="3"), event("01:00", 10_000, code="-3")])
        assert total(store) == 1001

    @pytest.mark.parametrize(("source", "limit"), [({}, HOUR), ({"max_future": "1d"}, DAY)])
    def test_max_future(self, project, source, limit):
        store = logged(project, **source)
        assert store.ingest("events", [event(now() + limit - MINUTE)]).accepted == 1
        with pytest.raises(DataError, match="max_future"):
            store.ingest("events", [event(now() + limit + MINUTE)])

    def test_standard_input_is_stored_as_it_comes(self, project):
        store = opened(project)
        with ingesting_standard_input(project) as process:
            for number in (1, 2):
                print(json.dumps(self.GOOD), file=process.stdin, flush=True)
                assert f"{number} accepted" in process.stderr.readline()
                assert total(store) == 1 + 10 * number
            process.communicate(timeout=300)
        assert process.returncode == 0

    def test_standard_input_passes_over_bad_lines(self, project):
        store = opened(project, event(at("12:00", -1), receipt=0), id="receipt")
        lines = [
            event("01:00", 10, receipt=1),
            event("01:00", "ten"),
            event(now() + DAY),
            event("01:00", 20, receipt=1),
            [1, 2],
        ]
        text = "\n".join([*map(json.dumps, lines), '{"user": ', "", json.dumps(event("02:00", 100))])
        with ingesting_standard_input(project) as process:
            message = process.communicate(text, timeout=300)[1]
        assert (process.returncode, total(store)) == (1, 111), message
        assert [word for word in ("amount", "max_future", "receipt", "2 accepted") if word not in message] == []
        assert set(re.findall(r"line (\d+)", message)) >= set("23456"), message


class TestIds:
    FIRST = event("01:00", 10, receipt="r1", note="a")

    @pytest.fixture(params=["history", "log", "compacted log"])
    def store(self, request, project):
        """It has been given FIRST, and was then reopened."""
        if request.param == "history":
            store = opened(project, event(at("12:00", -1), None, receipt="r0", note=""), columns=COLUMNS, id="receipt")
        else:
            store = logged(project, COLUMNS | {"receipt": "varchar", "note": "varchar"}, id="receipt")
        with store:
            store.ingest("events", [self.FIRST])
            store.compact(at("02:00" if request.param == "compacted log" else "01:00"))
        return project.open()

    def test_copies_are_dropped(self, store):
        other = event("01:00", 100, receipt="r2")
        assert counts(store.ingest("events", [other, self.FIRST, other])) == (1, 2, 0)
        assert counts(store.ingest("events", pa.Table.from_pylist([self.FIRST | {"ts": at("01:00")}]))) == (0, 1, 0)
        assert total(store) == 110

    def test_only_id_key_and_time_together_make_a_copy(self, store):
        changes = [{"user": 2}, {"ts": at("01:00") + TICK}, {"receipt": None}, {"receipt": None}]
        assert counts(store.ingest("events", [self.FIRST | change for change in changes])) == (4, 0, 0)
        assert total(store, user=[1, 2]) == [40, 10]

    def test_other_contents_refuse_the_batch(self, store):
        new = event("03:00", 100, receipt="r2")
        for conflict in (self.FIRST | {"amount": 20}, self.FIRST | {"note": "b"}, new | {"amount": 200}):
            with pytest.raises(DataError, match="receipt"):
                store.ingest("events", [new, conflict])
        assert total(store) == 10
        assert counts(store.ingest("events", [new])) == (1, 0, 0)


class TestIdempotencyKeys:
    EVENTS = (event("01:00", 10), event(at("13:00", -1), 100))

    def test_retry_stores_nothing_and_gets_the_first_answer(self, project):
        with opened(project, event(at("12:00", -1), 1), event("01:00", 10)) as store:
            first = store.ingest("events", self.EVENTS, idempotency_key="k")
            assert (counts(first), first.replayed) == ((1, 0, 1), False)
            store.compact(at("02:00"))
        store = project.open()
        assert store.ingest("events", self.EVENTS, idempotency_key="k") == first._replace(replayed=True)
        assert total(store) == 11

    def test_same_key_with_other_events_is_refused(self, project):
        store = opened(project)
        for _ in range(2):
            assert "1 accepted" in ingest_file(project, "new.jsonl", list(self.EVENTS), "--idempotency-key", "k").stderr
        run = ingest_file(project, "new.jsonl", [event("01:00", 1000)], "--idempotency-key", "k", status=1)
        assert "idempotency" in run.stderr.lower()
        assert total(store) == 11

    def test_other_keys_and_no_key_store_again(self, project):
        store = opened(project)
        for key in ("k", "K", "k" * 200, None, None):
            assert not store.ingest("events", self.EVENTS, idempotency_key=key).replayed
        assert total(store) == 51

    def test_refused_batch_does_not_use_up_its_key(self, project):
        store = opened(project)
        with pytest.raises(DataError):
            store.ingest("events", [event("01:00", "ten")], idempotency_key="k")
        assert not store.ingest("events", self.EVENTS, idempotency_key="k").replayed

    def test_racing_retries_store_once(self, project):
        stores = [opened(project), project.open()] * 4
        with ThreadPoolExecutor(len(stores)) as pool:
            answers = list(pool.map(lambda store: store.ingest("events", self.EVENTS, idempotency_key="k"), stores))
        assert [answer.replayed for answer in answers].count(False) == 1
        assert total(stores[0]) == 11


class TestLogAsHistory:
    def test_it_serves_without_a_compaction_and_late_events_count_at_once(self, project):
        store = logged(project)
        assert total(store) is None
        store.ingest("events", [event("05:00", 1)])
        assert [total(store), total(store, now() + 30 * DAY)] == [1, 1]
        store.compact()
        assert counts(store.ingest("events", [event(MIDNIGHT - 400 * DAY, 10)])) == (1, 0, 0)
        assert [total(store), total(project.open())] == [11, 11]
        store.compact()
        assert total(store) == 11

    def test_backfill_reads_the_whole_log(self, project):
        project.define(None, columns=COLUMNS)
        project.write("spine.csv", "user,ts\n1,2024-03-10 02:00\n1,2024-03-10 09:00\n")
        for folder, options in [(None, []), ("elsewhere", ["--store", "elsewhere"])]:
            with project.open(folder) as store:
                store.ingest("events", [event("01:00", 1), event("05:00", 10)])
                store.compact(at("06:00"))
                store.ingest("events", [event("01:30", 100 * (1 + len(options)))])
            assert project.totals(*options) == ([301, 311] if options else [101, 111])

    def test_new_feature_covers_the_whole_log(self, project):
        with logged(project) as store:
            store.ingest("events", [event("01:00", 7)])
            store.compact(at("02:00"))
            store.ingest("events", [event("03:00", 1)])
        store = logged(project, aggregations=[SUM, "{input_column: amount, operation: max}"])
        served, missing = get_available(store, user=1, at=at("04:00"))
        assert served == {TOTAL: 8, "v__amount_max_lifetime": None if missing else 7}
        store.compact(at("02:00"))
        assert store.get(user=1, at=at("04:00")) == {TOTAL: 8, "v__amount_max_lifetime": 7}

    def test_logged_event_that_no_longer_suits_is_not_served_as_no_event(self, project):
        with logged(project, COLUMNS | {"amount": "varchar"}, aggregations=["{operation: count}"]) as store:
            store.ingest("events", [event("01:00", "ten")])
        with unavailable("logged event"):
            total(logged(project))


class TestChangedDefinitions:
    """The view `v` changes, and `steady` does not."""

    HISTORY = (
        event(at("12:00", -3), 1, shop=2, receipt=1),
        event(at("22:30", -1), 20, shop=1, receipt=2),
        event(at("22:30", -1), 20, shop=1, receipt=2),
        event(at("22:30", -1), 10, shop=2, receipt=3),
    )
    STREAMED = (event("00:10", 100, shop=1, receipt=4), event("00:20", 1000, user=2, shop=1, receipt=5))
    ROW = pa.table({"user": [1], "shop": [1], "ts": [at("01:00")]})

    def define(self, project, source=(), view=(), aggregation=(), window=(), name="v"):
        windows = [{"length": "1d"} | dict(window)]
        total = {"input_column": "worth", "operation": "sum", "name": "total", "windows": windows} | dict(aggregation)
        base = {"source": "events", "keys": ["user"]}
        changing = base | {"select": {"worth": "amount * 2"}, "where": "amount > 0", "aggregations": [total]}
        steady = base | {"aggregations": [{"operation": "count"}]}
        definitions = {
            "sources": {"events": {"path": "events.jsonl", "timestamp": "ts"} | dict(source)},
            "views": {name: changing | dict(view), "steady": steady},
        }
        return Features.load(project.write("features.yaml", json.dumps(definitions)))

    def change(self, project, before=(), **after):
        """The store under the new definitions, and what a backfill gives."""
        project.write("events.jsonl", [*self.HISTORY, *self.STREAMED])
        with self.define(project, **dict(before)).open() as store:
            store.compact(MIDNIGHT)
            store.ingest("events", self.STREAMED)
        features = self.define(project, **after)
        return features.open(), features.backfill(self.ROW).to_pylist()[0]

    def read(self, store):
        served, missing = get_available(store, self.ROW, at=at("01:00"))
        assert all("not compacted" in entry.reason for entry in missing)
        return served.to_pylist()[0], [entry.feature for entry in missing]

    @pytest.mark.parametrize(
        "change",
        [
            {"window": {"length": "7d"}},
            {"window": {"kind": "sliding"}},
            {"window": {"hop": "5m"}},
            {"window": {"offset": "1h"}},
            {"aggregation": {"operation": "max"}},
            {"aggregation": {"input_column": "shop"}},
            {"aggregation": {"bucket": "shop"}},
            {
                "aggregation": {"operation": "last_k", "k": 3},
                "before": {"aggregation": {"operation": "last_k", "k": 1}},
            },
            {"view": {"keys": ["shop"]}},
            {"view": {"keys": []}},
            {"view": {"where": "amount > 10"}},
            {"view": {"select": {"worth": "amount * 3"}}},
            {
                "view": {"select": {"worth": "part + 1", "part": "amount * 3"}},
                "before": {"view": {"select": {"worth": "part + 1", "part": "amount * 2"}}},
            },
            {"view": {"closed": "right"}},
            {"view": {"batch_only": True, "delay": "1h"}},
            {"source": {"columns": {"amount": "double"}}},
        ],
        ids=json.dumps,
    )
    def test_changed_feature_waits_for_a_compaction_while_others_serve(self, project, change):
        store, expected = self.change(project, **change)
        (changed,) = (name for name in expected if name.startswith("v__"))
        assert self.read(store) == (expected | {changed: None}, [changed])
        store.compact(MIDNIGHT)
        assert self.read(store) == (expected, [])

    @pytest.mark.parametrize(
        "source", [{"id": "receipt"}, {"sequence": "receipt"}, {"columns": {"user": "varchar"}}], ids=str
    )
    def test_changed_source_is_never_misread(self, project, source):
        last = {"aggregation": {"operation": "last_k", "k": 3}}
        store, expected = self.change(project, before=last, source=source, **last)
        served, missing = self.read(store)
        assert "v__total_1d" in missing
        assert served == expected | dict.fromkeys(missing)
        store.compact(MIDNIGHT)
        assert self.read(store) == (expected, [])

    @pytest.mark.parametrize(
        "change",
        [
            {"name": "renamed"},
            {"aggregation": {"name": "renamed"}},
            {"window": {"length": "24h"}},
            {"view": {"leading_edge": "latest_event_time"}},
            {"view": {"select": {"unused": "shop + 1", "worth": "amount * 2"}}},
            {"source": {"max_future": "2h", "lookback": "1m", "settle": "2h"}},
        ],
        ids=json.dumps,
    )
    def test_other_changes_need_no_compaction(self, project, change):
        store, expected = self.change(project, **change)
        assert self.read(store) == (expected, [])

    def test_added_and_removed_windows_leave_the_rest_serving(self, project):
        before = {"aggregation": {"windows": ["1h", "1d"]}}
        store, expected = self.change(project, before, aggregation={"windows": ["7d", "1d"]})
        assert self.read(store) == (expected | {"v__total_7d": None}, ["v__total_7d"])

    def test_process_with_the_old_definitions_does_not_misread_new_state(self, project):
        old, expected = self.change(project)
        assert self.read(old) == (expected, [])
        self.define(project, view={"where": "amount > 10"}).open().compact(MIDNIGHT)
        assert self.read(old) == (expected | {"v__total_1d": None}, ["v__total_1d"])

    def test_new_feature_counts_streamed_values_that_nothing_used_before(self, project):
        store, expected = self.change(project, aggregation={"input_column": "receipt"})
        store.compact(MIDNIGHT)
        assert self.read(store)[0]["v__total_1d"] == expected["v__total_1d"] == 11


class TestCommandLine:
    def test_store_defaults_to_a_folder_beside_the_definitions(self, project, tilesaw_cli, tmp_path_factory):
        elsewhere = tmp_path_factory.mktemp("elsewhere")
        run = tilesaw_cli("compact", project.folder / "features.yaml", cwd=elsewhere)
        assert (run.returncode, run.stdout, list(elsewhere.iterdir())) == (0, "", [])
        assert store_files(project, "tiles-*")

    def test_store_can_be_moved(self, project):
        with opened(project) as store:
            store.ingest("events", [event("01:00", 10)])
        shutil.move(project.folder / ".tilesaw/store", project.folder / "moved")
        assert json.loads(command(project, "get", "--store", "moved", "user=1", "--at", at("02:00")).stdout) == {
            TOTAL: 11
        }

    def test_get_reads_the_present_by_default(self, project):
        logged(project).ingest("events", [event(now() - SECOND, 1), event(now() + 30 * MINUTE, 10)])
        assert json.loads(command(project, "get", "user=1").stdout) == {TOTAL: 1}

    def test_get_takes_a_service_its_inputs_and_a_leading_edge(self, project):
        services = (
            "services: {other: {views: [v]}, s: {views: [v], request: {x: double}, derived: {d: x * v__total_1h}}}"
        )
        opened(project, aggregations=[TestLeadingEdge.LAST_HOUR], rest=services)
        options = ["--service", "s", "--leading-edge", "latest_event_time", "--at", "2024-03-10 01:00"]
        assert json.loads(command(project, "get", "user=1", "x=2.5", *options).stdout) == {"v__total_1h": 1, "d": 2.5}

    def test_unavailable_feature_is_null_with_its_reason(self, project):
        opened(project)
        run = command(project, "get", "user=1", status=3)
        assert json.loads(run.stdout) == {TOTAL: None}
        assert TOTAL in run.stderr
        assert "compaction is overdue" in run.stderr

    def test_spine_is_written_even_if_rows_are_unavailable(self, project):
        opened(project).ingest("events", [event("01:00", 10)])
        times = [at("02:00"), MIDNIGHT - TICK, MIDNIGHT, at("02:00"), MIDNIGHT + 3 * DAY]
        project.write("spine.parquet", pa.table({"label": list("abcde"), "user": [1] * 5, "ts": times}))
        run = command(project, "get", "--spine", "spine.parquet", "--out", "out.parquet", status=3)
        served = pl.read_parquet(project.folder / "out.parquet")
        assert served.rows() == list(zip("abcde", [1] * 5, times, [11, None, 1, 11, None], strict=True))
        assert "too far back" in run.stderr or "compaction is overdue" in run.stderr

    def test_spine_is_exact_at_any_time_on_a_busy_key(self, project):
        events = [event(MIDNIGHT + number * 7.3 * SECOND, number) for number in range(3000)]
        windows = "[1m, 1h, {length: 10m, kind: sliding}, {length: 1h, kind: hopping, offset: 5m}, lifetime]"
        store = opened(project, *events, aggregations=[f"{{input_column: amount, operation: sum, windows: {windows}}}"])
        store.ingest("events", events)
        project.write("spine.jsonl", events[::-29])
        command(project, "get", "--spine", "spine.jsonl", "--out", "online.jsonl")
        project.backfill(spine="spine.jsonl")
        assert (project.folder / "online.jsonl").read_text() == (project.folder / "out.jsonl").read_text()

    @pytest.mark.parametrize(
        ("arguments", "word"),
        [
            ("compact --cutoff soon", "soon"),
            ("compact --horizon long", "long"),
            ("ingest events.jsonl", "--source"),
            ("ingest --source evnets events.jsonl", "events"),
            ("get", "user"),
            ("get usr=1", "user"),
            ("get user=1 --at soon", "soon"),
            ("get user=1 --leading-edge newest", "latest_event_time"),
            ("get user=1 --service nothing", "nothing"),
            ("get --spine spine.csv", "--out"),
        ],
    )
    def test_wrong_usage(self, project, arguments, word):
        opened(project)
        run = command(project, *arguments.split(), status=2)
        assert word in run.stderr
        assert run.stdout == ""

    @pytest.mark.parametrize("damage", ["cut short", "missing"])
    def test_damaged_tiles_are_not_served_as_no_events(self, project, damage):
        opened(project).close()
        (tiles,) = store_files(project, "tiles-*")
        content = tiles.read_bytes()
        tiles.unlink()
        if damage == "cut short":
            tiles.write_bytes(content[: len(content) // 2])
        run = project.run("get", "features.yaml", "user=1", "--at", MIDNIGHT.isoformat())
        assert run.returncode in (1, 3), run.stderr
        command(project, "compact")
        command(project, "get", "user=1")


@pytest.mark.resident_memory
@pytest.mark.parametrize("keys", [1_000_000, 1], ids=["many keys", "one key"])
def test_compaction_stays_under_the_memory_limit(project, keys):
    events = memory.unsorted_rows(memory.EVENT_ROWS, keys, seed=1)
    events.write_parquet(project.folder / "events.parquet", compression="snappy")
    project.define("events.parquet", aggregations=memory.AGGREGATIONS)
    spill, cutoff = project.folder / "spill", events["ts"].max()
    spill.mkdir()

    options = ["--cutoff", cutoff.isoformat(), "--memory-limit", "300MB", "--spill-dir", spill]
    measured = [sys.executable, "-S", "-c", memory.MEASURE, PROGRAM, "compact", "features.yaml", *options]
    run = subprocess.run(measured, cwd=project.folder, capture_output=True, text=True, timeout=300, check=False)
    assert run.returncode == 0, run.stderr
    assert int(run.stdout) < memory.LIMIT
    assert list(spill.iterdir()) == []

    spine = events.select("user", ts=cutoff).gather_every(memory.EVENT_ROWS // 1000)
    with project.open() as store:
        assert store.get(spine, at=cutoff).equals(Features.load(project.folder / "features.yaml").backfill(spine))

    # pytest keeps the folders of its last few runs.
    shutil.rmtree(project.folder)
