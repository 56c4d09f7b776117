"""Random backfills through the command line: against the reference, and against themselves under changed conditions."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import random_cases as cases
import reference

PLAIN_SOURCE = {"path": "events.parquet", "timestamp": "ts"}


@dataclass
class Backfill:
    """Runs the program in one folder, where the last run's inputs stay for whoever has to debug it."""

    cli: object
    folder: Path

    def attempt(self, definitions, events, spine, *options):
        (self.folder / "features.yaml").write_text(json.dumps(definitions, indent=1))
        pq.write_table(events, self.folder / "events.parquet", row_group_size=max(100, len(events) // 7))
        pq.write_table(spine, self.folder / "spine.parquet")
        (self.folder / "out.parquet").unlink(missing_ok=True)
        files = ["features.yaml", "--spine", "spine.parquet", "--out", "out.parquet"]
        return self.cli("backfill", *files, *options, cwd=self.folder)

    def features(self, definitions, events, spine, *options):
        run = self.attempt(definitions, events, spine, *options)
        assert run.returncode == 0, f"in {self.folder}: {run.stderr}"
        output = pq.read_table(self.folder / "out.parquet")
        assert output.select(spine.column_names).equals(spine), "the spine must come back as it went in"
        return output.drop_columns(spine.column_names)

    def check(self, definitions, events, spine, service="default"):
        """Compares every feature of every row with the reference."""
        options = [] if service == "default" else ["--service", service]
        actual = self.features(definitions, *tables(events, spine), *options)
        expected = reference.backfill(definitions, {"events": events}, spine, cases.SQL, service)
        self.compare(expected, actual, spine)

    def compare(self, expected, actual, spine):
        assert sorted(actual.column_names) == sorted(expected[0])
        faults = {}
        for number, (wanted, got) in enumerate(zip(expected, actual.to_pylist(), strict=True)):
            for name in wanted:
                if name not in faults and not reference.matches(wanted[name], got[name]):
                    faults[name] = f"{name}, row {number} {spine[number]}:\n  got  {got[name]}\n  want {wanted[name]}"
        assert not faults, f"{len(faults)} wrong in {self.folder}\n" + "\n".join(list(faults.values())[:8])


def tables(events, spine):
    return pa.Table.from_pylist(events, cases.EVENT_SCHEMA), pa.Table.from_pylist(spine, cases.SPINE_SCHEMA)


def define(views, source=PLAIN_SOURCE):
    return {"sources": {"events": source}, "views": {f"v{number}": view for number, view in enumerate(views)}}


def plain_view(aggregations, **settings):
    return {"source": "events", "keys": ["account"], "aggregations": aggregations} | settings


@pytest.fixture
def backfill(tilesaw_cli, tmp_path):
    return Backfill(tilesaw_cli, tmp_path)


# Against the reference


@pytest.mark.parametrize("column", cases.INPUTS)
def test_every_operation_on(column, backfill, rng, timeline):
    aggregations = cases.every_aggregation(rng, column)
    views = [
        cases.fill_view(rng, timeline, plain_view([]), aggregations, windows_each=2, bucket_share=0),
        cases.fill_view(
            rng, timeline, cases.random_view(rng, timeline), aggregations, windows_each=1, bucket_share=0.6
        ),
    ]
    events, spine = cases.random_events(rng, timeline, 150), cases.random_spine(rng, timeline, 30)
    backfill.check(define(views, cases.random_source(rng)), events, spine)


@pytest.mark.parametrize("seed", range(15))
def test_windows_over_ordinary_numbers(seed, backfill, rng, timeline):
    # Sums can be undone and extremes cannot, so an engine is likely to slide them in different ways.
    aggregations = [
        {"operation": "count"},
        {"input_column": "large", "operation": "sum"},
        {"input_column": "price", "operation": "max"},
        *cases.some_aggregations(rng, cases.ORDINARY_INPUTS, 1),
    ]
    views = [
        cases.fill_view(rng, timeline, cases.random_view(rng, timeline), aggregations, windows_each=4, bucket_share=0)
        for _ in range(6)
    ]
    backfill.check(define(views), cases.random_events(rng, timeline, 150), cases.random_spine(rng, timeline, 60))


@pytest.mark.parametrize("seed", range(10))
def test_mixed_features(seed, backfill, rng, timeline):
    views = []
    for _ in range(5):
        aggregations = [{"operation": "count"}, *cases.some_aggregations(rng, list(cases.INPUTS), 10)]
        views.append(cases.fill_view(rng, timeline, cases.random_view(rng, timeline), aggregations, windows_each=2))
    events = cases.random_events(rng, timeline, [1, 8, 40, 120, 200][seed % 5])
    backfill.check(define(views, cases.random_source(rng)), events, cases.random_spine(rng, timeline, 40))


@pytest.mark.parametrize("column", ["price", "spiky", "large", "page"])
def test_crowded_windows_of(column, backfill, rng, timeline):
    """Hundreds of distinct values take the sketches past their exact stage."""
    view = plain_view([])
    for aggregation in cases.every_aggregation(rng, column):
        tiled = rng.choice(["lifetime", timeline.lengths[-2]])
        cases.add_aggregation(view, aggregation, [tiled, {"length": timeline.lengths[-1], "kind": "sliding"}])
    events = cases.random_events(rng, timeline, 1_200, hot_share=0.9)
    backfill.check(define([view]), events, cases.random_spine(rng, timeline, 16, hot_share=0.9))


@pytest.mark.parametrize("seed", range(5))
def test_select_and_where(seed, backfill, rng, timeline):
    definitions = define([cases.random_sql_view(rng, timeline) for _ in range(4)], cases.random_source(rng))
    backfill.check(definitions, cases.random_events(rng, timeline, 200), cases.random_spine(rng, timeline, 40))


@pytest.mark.parametrize("seed", range(3))
def test_services(seed, backfill, rng, timeline):
    totals = [{"operation": "count"}, {"input_column": "small", "operation": "sum"}]
    payer = plain_view([total | {"windows": ["1h"]} for total in totals])
    other, unused = (
        cases.fill_view(rng, timeline, view, cases.some_aggregations(rng, list(cases.INPUTS), 8), windows_each=2)
        for view in [cases.random_view(rng, timeline), plain_view([])]
    )
    subset = rng.sample([name for name, _, _ in reference.features_of(other)], 5)
    payee = {"view": "payer", "as": "payee", "keys": {"account": "payee"}, "features": ["count_1h"]}
    chosen = {
        "views": ["payer", payee, {"view": "other", "features": subset}],
        "request": {"bonus": "bigint"},
        "derived": {f"derived{number}": text for number, text in enumerate(cases.DERIVED)},
    }
    definitions = {
        "sources": {"events": cases.random_source(rng)},
        "views": {"payer": payer, "other": other, "unused": unused},
        "services": {"ignored": {"views": ["unused"]}, "chosen": chosen},
    }
    backfill.check(
        definitions, cases.random_events(rng, timeline, 150), cases.random_spine(rng, timeline, 40), "chosen"
    )


@pytest.mark.parametrize(
    ("column", "values"),
    [
        ("extreme", [2**63 - 1, 2**63 - 1, -(2**63), 1]),
        ("extreme", [-(2**63), -(2**63), 2**63 - 1, 1]),
        ("unsigned", [2**62, 2**62 - 1]),
    ],
)
def test_integer_sums_reach_the_limit_and_fail_one_past_it(column, values, backfill):
    definitions = define([plain_view([{"input_column": column, "operation": "sum"}])])
    events = [{"account": 1, "ts": time, column: value} for time, value in enumerate(values)]
    spine = [{"account": 1, "ts": 100}]
    backfill.check(definitions, events, spine)

    events.append({"account": 1, "ts": 50, column: 1 if sum(values) > 0 else -1})
    run = backfill.attempt(definitions, *tables(events, spine))
    assert run.returncode == 1
    assert f"{column}_sum_lifetime" in run.stderr
    assert not (backfill.folder / "out.parquet").exists()


def test_result_types_do_not_depend_on_there_being_events(backfill, rng, timeline):
    scalars = [name for name, column in cases.INPUTS.items() if "min" in column.operations]
    wanted = {(name, operation): cases.INPUTS[name].type for name in scalars for operation in ("min", "last")}
    wanted |= {(name, "sum"): pa.int64() for name in ("octet", "unsigned", "flag")}
    wanted |= {(name, "sum"): pa.float64() for name in ("single", "cents", "wide")}
    wanted |= {("small", operation): pa.int64() for operation in reference.COUNTS}
    wanted |= {("small", operation): pa.float64() for operation in ["average", *cases.MOMENTS]}
    view = plain_view([{"input_column": name, "operation": operation} for name, operation in wanted])
    schema = backfill.features(define([view]), *tables([], cases.random_spine(rng, timeline, 5))).schema
    assert {key: schema.field("v0__{}_{}_lifetime".format(*key)).type for key in wanted} == wanted


# The same bits under changed conditions

LARGE_AGGREGATIONS = [
    {"operation": "count"},
    {"input_column": "price", "operation": "sum"},
    {"input_column": "spiky", "operation": "average"},
    {"input_column": "price", "operation": "var_samp"},
    {"input_column": "spiky", "operation": "min"},
    {"input_column": "price", "operation": "last"},
    {"input_column": "page", "operation": "last_distinct_k", "k": 2},
    {"input_column": "page", "operation": "approx_count_distinct"},
    {"input_column": "price", "operation": "approx_quantile", "quantile": 0.5},
    {"input_column": "price", "operation": "max", "bucket": "small"},
]


@dataclass
class LargeCase:
    short_view: dict
    long_view: dict
    events: pa.Table
    spine: pa.Table
    baseline: pa.Table | None = None

    @property
    def definitions(self):
        return define([self.short_view, self.long_view])


@pytest.fixture(scope="module", params=["many keys", "one key", "no keys"])
def large(request, tilesaw_cli, tmp_path_factory):
    def view(*windows):
        aggregations = [one | {"windows": [windows[i % len(windows)]]} for i, one in enumerate(LARGE_AGGREGATIONS)]
        return plain_view(aggregations, keys=[] if request.param == "no keys" else ["account"])

    events, spine = cases.large_tables(key_count=20_000 if request.param == "many keys" else 1)
    case = LargeCase(view("1h", {"length": "45m", "kind": "sliding"}), view("7d", "lifetime", "1d"), events, spine)
    backfill = Backfill(tilesaw_cli, tmp_path_factory.mktemp("baseline"))
    case.baseline = backfill.features(case.definitions, events, spine, "--threads", 4)
    return case


def assert_same_bits(actual, expected):
    def bits(column):
        return column.combine_chunks().view(pa.int64()) if column.type == pa.float64() else column

    assert actual.column_names == expected.column_names
    assert [name for name in expected.column_names if not bits(actual[name]).equals(bits(expected[name]))] == []


def test_large_sample_matches_the_reference(large, backfill):
    def with_integer_times(table):
        return table.set_column(table.column_names.index("ts"), "ts", table["ts"].cast(pa.int64()))

    rows = np.arange(0, len(large.spine), len(large.spine) // 12)
    spine = with_integer_times(large.spine.take(rows)).to_pylist()
    events, expected = with_integer_times(large.events), []
    for row in spine:
        # The reference is slow, so it is given only what is near enough to matter to the short windows.
        nearby = events.filter(abs(events["ts"].to_numpy() - row["ts"]) < reference.duration("2h")).to_pylist()
        expected += reference.backfill(define([large.short_view]), {"events": nearby}, [row])
    backfill.compare(expected, large.baseline.select(list(expected[0])).take(rows), spine)


def test_order_of_rows_changes_nothing(large, backfill):
    shuffle = np.random.default_rng(0).permutation(len(large.spine))
    actual = backfill.features(large.definitions, large.events.sort_by("ts"), large.spine.take(shuffle))
    assert_same_bits(actual, large.baseline.take(shuffle))


@pytest.mark.parametrize("option", [("--threads", 1), ("--memory-limit", "32MB")], ids=["one thread", "spilling"])
def test_resources_change_nothing(option, large, backfill):
    assert_same_bits(backfill.features(large.definitions, large.events, large.spine, *option), large.baseline)


def test_other_spine_rows_change_nothing(large, backfill):
    rows = np.arange(0, len(large.spine), 997)
    actual = backfill.features(large.definitions, large.events, large.spine.take(rows))
    assert_same_bits(actual, large.baseline.take(rows))


def test_other_features_change_nothing(large, backfill, rng):
    for aggregation in rng.sample(large.long_view["aggregations"], 2):
        definitions = large.definitions | {"views": {"v1": large.long_view | {"aggregations": [aggregation]}}}
        alone = backfill.features(definitions, large.events, large.spine)
        assert alone.num_columns == 1
        assert_same_bits(alone, large.baseline.select(alone.column_names))
