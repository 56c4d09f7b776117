"""The Python package: frames in and out, definitions as classes, errors, threads and Ctrl-C."""

import math
import signal
import subprocess
import sys
from datetime import datetime, timedelta
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tilesaw
from project import EARLY, LATE, TOTAL, TOTALS
from tilesaw import Aggregation, DataError, DefinitionError, Features, Operation, Service, Source, View, ViewUse, Window

EARLY_TIME, LATE_TIME = datetime.fromisoformat(EARLY), datetime.fromisoformat(LATE)
EVENTS = pa.table({"user": [1, 2, 1], "ts": [EARLY_TIME] * 3, "amount": [1.5, 20, 1000], "shop": ["a", "b", "c"]})
SPINE = pa.table({"user": [1, 2, 3], "ts": [LATE_TIME] * 3})
SUM = Aggregation(input_column="amount", operation=Operation.SUM, name="total")
COUNT = Aggregation(operation=Operation.COUNT)

FRAMES = {
    "pandas": pa.Table.to_pandas,
    "pandas on Arrow": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
    "Polars": pl.from_arrow,
    "lazy Polars": lambda table: pl.from_arrow(table).lazy(),
    "Arrow table": lambda table: pa.concat_tables([table.slice(0, 1), table.slice(1, 0), table.slice(1)]),
    "Arrow batch": lambda table: table.to_batches()[0],
}


def view(events=EVENTS, *aggregations, keys=("user",), **source):
    return View("v", Source("events", data=events, timestamp="ts", **source), keys, aggregations or [SUM])


def features(*arguments, **options):
    return Features([view(*arguments, **options)])


def values(frame, column=TOTAL):
    if isinstance(frame, pd.DataFrame):
        return pa.array(frame[column], from_pandas=True).to_pylist()
    return pa.table(frame.collect() if isinstance(frame, pl.LazyFrame) else frame)[column].to_pylist()


def last(column):
    return Aggregation(input_column=column, operation=Operation.LAST, name="total")


class TestEveryKindOfFrame:
    @pytest.mark.parametrize("as_spine", FRAMES.values(), ids=FRAMES)
    @pytest.mark.parametrize("as_events", FRAMES.values(), ids=FRAMES)
    def test_result_is_of_the_spines_kind(self, as_events, as_spine):
        spine = as_spine(SPINE)
        result = features(as_events(EVENTS)).backfill(spine)
        assert type(result) is type(spine)
        assert values(result) == TOTALS

    @pytest.mark.parametrize("convert", FRAMES.values(), ids=FRAMES)
    def test_result_equals_the_programs(self, project, convert):
        random = np.random.default_rng(1)

        def table(rows, **columns):
            times = pa.array(random.integers(0, 3 * 86_400, rows) + 1_700_000_000, pa.timestamp("s", "UTC"))
            return pa.table({"user": random.integers(0, 40, rows).astype(str), "ts": times} | columns)

        events, spine = table(2000, amount=random.normal(size=2000), shop=random.integers(0, 5, 2000)), table(500)
        aggregations = [
            Aggregation(operation="count", windows=["1h", Window("1d", count=2)]),
            Aggregation(input_column="amount", operation="stddev_samp", windows=["6h"]),
            Aggregation(input_column="shop", operation="max", windows=["1h"]),
            Aggregation(input_column="shop", operation="last_k", k=3),
        ]
        project.write("spine.parquet", spine)
        features(None, *aggregations, path=project.write("events.parquet", events)).save(
            project.folder / "features.yaml"
        )
        expected = project.table(spine="spine.parquet")
        result = features(convert(events), *aggregations).backfill(convert(spine))
        for name in expected.column_names:
            assert values(result, name) == values(expected, name), name

    @pytest.mark.parametrize("convert", FRAMES.values(), ids=FRAMES)
    def test_frames_without_rows(self, convert):
        def emptied(frame):
            return frame.head(0) if hasattr(frame, "head") else frame.slice(0, 0)

        assert values(features().backfill(emptied(convert(SPINE)))) == []
        assert values(features(emptied(convert(EVENTS))).backfill(convert(SPINE))) == [None] * 3

    @pytest.mark.parametrize("convert", FRAMES.values(), ids=FRAMES)
    def test_backfill_to_a_file(self, tmp_path, convert):
        spine = convert(SPINE.append_column("label", [["x", None, "z"]]))
        assert features().backfill_to(tmp_path / "out.parquet", spine, compression="zstd") == 3
        table = pq.read_table(tmp_path / "out.parquet")
        assert (values(table, "label"), values(table)) == (["x", None, "z"], TOTALS)

    def test_streams_that_can_be_read_only_once(self):
        definitions = features(EVENTS.to_reader())
        assert values(definitions.backfill(SPINE.to_reader())) == TOTALS
        assert values(definitions.backfill(duckdb.connect().from_arrow(SPINE))) == TOTALS

    def test_sliced_arrow_columns(self):
        events = pa.table({"user": ["x", None, "a"], "ts": [EARLY_TIME] * 3, "o": [None, {"l": [1]}, {"l": [2, 3]}]})
        spine = pa.table({"user": ["x", None, "a"], "ts": [LATE_TIME] * 3})
        assert values(features(events.slice(1), last("o")).backfill(spine.slice(1))) == [None, {"l": [2, 3]}]


