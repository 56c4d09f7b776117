"""Usage, from the checkout's root: python -m bench [WORKLOAD...] [--only-tilesaw] [--repeats N]."""

import argparse
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping

from bench import replay
from bench.contest import OURS, THEIRS, Options
from bench.interfaces import workloads as interfaces
from bench.online import report as online_report
from bench.online.workloads import ONLINE
from bench.report import heading
from bench.reuse.workloads import REUSE
from bench.spark import workloads as spark
from bench.sql import workloads as sql
from bench.streaming.workloads import STREAMING
from bench.timing import Failure
from bench.workloads import CONTESTS, OPT_IN, SOLO

REPLAY = {"replay": replay.against_plain}
GROUPS: dict[str, Iterable[str]] = {
    "reuse": REUSE,
    "interfaces": interfaces.INTERFACES,
    "online": ONLINE,
    "streaming": STREAMING,
    "sql": sql.SQL,
    "spark": spark.SPARK,
}


def main() -> int:
    """Fails on a failed run or a wrong answer. A missed target is only reported, since timings vary by machine."""
    known = [*CONTESTS, *SOLO, *REPLAY, *REUSE, *interfaces.INTERFACES, *ONLINE, *STREAMING, *sql.SQL, *GROUPS]
    parser = argparse.ArgumentParser(prog="python -m bench", description="Times tilesaw beside its peers.")
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=f"any of {', '.join(known)}")
    parser.add_argument("--repeats", type=int, default=3, metavar="N", help="report the best of N runs (default 3)")
    side = parser.add_mutually_exclusive_group()
    side.add_argument("--only-tilesaw", action="store_true", help="skip the peers")
    side.add_argument("--only-peers", action="store_true", help="skip tilesaw")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.workloads if name not in known]:
        parser.error(f"unknown workload {unknown[0]}: choose from {', '.join(known)}")
    if arguments.repeats < 1:
        parser.error("--repeats must be at least 1")
    options = Options(arguments.repeats, tilesaw=not arguments.only_peers, peers=not arguments.only_tilesaw)

    asked = arguments.workloads or [*(name for name in CONTESTS | SOLO | REPLAY if name not in OPT_IN), *GROUPS]
    names = [each for name in asked for each in GROUPS.get(name, [name])]
    backfills = CONTESTS | (SOLO | REPLAY | REUSE if options.tilesaw else {})
    failures = _run_table(heading(options.repeats), backfills, names, options)
    if options.tilesaw:
        failures += _run_table(interfaces.heading(options.repeats), interfaces.INTERFACES, names, options)
        failures += _run_table(online_report.heading(), {**ONLINE, **STREAMING}, names, options)
    failures += _run_table(sql.heading(options.repeats), sql.SQL, names, options)
    failures += _run_table(spark.heading(options.repeats), spark.SPARK, names, options)
    for message in failures:
        print(f"FAILED {message}", file=sys.stderr)
    return 1 if failures else 0


def _run_table(
    head: str, workloads: Mapping[str, Callable[[Options], Iterator[object]]], names: list[str], options: Options
) -> list[str]:
    """Runs those of `names` that are among `workloads`, and returns their failures."""
    if not (names := [name for name in names if name in workloads]):
        return []
    print(head, flush=True)
    failures = []
    for name in names:
        try:
            for row in workloads[name](options):
                print(row, flush=True)
        except Failure as failure:
            failures.append(f"{name}: {failure}")
        finally:
            OURS.unlink(missing_ok=True)
            THEIRS.unlink(missing_ok=True)
    print()
    return failures


if __name__ == "__main__":
    sys.exit(main())
