"""Neither `kill -9` nor a full disk loses an acknowledged event, or counts one twice."""

import contextlib
import itertools
import json
import random
import re
import resource
import shutil
import signal
import subprocess
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from project import PROGRAM, SUM

FILE_KILLS, PIPE_KILLS, COMPACTION_KILLS = 70, 60, 70

START, HOUR = datetime(2024, 1, 1, tzinfo=UTC), timedelta(hours=1)
HOURS = 200
END = START + HOURS * HOUR
COLUMNS = {"n": "bigint", "ts": "timestamptz", "amount": "bigint"}
EVERYONE = "  everyone: {source: events, keys: [], aggregations: [{operation: count}]}"


def events(numbers):
    """Each event is its own key, so a read shows how many times that very event was counted."""
    numbers = np.asarray(numbers)
    seconds = int(START.timestamp()) + numbers * 7919 % (HOURS * 3600)
    times = pa.array(seconds * 1_000_000, pa.timestamp("us", "UTC"))
    return pa.table({"n": numbers, "ts": times, "amount": np.ones_like(numbers)})


def define(project, has_history, history=(0,), **source):
    """With history, the store is also compacted up to START."""
    source |= {"horizon": "30d", "columns": COLUMNS}
    project.write("events.parquet", events(history))
    project.define("events.parquet" if has_history else None, keys="n", aggregations=[SUM], rest=EVERYONE, **source)
    if has_history:
        with project.open() as store:
            store.compact(START)


def times_counted(store, sent):
    """For each of the first events. Their total must be that of the view with one busy key."""
    features = store.get(pa.table({"n": np.arange(max(sent, 1))}), at=END)
    counts = features["v__total_lifetime"].fill_null(0).to_numpy()
    assert features["everyone__count_lifetime"][0].as_py() == counts.sum()
    return counts


class Killer:
    """Runs commands and kills them: some at any time, and most soon after they begin to write."""

    def __init__(self, project, seed):
        self.project, self.rng = project, random.Random(seed)
        self.folder = project.folder / ".tilesaw/store"
        self.kills = self.kills_mid_work = 0
        self.seconds = self.seconds_writing = None
        self._store = project.open()

    @property
    def store(self):
        self._store = self._store or self.project.open()
        return self._store

    def footprint(self):
        with contextlib.suppress(FileNotFoundError):
            files = {path.name: path.stat() for path in self.folder.iterdir() if "lock" not in path.name}
            return {name: (status.st_size, status.st_mtime_ns) for name, status in files.items()}
        return None

    @contextlib.contextmanager
    def started(self, command, *options, **streams):
        # A lock that dies with its holder is mended in one way if others have the store open, and in another if not.
        if self.rng.random() < 0.3:
            self.store.close()
            self._store = None
        arguments = [PROGRAM, command, "features.yaml", *options]
        with subprocess.Popen(arguments, cwd=self.project.folder, stderr=subprocess.PIPE, **streams) as process:
            try:
                yield process
            finally:
                process.kill()

    def finishes(self, *arguments, spare=False):
        """Whether the command ended before it was killed. The first is always spared, and timed."""
        before = self.footprint()
        with self.started(*arguments) as process:
            began, is_spared = time.monotonic(), spare or self.seconds is None
            if is_spared or self.rng.random() < 0.8:
                while self.footprint() == before and process.poll() is None:
                    time.sleep(0.0001)
                delay = self.seconds_writing
            else:
                delay = self.seconds
            writing = time.monotonic()
            if not is_spared:
                time.sleep(self.rng.random() ** 2 * delay)
                process.kill()
            message = process.communicate(timeout=300)[1].decode()
        if is_spared:
            self.seconds, self.seconds_writing = time.monotonic() - began, time.monotonic() - writing
        if process.returncode == -signal.SIGKILL:
            self.kills += 1
            self.kills_mid_work += self.footprint() != before
            return False
        assert process.returncode == 0, message
        return True