class TestPandas:
    @pytest.mark.parametrize(
        "index",
        [
            pd.Index([9, 4, 7], name="row"),
            pd.Index(["a", "a", "b"]),
            pd.MultiIndex.from_tuples([(1, "x"), (1, "x"), (0, "y")], names=["fold", None]),
            pd.date_range("2020-01-01", periods=3),
        ],
        ids=["shuffled", "repeated", "levels", "dates"],
    )
    def test_spine_keeps_its_index_and_dtypes(self, index):
        spine = SPINE.to_pandas().assign(
            small=np.array([1, 2, 3], "int8"),
            nullable=pd.array([1, None, 3], "Int32"),
            grade=pd.Categorical(["b", None, "a"], ["b", "a", "unused"], ordered=True),
            anything=[object(), {"a": 1}, 3j],
            month=pd.period_range("2024-01", periods=3, freq="M"),
        )
        spine[0] = 1.5
        spine.index = index
        untouched = spine.copy()
        result = features().backfill(spine)
        pd.testing.assert_frame_equal(spine, untouched)
        pd.testing.assert_frame_equal(result.drop(columns=TOTAL), untouched)
        assert values(result) == TOTALS

    def test_key_and_time_may_be_in_the_index(self):
        events, spine = EVENTS.to_pandas().set_index("ts"), SPINE.to_pandas().set_index(["user", "ts"])
        assert values(features(events).backfill(spine)) == TOTALS

    def test_integer_features_are_nullable_and_exact(self):
        events = EVENTS.to_pandas().assign(amount=[2**53, 5, 1])
        result = features(events, SUM, COUNT).backfill(SPINE.to_pandas())
        assert result.dtypes.iloc[2:].tolist() == [pd.Int64Dtype()] * 2
        assert values(result) == [2**53 + 1, 5, None]

    def test_integers_in_lists_and_structs_are_exact_beside_nulls(self):
        events = EVENTS.to_pandas().assign(id=[2**53 + 1, 5, 7])
        series = Aggregation(input_column="id", operation="max", windows=[Window("15d", count=2)])
        struct = Aggregation(input_column="{'id': nullif(id, 5)}", operation="last", name="order")
        row = features(events.head(2), series, struct).backfill(SPINE.to_pandas()).iloc[0]
        assert int(row["v__id_max_15d_x2"][0]) == 2**53 + 1
        assert int(row["v__order_lifetime"]["id"]) == 2**53 + 1

    def test_maps_are_dicts(self):
        result = features(EVENTS, Aggregation(input_column="shop", operation="histogram")).backfill(SPINE.to_pandas())
        assert result["v__shop_histogram_lifetime"].tolist()[:2] == [{"a": 1, "c": 1}, {"b": 1}]

    def test_result_can_be_changed(self):
        result = features(EVENTS, SUM, COUNT).backfill(SPINE.to_pandas().head(2))
        result.loc[0, TOTAL] = 0.5
        result.loc[0, "v__count_lifetime"] = 7
        assert result.iloc[0, 2:].tolist() == [0.5, 7]

    @pytest.mark.parametrize("dtype", ["float64", "Int64", "UInt8", "object", "category", "str", "string[python]"])
    def test_missing_keys_get_nulls(self, dtype):
        """A missing value makes pandas turn integer keys into floats."""
        spine = pd.DataFrame({"user": pd.Series([1, None, 3], dtype="Int64").astype(dtype), "ts": LATE_TIME})
        events = EVENTS.to_pandas().assign(user=[1, math.nan, 1])
        assert values(features(events, COUNT).backfill(spine), "v__count_lifetime") == [2, None, 0]

    def test_categoricals_match_by_value_not_code(self):
        events = EVENTS.to_pandas().assign(user=pd.Categorical(["x", "y", "x"], ["y", "x"]))
        spine = SPINE.to_pandas().assign(user=pd.Categorical(["x", "y", "z"], ["z", "x", "y"]))
        assert values(features(events).backfill(spine)) == TOTALS

    @pytest.mark.parametrize(
        "amount",
        [
            pd.Series([1.5, 20, 1000], dtype=object),
            pd.Series([Decimal("1.5"), Decimal(20), Decimal(1000)]),
            pd.Series([1.5, 20, 1000], dtype="float16"),
            pd.Series([1.5, 20, 1000], dtype="category"),
        ],
        ids=["objects", "decimals", "float16", "category"],
    )
    def test_kinds_of_number(self, amount):
        assert values(features(EVENTS.to_pandas().assign(amount=amount)).backfill(SPINE)) == TOTALS

    def test_zones_and_units_of_time(self):
        events = EVENTS.to_pandas().assign(ts=pd.Timestamp(EARLY).tz_convert("Asia/Tokyo").as_unit("ns"))
        times = pd.to_datetime(["2024-01-13 10:00:00", "2024-01-13 10:00:01"]).as_unit("s")
        assert values(features(events).backfill(pd.DataFrame({"user": 1, "ts": times}))) == [None, 1001.5]

    @pytest.mark.parametrize("name", ["anything", "my notes", "time"])
    def test_unused_column_may_hold_anything(self, name):
        events, spine = (table.to_pandas().assign(**{name: [1, "x", object()]}) for table in (EVENTS, SPINE))
        assert values(features(events).backfill(spine)) == TOTALS

    def test_mixed_objects_name_their_column(self):
        with pytest.raises(DataError, match=r"events.*amount.*lots"):
            features(EVENTS.to_pandas().assign(amount=[1, "lots", 2])).backfill(SPINE)

    def test_missing_time_names_its_row(self):
        with pytest.raises(DataError, match=r"spine.*row \d.*'ts'"):
            features().backfill(SPINE.to_pandas().assign(ts=[LATE_TIME, pd.NaT, LATE_TIME]))


