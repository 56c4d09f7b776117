"""Each command, over a view of ten features."""

import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

from bench import engine
from bench.interfaces.orders import Orders, fastest, spell
from bench.report import table_head, table_line
from bench.timing import timed_process
from tilesaw import Client, Features, Store

AGGREGATIONS: list[dict[str, object]] = [
    {"operation": "count"},
    {"operation": "average", "input_column": "total"},
    {"operation": "max", "input_column": "total"},
    {"operation": "last_k", "input_column": "sku", "k": 3},
    {"operation": "approx_count_distinct", "input_column": "sku"},
]
FEATURE = "v__total_average_14d"
QUERY = "SELECT customer, window_start, avg(total) FROM orders GROUP BY customer, TUMBLE(ts, INTERVAL 1 DAY)"
LOGGED_REQUESTS = 100


def measure(orders: Orders, repeats: int) -> Iterator[str]:
    yield f"\nCommands, on {orders}\n\n{table_head(('task', 'command', 'Python', 'HTTP, by Python'))}"
    for name, *times in [*_offline(orders, repeats), *_online(orders, repeats)]:
        yield table_line([name, *map(spell, times)])


Times = tuple[str, float | None, float | None, float | None]


def _clearing(folder: Path) -> Callable[[], None]:
    return lambda: shutil.rmtree(folder, ignore_errors=True)


def _offline(orders: Orders, repeats: int) -> Iterator[Times]:
    def command(*arguments: str | Path) -> float:
        return min(timed_process([engine.program(), *arguments]).wall for _ in range(repeats))

    out, offline = orders.folder / "out.parquet", orders.folder / "offline"
    yield "init", command("init", orders.file("history"), "--out", "-"), None, None
    yield "sql", command("sql", "--from", orders.file("history"), "--to", out, QUERY), None, None
    for name, settings in {"backfill with arrivals": {"arrival": "received"}, "backfill": {}}.items():
        orders.define(AGGREGATIONS, **settings)
        frames = Features.load(orders.definitions, data={"orders": orders.history})
        in_python = fastest(repeats, lambda frames=frames: frames.backfill(orders.spine))  # type: ignore[misc]
        yield (
            name,
            command("backfill", orders.definitions, "--spine", orders.file("spine"), "--out", out),
            in_python,
            None,
        )
    features = Features.load(orders.definitions)
    yield "validate", command("validate", orders.definitions), fastest(repeats, features.validate), None
    yield "plan", command("plan", orders.definitions), None, None
    yield (
        "materialize",
        fastest(repeats, lambda: orders.run("materialize", "--offline", offline), _clearing(offline)),
        fastest(repeats, lambda: features.materialize(offline), _clearing(offline)),
        None,
    )


def _online(orders: Orders, repeats: int) -> Iterator[Times]:
    features, customer = Features.load(orders.definitions), orders.candidates["customer"][0]
    key = f"customer={customer}"

    def command(*arguments: str | Path) -> float:
        return min(orders.run(str(arguments[0]), *arguments[1:]) for _ in range(repeats))

    _clearing(orders.folder / ".tilesaw")()
    with features.open() as store:
        yield "compact", command("compact"), fastest(repeats, store.compact), None
        with orders.serving("--log", "--log-sample", "1") as url, Client(url) as client:

            def in_each(work: Callable[[Store | Client], object], times: int) -> tuple[float, float]:
                return fastest(times, lambda: work(store)), fastest(times, lambda: work(client))

            # Events stay in the store, so each interface takes them once.
            ingesting = orders.run("ingest", "--source", "orders", orders.file("fresh"))
            yield "ingest a tenth as many", ingesting, *in_each(lambda it: it.ingest("orders", orders.fresh), 1)
            yield "get a key", command("get", key), *in_each(lambda it: it.get(customer=customer), 50)
            explaining = command("explain", key, "--feature", FEATURE)
            yield "explain", explaining, *in_each(lambda it: it.explain(FEATURE, customer=customer), 20)
            yield "explain from history", command("explain", key, "--feature", FEATURE, "--history"), None, None
            yield "get 1,000 keys", None, *in_each(lambda it: it.get(orders.candidates), LOGGED_REQUESTS)
        yield "check 100,000 vectors", command("check"), fastest(repeats, store.check), None
        yield "erase a key", command("erase", key), fastest(repeats, lambda: store.erase({"customer": customer})), None
