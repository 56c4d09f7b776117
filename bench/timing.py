"""Timing, of a call in this process or of a whole child process."""

import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

# A child's peak RSS starts from its parent's, so a bare interpreter launches the command and measures it.
_LAUNCHER = """
import os, sys, time
start = time.perf_counter()
child = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=[(os.POSIX_SPAWN_DUP2, 2, 1)])
_, status, usage = os.wait4(child, 0)
print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
sys.exit(os.waitstatus_to_exitcode(status))
"""
_RSS_UNIT = 1 if sys.platform == "darwin" else 1024


class Failure(Exception):
    """A run that failed, or gave a wrong answer."""


@dataclass(frozen=True)
class Timing:
    wall: float
    cpu: float
    peak_bytes: int | None = None


def timed(work: Callable[[], object]) -> Timing:
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    return Timing(time.perf_counter() - wall, time.process_time() - cpu)


def timed_process(command: Sequence[str | Path]) -> Timing:
    done = subprocess.run([sys.executable, "-I", "-S", "-c", _LAUNCHER, *command], capture_output=True, text=True)
    if done.returncode:
        raise Failure(f"{' '.join(map(str, command))} failed:\n{done.stderr}")
    wall, cpu, peak = done.stdout.split()
    return Timing(float(wall), float(cpu), int(peak) * _RSS_UNIT)


def best(run: Callable[[], Timing], repeats: int, out: Path | None = None) -> Timing:
    """The fastest run, with the highest peak of any. Freeing an old output takes time, so it is off the clock."""
    timings = []
    for _ in range(repeats):
        if out:
            out.unlink(missing_ok=True)
        timings.append(run())
    fastest = min(timings, key=lambda timing: timing.wall)
    return Timing(fastest.wall, fastest.cpu, max(timing.peak_bytes or 0 for timing in timings) or None)