class TestPolars:
    @pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, pl.Enum(["3", "2", "1"]), pl.UInt8])
    def test_keys_keep_their_dtype(self, dtype):
        events, spine = (
            pl.from_arrow(table).with_columns(pl.col("user").cast(pl.String).cast(dtype)) for table in (EVENTS, SPINE)
        )
        result = features(events).backfill(spine)
        assert result.drop(TOTAL).schema == spine.schema
        assert result[TOTAL].to_list() == TOTALS

    @pytest.mark.parametrize("dtype", [pl.List(pl.Float64), pl.Array(pl.Float32, 2)])
    def test_embeddings(self, dtype):
        events = pl.from_arrow(EVENTS).with_columns(pl.Series("vector", [[1, 2], [5, 6], [3, 8]], dtype))
        mean = Aggregation(input_column="vector", operation="mean", lists="elementwise", name="total")
        assert values(features(events, mean).backfill(pl.from_arrow(SPINE))) == [[2, 5], [5, 6], None]

    def test_lists_of_categoricals(self):
        tags = pl.Series("tags", [["a", "b"], None, ["a"]], pl.List(pl.Categorical))
        histogram = Aggregation(input_column="tags", operation="histogram", lists="flatten", name="total")
        result = features(pl.from_arrow(EVENTS).with_columns(tags), histogram).backfill(pl.from_arrow(SPINE))
        assert values(result) == [[{"key": "a", "value": 2}, {"key": "b", "value": 1}], None, None]

    def test_unused_columns_pass_through(self):
        spine = pl.from_arrow(SPINE).with_columns(pl.Series("thing", [object()] * 3, pl.Object), nothing=None)
        result = features().backfill(spine)
        assert result.drop(TOTAL).schema == spine.schema
        assert result[TOTAL].to_list() == TOTALS


class TestNoCopies:
    def test_arrow_and_polars(self):
        def address(frame):
            return pa.table(frame)["user"].chunk(0).buffers()[1].address

        for spine in (SPINE, pl.from_arrow(SPINE)):
            assert address(features().backfill(spine)) == address(spine)

    def test_pandas(self):
        spine = SPINE.to_pandas().assign(label=0.5)
        result = features().backfill(spine)
        assert all(np.shares_memory(result[name].to_numpy(), spine[name].to_numpy()) for name in ("user", "label"))