@pytest.mark.parametrize("has_history", [True, False], ids=["history", "log"])
class TestKills:
    def test_ingest_of_files(self, project, has_history):
        define(project, has_history)
        killer, sent, size = Killer(project, f"files {has_history}"), 0, 2000
        while killer.kills < FILE_KILLS / 2:
            project.write("batch.parquet", events(range(sent, sent + size)))
            sent += size
            command = ["ingest", "--source", "events", "batch.parquet", "--idempotency-key", f"batch {sent}"]
            was_stored = False
            while not killer.finishes(*command, spare=killer.kills >= FILE_KILLS / 2):
                counts = times_counted(killer.store, sent)
                assert set(counts[:-size]) <= {1}
                assert set(counts[-size:]) in ([{1}] if was_stored else [{0}, {1}])
                was_stored = counts[-1] == 1
                # The key is stored with the events, so this retry is replayed exactly if they were.
                if killer.rng.random() < 0.7:
                    assert killer.finishes(*command, spare=True)
                    break
            assert set(times_counted(killer.store, sent)) == {1}
        assert killer.kills_mid_work >= killer.kills / 3

    def test_ingest_of_standard_input(self, project, has_history):
        define(project, has_history, id="n")
        killer, acknowledged, sent = Killer(project, f"pipe {has_history}"), 0, 0

        def send(process, first, count):
            rows = events(range(first, first + count)).to_pylist()
            process.stdin.write("".join(json.dumps(row, default=datetime.isoformat) + "\n" for row in rows).encode())
            process.stdin.flush()
            return first + count

        for _ in range(PIPE_KILLS // 2):
            # Like a consumer whose saved offset trails, each run repeats some events.
            first = max(0, acknowledged - killer.rng.randrange(50))
            with killer.started("ingest", "--source", "events", "-", stdin=subprocess.PIPE) as process:
                position = send(process, first, 1)
                reports = process.stderr.readline()
                for _ in range(killer.rng.randint(1, 4)):
                    position = send(process, position, killer.rng.randint(50, 300))
                time.sleep(killer.rng.random() ** 2 * 0.004)
                process.kill()
                reports += process.stderr.read()
                assert process.wait() == -signal.SIGKILL, reports
            reached = first + int(re.findall(rb"ingested (\d+) event", reports)[-1])
            killer.kills_mid_work += reached < position
            acknowledged, sent = max(acknowledged, reached), max(sent, position)
            counts = times_counted(killer.store, sent)
            assert set(counts[:acknowledged]) == {1}
            assert set(counts) <= {0, 1}

        assert killer.kills_mid_work >= PIPE_KILLS / 2 / 3
        killer.store.ingest("events", events(range(sent)))
        assert set(times_counted(killer.store, sent)) == {1}

    def test_compaction(self, project, has_history):
        """Each run moves the cutoff on by an hour, over events that both history and the stream hold."""
        sent, size = 5000, 10
        define(project, has_history, history=range(sent))
        killer = Killer(project, f"compaction {has_history}")
        killer.store.ingest("events", events(range(sent)))
        numbers = itertools.count(1)
        while killer.kills < COMPACTION_KILLS / 2:
            killer.finishes("compact", "--cutoff", (START + next(numbers) * HOUR).isoformat())
            # The store still takes events. These come after any cutoff.
            latest = events(range(sent, sent + size)).set_column(1, "ts", [[END - HOUR] * size])
            assert killer.store.ingest("events", latest).accepted == size
            sent += size
            assert set(times_counted(killer.store, sent)) == {1}
        assert killer.kills_mid_work >= killer.kills / 3

        # What the killed runs left behind is cleared away.
        assert killer.finishes("compact", "--cutoff", (START + next(numbers) * HOUR).isoformat(), spare=True)
        assert set(times_counted(killer.store, sent)) == {1}
        assert len(killer.footprint().keys() - {"log.mdb"}) == 1


class LimitedFiles:
    """No file may grow past the size of the log and the room that is left."""

    def __init__(self, project):
        self.project, self.store, self.limit = project, project.folder / "store", resource.RLIM_INFINITY
        self.prefix = []

    def leave(self, room):
        self.limit = resource.RLIM_INFINITY if room is None else (self.store / "log.mdb").stat().st_size + room

    def run(self, command, *options, stdin=None):
        return subprocess.run(
            [*self.prefix, PROGRAM, command, self.project.folder / "features.yaml", "--store", self.store, *options],
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (self.limit, resource.RLIM_INFINITY)),
            input=stdin,
            capture_output=True,
            text=True,
            timeout=300,
            check=False,
        )

    def count(self):
        run = self.run("get", "n=0", "--at", END.isoformat())
        assert run.returncode == 0, run.stderr
        return json.loads(run.stdout)["everyone__count_lifetime"]


