"""The workloads of this folder, by name."""

from collections.abc import Callable, Iterator
from functools import partial

from bench.contest import Options
from bench.interfaces import commands, operations
from bench.interfaces.orders import Orders, orders
from bench.report import machine

SIZES = ((5_000, "csv"), (3_000_000, "parquet"))


def heading(repeats: int) -> str:
    return f"{machine()} Best of {repeats}, and of more for reads. Python has its frames in memory."


def _on_each_size(measure: Callable[[Orders, int], Iterator[str]], options: Options) -> Iterator[str]:
    for rows, suffix in SIZES:
        with orders(rows, suffix) as made:
            yield from measure(made, options.repeats)


INTERFACES = {
    "commands": partial(_on_each_size, commands.measure),
    "operations": partial(_on_each_size, operations.measure),
}