class TestDefinitions:
    def test_operations_are_those_that_describe_lists(self, tilesaw_cli):
        lines = tilesaw_cli("describe").stdout.split("\n\n")[0].splitlines()[1:]
        assert set(Operation) == {name for line in lines for name in line.split("  ")[0].split(", ")}

    def test_version_is_the_programs(self, tilesaw_cli):
        assert tilesaw_cli("--version").stdout.split() == ["tilesaw", tilesaw.__version__]

    def test_validate(self):
        count = Aggregation(
            operation="count", windows=[timedelta(days=7), Window(timedelta(minutes=90), kind="sliding")]
        )
        listed = [(f.service, f.name, f.type, bool(f.bytes_per_key)) for f in features(EVENTS, count).validate()]
        assert listed == [("default", "v__count_7d", "bigint", True), ("default", "v__count_90m", "bigint", False)]

    def test_services(self):
        spend = view(EVENTS, SUM, COUNT)
        payee = ViewUse(spend, alias="payee", keys={"user": "payee_id"}, features=["total_lifetime"])
        fraud = Service("fraud", [spend, payee], request={"price": "double"}, derived={"share": f"price / {TOTAL}"})
        definitions = Features([fraud, Service("churn", [spend])])
        spine = pd.DataFrame({"user": [2], "payee_id": [1], "price": [5], "ts": [LATE_TIME]})
        row = definitions.backfill(spine, service="fraud").iloc[0, 4:]
        assert row.to_dict() == {TOTAL: 20, "v__count_lifetime": 1, "payee__total_lifetime": 1001.5, "share": 0.25}
        with pytest.raises(DefinitionError, match=r"fraud.*churn|churn.*fraud"):
            definitions.backfill(spine)

    def test_spine_options(self):
        spine = pd.DataFrame({"user": 1, "Asked": ["13.01.2024 11:00", "13.01.2024 11:01"]})
        options = {"spine_timestamp": "asked", "spine_format": "%d.%m.%Y %H:%M", "spine_timezone": "Europe/Berlin"}
        assert values(features().backfill(spine, threads=1, memory_limit=10**9, **options)) == [None, 1001.5]

    def test_save_and_load_keep_awkward_text(self, tmp_path):
        select = {"null": "'a: #b' || '\"é😀\\'", "on": "amount\n  * 2", "cents": "100"}
        aggregations = [last('"null"'), Aggregation(input_column="on", operation="approx_quantile", quantile=[1])]
        original = Features(
            [View("v", Source("no", data=EVENTS, timestamp="ts"), ["user"], aggregations, select=select)]
        )
        original.save(tmp_path / "features.yaml")
        result = Features.load(tmp_path / "features.yaml", data={"no": EVENTS}).backfill(SPINE)
        assert result == original.backfill(SPINE)
        assert values(result)[0] == 'a: #b"é😀\\'

    def test_saved_beside_itself_a_file_keeps_its_comments(self, project):
        original = project.define(rest="# Reviewed by Ann\n")
        Features.load(original).save(project.folder / "copy.yaml")
        assert (project.folder / "copy.yaml").read_text() == original.read_text()

    def test_paths_survive_saving_elsewhere_and_changing_folder(self, project, monkeypatch):
        monkeypatch.chdir(project.folder)
        original = Features.load("features.yaml")
        (project.folder / "elsewhere").mkdir()
        monkeypatch.chdir("elsewhere")
        original.save("features.yaml")
        assert values(original.backfill(SPINE)) == values(Features.load("features.yaml").backfill(SPINE)) == TOTALS

    def test_frame_replaces_a_files_history(self, project):
        loaded = Features.load(project.folder / "features.yaml", data={"events": EVENTS.slice(0, 1)})
        assert values(loaded.backfill(SPINE)) == [1.5, None, None]

    def test_saved_without_its_frame_a_source_says_what_it_lacks(self, tmp_path):
        features().save(tmp_path / "features.yaml")
        with pytest.raises(DefinitionError, match=r"events.*path"):
            Features.load(tmp_path / "features.yaml").backfill(SPINE)