class SmallDisk(LimitedFiles):
    """A real file system that fills up. It exists only in the namespaces of the process that mounted it."""

    def __init__(self, project, holder):
        super().__init__(project)
        self.store = project.folder / "disk/store"
        self.prefix = ["nsenter", "--target", str(holder), "--user", "--mount", "--preserve-credentials"]
        self.ballast = Path(f"/proc/{holder}/root{project.folder}/disk/ballast")

    def leave(self, room):
        self.ballast.unlink(missing_ok=True)
        if room is not None:
            self.ballast.write_bytes(bytes(max(0, shutil.disk_usage(self.ballast.parent).free - room)))


@pytest.fixture(params=["file size limit", "small disk"])
def disk(request, project):
    if request.param == "file size limit":
        yield LimitedFiles(project)
        return
    if not (shutil.which("unshare") and shutil.which("nsenter")):
        pytest.skip("needs unshare and nsenter")
    script = "mkdir disk && mount -t tmpfs -o size=32m tmpfs disk && echo mounted && cat"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["unshare", "-rm", "sh", "-c", script], cwd=project.folder, **pipes) as holder:
        if not holder.stdout.readline():
            pytest.skip("mounting a file system is not permitted")
        yield SmallDisk(project, holder.pid)


class TestFullDisk:
    """With ever more room, a command gets further before it fails, until at last it succeeds."""

    ROOMS = (0, 40_000, 400_000)

    @staticmethod
    def check_failure(run):
        assert run.returncode == 1, run.stderr
        assert "internal fault" not in run.stderr

    def ingest(self, disk, numbers, *options):
        return disk.run("ingest", "--source", "events", disk.project.write("batch.parquet", events(numbers)), *options)

    def test_ingest_of_a_file(self, project, disk):
        define(project, has_history=False)
        assert self.ingest(disk, range(100)).returncode == 0
        for room in self.ROOMS:
            disk.leave(room)
            self.check_failure(self.ingest(disk, range(100, 50_000), "--idempotency-key", "large"))
            assert disk.count() == 100
        disk.leave(None)
        assert self.ingest(disk, range(100, 50_000), "--idempotency-key", "large").returncode == 0
        assert disk.count() == 50_000

    def test_ingest_of_standard_input(self, project, disk):
        define(project, has_history=False, id="n")
        assert self.ingest(disk, range(100)).returncode == 0
        lines = "".join(json.dumps(row, default=datetime.isoformat) + "\n" for row in events(range(30_000)).to_pylist())
        disk.leave(self.ROOMS[-1])
        run = disk.run("ingest", "--source", "events", "-", stdin=lines)
        self.check_failure(run)
        assert max(map(int, [100, *re.findall(r"ingested (\d+) event", run.stderr)])) <= disk.count() < 30_000
        disk.leave(None)
        assert disk.run("ingest", "--source", "events", "-", stdin=lines).returncode == 0
        assert disk.count() == 30_000

    def test_compaction(self, project, disk):
        define(project, has_history=True, history=range(50_000))
        assert disk.run("compact", "--cutoff", START.isoformat()).returncode == 0
        assert self.ingest(disk, range(100)).returncode == 0
        for room in self.ROOMS:
            disk.leave(room)
            self.check_failure(disk.run("compact", "--cutoff", END.isoformat()))
            assert disk.count() == 100
        disk.leave(None)
        assert disk.run("compact", "--cutoff", END.isoformat()).returncode == 0
        assert disk.count() == 50_000
