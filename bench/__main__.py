"""Usage, from the checkout's root: python -m bench [WORKLOAD...] [--only-tilesaw] [--repeats N]."""

import argparse
import sys

from bench.contest import OURS, THEIRS, Options
from bench.report import heading
from bench.timing import Failure
from bench.workloads import CONTESTS, OPT_IN, SOLO


def main() -> int:
    """Fails on a failed run or a wrong answer. A missed target is only reported, since timings vary by machine."""
    workloads = CONTESTS | SOLO
    parser = argparse.ArgumentParser(prog="python -m bench", description="Times tilesaw beside Polars and DuckDB.")
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=f"any of {', '.join(workloads)}")
    parser.add_argument("--repeats", type=int, default=3, metavar="N", help="report the best of N runs (default 3)")
    side = parser.add_mutually_exclusive_group()
    side.add_argument("--only-tilesaw", action="store_true", help="skip the peers")
    side.add_argument("--only-peers", action="store_true", help="skip tilesaw")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.workloads if name not in workloads]:
        parser.error(f"unknown workload {unknown[0]}: choose from {', '.join(workloads)}")
    if arguments.repeats < 1:
        parser.error("--repeats must be at least 1")
    options = Options(arguments.repeats, tilesaw=not arguments.only_peers, peers=not arguments.only_tilesaw)

    print(heading(options.repeats), flush=True)
    failures = []
    for name in arguments.workloads or [name for name in workloads if name not in OPT_IN]:
        if name in SOLO and not options.tilesaw:
            continue
        try:
            for row in workloads[name](options):
                print(row, flush=True)
        except Failure as failure:
            failures.append(f"{name}: {failure}")
        finally:
            OURS.unlink(missing_ok=True)
            THEIRS.unlink(missing_ok=True)
    for message in failures:
        print(f"\nFAILED {message}", file=sys.stderr)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