class TestErrors:
    @pytest.mark.parametrize(
        ("action", "error", "pattern"),
        [
            (lambda: features(EVENTS, Aggregation(operation="cuont")), DefinitionError, "cuont.*count"),
            (lambda: features(EVENTS, Aggregation(operation="count", windows=[7])), DefinitionError, "7d"),
            (lambda: features(EVENTS, last("amont")).validate(), DefinitionError, "amont.*amount"),
            (lambda: features(arrival="came").validate(), DefinitionError, "came"),
            (lambda: features(path="events.csv"), DefinitionError, "data.*path"),
            (lambda: features([{"user": 1}]), TypeError, "list"),
            (lambda: Features([view(), view(EVENTS, COUNT)]), DefinitionError, "two different views"),
            (lambda: Features.load("missing.yaml"), DefinitionError, "missing.yaml"),
            (lambda: features().backfill(SPINE.drop_columns("user")), DefinitionError, "user"),
            (lambda: features().backfill(features().backfill(SPINE.to_pandas())), DefinitionError, TOTAL),
            (lambda: features().backfill(SPINE, thread=2), TypeError, "thread"),
            (lambda: features().backfill(SPINE, memory_limit="plenty"), DefinitionError, "plenty"),
            (lambda: features().backfill(SPINE.to_pandas()["user"]), TypeError, "Series"),
            (lambda: features().backfill(pa.table({"user": [1], "ts": ["soon"]})), DataError, "row 1.*ts.*soon"),
        ],
    )
    def test_error_names_the_cause(self, action, error, pattern):
        with pytest.raises(error, match=pattern):
            action()

    def test_one_class_catches_them_all(self):
        assert issubclass(DataError, tilesaw.Error)
        assert issubclass(DefinitionError, tilesaw.Error)

    def test_loaded_file_gives_its_line(self, project):
        with pytest.raises(DefinitionError, match=r"features\.yaml:6: .*usr"):
            Features.load(project.define(keys="usr")).validate()


def python(script, *arguments):
    """In a process of its own, so that a hang or a stray signal cannot take the suite with it."""
    run = subprocess.run(
        [sys.executable, "-c", script, *map(str, arguments)], capture_output=True, text=True, timeout=120, check=False
    )
    assert (run.returncode, run.stderr) == (0, "")
    return run.stdout.strip()


class TestProcess:
    def test_other_threads_run_and_ctrl_c_stops_a_job(self, project):
        """The job has no end, and only a Python thread that runs meanwhile can send the signal."""
        query = "SELECT i AS user, DATE '2024-01-01' AS ts, -1 AS amount FROM range(10_000_000_000_000) r(i)"
        project.define().rename(project.folder / "short.yaml")
        project.define(None, query=query, view="where: amount > 0")
        before = project.files()
        script = f"""
import os, signal, sys, threading, tilesaw
os.chdir(sys.argv[1])
signal.signal(signal.SIGINT, signal.default_int_handler)
endless = tilesaw.Features.load("features.yaml")
for job in (endless.validate, lambda: endless.backfill_to("never.csv", "spine.csv", threads=1)):
    try:
        threading.Timer(0.3, os.kill, (os.getpid(), {signal.SIGINT:d})).start()
        job()
    except KeyboardInterrupt:
        print("stopped")
print(tilesaw.Features.load("short.yaml").backfill_to("out.csv", "spine.csv"))
"""
        assert python(script, project.folder).split() == ["stopped", "stopped", "3"]
        assert project.files() - before == {project.folder / "out.csv"}

    def test_jobs_in_threads_and_forked_workers(self, project):
        project.define(view="where: amount > 0")
        script = """
import concurrent.futures, multiprocessing, os, sys, tilesaw
os.chdir(sys.argv[1])
features = tilesaw.Features.load("features.yaml")
def job(number):
    return features.backfill_to(f"{number}.csv", "spine.csv")
with concurrent.futures.ThreadPoolExecutor(4) as threads:
    list(threads.map(job, range(8)))
with multiprocessing.get_context("fork").Pool(2) as workers:
    workers.map_async(job, range(8, 12)).get(timeout=30)
"""
        python("import warnings; warnings.simplefilter('ignore', DeprecationWarning)" + script, project.folder)
        project.backfill(out="expected.csv")
        outputs = {(project.folder / f"{number}.csv").read_text() for number in range(12)}
        assert outputs == {(project.folder / "expected.csv").read_text()}

    def test_import_needs_no_frame_library(self):
        assert python("import sys, tilesaw; print(sys.modules.keys() & {'pandas', 'polars', 'pyarrow'})") == "set()"
