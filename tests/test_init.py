"""`tilesaw init` writes definitions that work, or says what it cannot know."""

import shlex
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest
import yaml

from server import Server

START = datetime(2024, 1, 13, 10, tzinfo=UTC)
TIMES = [START + timedelta(days=20 * step) for step in range(3)]
PAYMENTS = "payment_id,user_id,merchant,birthday,ts,amount,zip,refunded\n" + "".join(
    f"{number},{number % 2},m{number // 2},1990-01-01,{time:%FT%TZ},{number + 1}.5,9410{number},false\n"
    for number, time in enumerate(TIMES)
)


@pytest.fixture
def folder(project):
    for file in project.files():
        file.unlink()
    return project


def init(project, name, content, *options):
    """The definitions as another YAML parser reads them, once the file has served as its own spine."""
    if content is not None:
        project.write(name, content)
    run = project.run("init", name, *options)
    assert run.returncode == 0, run.stderr
    return yaml.safe_load((project.folder / "features.yaml").read_text()), project.rows(spine=name)


def source_of(definitions):
    (source,) = definitions["sources"].values()
    return source


def keys_of(definitions):
    return [view["keys"] for view in definitions["views"].values()]


def refusal(project, name, content, *options, status=1):
    project.write(name, content)
    before = project.files()
    run = project.run("init", name, *options)
    assert (run.returncode, project.files()) == (status, before), run.stderr
    return run.stderr


def test_the_commands_that_it_prints_work(folder):
    folder.write("it's data.csv", PAYMENTS)
    said = folder.run("init", "it's data.csv").stderr
    validate, backfill, run = (shlex.split(line)[1:] for line in said.splitlines() if line.startswith("  tilesaw"))
    assert "all 3 rows" in said
    assert [folder.run(*command).returncode for command in (validate, backfill)] == [0, 0]
    assert run == ["run", "features.yaml"]
    with Server(folder, command="run") as server:
        features = server.read({"user_id": [0], "merchant": ["m0"]}).json()["features"]
    assert features["by_user_id__amount_average_lifetime"] == [2.5]


def test_it_chooses_by_types_names_and_span(folder):
    definitions, rows = init(folder, "payments.csv", PAYMENTS)
    assert definitions["sources"] == {"payments": {"path": "payments.csv", "timestamp": "ts"}}
    assert keys_of(definitions) == [["user_id"], ["merchant"]]
    assert definitions["views"]["by_user_id"]["aggregations"] == [
        {"operation": "count", "windows": ["1d", "7d", "30d"]},
        {"input_column": "amount", "operation": "sum", "windows": ["30d"]},
        {"input_column": "amount", "operation": "average", "windows": ["30d", "lifetime"]},
        {"input_column": "refunded", "operation": "average", "windows": ["30d", "lifetime"]},
        {"input_column": "merchant", "operation": "approx_count_distinct", "windows": ["30d"]},
    ]
    assert [row["by_user_id__amount_average_lifetime"] for row in rows] == [None, None, 1.5]


@pytest.mark.parametrize(
    ("values", "settings"),
    [
        (TIMES, {}),
        ([time.date() for time in TIMES], {}),
        ([f"{time:%d %b %Y %H:%M}" for time in TIMES], {}),
        ([int(time.timestamp()) for time in TIMES], {"timestamp_unit": "s"}),
        ([time.timestamp() + 0.5 for time in TIMES], {"timestamp_unit": "s"}),
        ([str(int(time.timestamp()) * 10**3) for time in TIMES], {"timestamp_unit": "ms"}),
        ([int(time.timestamp()) * 10**6 for time in TIMES], {"timestamp_unit": "us"}),
        ([int(time.timestamp()) * 10**9 for time in TIMES], {"timestamp_unit": "ns"}),
        ([int(f"{time:%Y%m%d}") for time in TIMES], {"timestamp_format": "%Y%m%d"}),
        ([int(f"{time:%Y%m%d%H%M%S}") for time in TIMES], {"timestamp_format": "%Y%m%d%H%M%S"}),
    ],
)
def test_times_of_any_type(folder, values, settings):
    table = pa.table({"user_id": [1_700_000_000] * 3, "response_time": [0.1] * 3, "x": values})
    definitions, rows = init(folder, "data.parquet", table)
    assert source_of(definitions) == {"path": "data.parquet", "timestamp": "x"} | settings
    assert [row["by_user_id__count_30d"] for row in rows] == [0, 1, 1]


@pytest.mark.parametrize(
    ("content", "words", "remedy"),
    [
        ("ts,born\n01/02/2024,1990-01-01\n", "line 2, column 'ts': '01/02/2024'", ["--timestamp-format", "%d/%m/%Y"]),
        ("time,birthday\n0,1990-01-01\n90,1990-01-01\n", "0 is a number", ["--timestamp-unit", "s"]),
        ('ts,amount\n2024-01-13,"1,234"\n', "'1,234'", ["--decimal-separator", ","]),
        ("ts,day\n2024-01-13 10:00,2024-01-13\n,2024-01-14\n", "line 3, column 'ts'", ["--timestamp", "day"]),
    ],
)
def test_what_is_ambiguous_names_the_value_and_the_option(folder, content, words, remedy):
    said = refusal(folder, "data.csv", content)
    assert words in said
    assert remedy[0] in said
    init(folder, "data.csv", None, *remedy)


@pytest.mark.parametrize(
    ("content", "options", "words", "status"),
    [
        ("a,b\nx,1\n", [], "none of the columns 'a', 'b' looks like times", 1),
        ("user,ts\n", [], "no rows", 1),
        ("1,2024-01-13,5\n2,2024-01-14,6\n", [], "no line looks like a header", 1),
        ("user,ts\n1,2024-01-13\n1,2024-01-13,3\n", [], "line 3", 1),
        (PAYMENTS, ["--key", "usr_id"], "the nearest is 'user_id'", 2),
        (PAYMENTS, ["--out", "nowhere/features.yaml"], "no folder", 2),
        (PAYMENTS, ["--out", "data.csv"], "there already", 2),
    ],
)
def test_mistakes_write_nothing(folder, content, options, words, status):
    assert words in refusal(folder, "data.csv", content, *options, status=status)
    assert (folder.folder / "data.csv").read_text() == content


def test_a_fault_past_the_sample_is_found(folder):
    assert "line 120002" in refusal(folder, "data.csv", "user,ts\n" + "1,2024-01-13 10:00:00\n" * 120_000 + "1,\n")


ODD_NAMES = [
    "a b",
    'say "hi"',
    "it's",
    "a: b",
    "two\nlines",
    "select",
    "no",
    "null",
    "1e3",
    "#x",
    "!x",
    "é",
    "a\\b",
    "*",
]


@pytest.mark.parametrize("name", ODD_NAMES)
def test_odd_names_stay_text(folder, name):
    others = [other for other in ODD_NAMES if other not in (name, "no")]  # That one is a number's label.
    time, amount = (others[(ODD_NAMES.index(name) + step) % len(others)] for step in (0, 1))
    table = pa.table({name: ["k"] * 3, time: TIMES, amount: [1, 10, 100]})
    definitions, rows = init(folder, "data.parquet", table)
    assert (source_of(definitions)["timestamp"], keys_of(definitions)) == (time, [[name]])
    assert [[value for feature, value in row.items() if feature.endswith("lifetime")] for row in rows][2] == [5.5]


@pytest.mark.parametrize("name", ["data.parquet", "data.csv"])
def test_names_that_differ_only_in_case(folder, name):
    events = [{"user": 1, "ts": time.isoformat(), "Amount": 1, "amount": 10} for time in TIMES]
    text = "user,ts,Amount,amount\n" + "".join(f"1,{time:%FT%TZ},1,10\n" for time in TIMES)
    content = {"data.parquet": pa.Table.from_pylist(events), "data.csv": text}[name]
    _, rows = init(folder, name, content)
    assert sorted(value for feature, value in rows[1].items() if "_sum" in feature) == [1, 10]


def test_given_keys_and_none(folder):
    definitions, _ = init(folder, "payments.csv", PAYMENTS, "--key", "ZIP", "--key", "payment_id")
    assert keys_of(definitions) == [["zip"], ["payment_id"]]
    (folder.folder / "features.yaml").unlink()
    definitions, rows = init(folder, "totals.jsonl", [{"day": str(date(2024, 1, day)), "n": day} for day in (1, 2)])
    assert keys_of(definitions) == [[]]
    assert rows[1]["overall__n_sum_1d"] == 1


def test_numbers_in_quotes_are_numbers_unless_they_are_codes(folder):
    events = [{"user": "1", "ts": time.isoformat(), "amount": "1.5", "area": "007"} for time in TIMES]
    definitions, rows = init(folder, "data.jsonl", events)
    assert source_of(definitions)["columns"] == {"amount": "double"}
    assert rows[1]["by_user__amount_sum_30d"] == 1.5


def test_a_column_with_a_stray_cell_is_left_out_and_named(folder):
    folder.write("data.csv", PAYMENTS.replace("2.5", "2.5 EUR"))
    run = folder.run("init", "data.csv", "--out", "-")
    assert "amount" not in run.stdout
    assert "Left out a column: data.csv, line 3, column 'amount': '2.5 EUR'" in run.stderr


def test_a_title_above_the_header(folder):
    definitions, _ = init(folder, "report.csv", "Payments in January\n\n" + PAYMENTS)
    assert keys_of(definitions) == [["user_id"], ["merchant"]]


@pytest.mark.parametrize(
    ("data", "out", "path"),
    [
        ("data", "sub/f.yaml", "../data"),
        ("data/*/*.csv", "f.yaml", "data/*/*.csv"),
        ("data/day=1/a.csv", "data/day=1/f.yaml", "a.csv"),
        ("data", "data/f.yaml", "**/*.csv"),
        (".", "f.yaml", "**/*.csv"),
    ],
)
def test_the_path_starts_from_the_output(folder, data, out, path):
    folder.write("data/day=1/a.csv", PAYMENTS)
    (folder.folder / "sub").mkdir()
    assert folder.run("init", data, "--out", out).returncode == 0
    assert source_of(yaml.safe_load((folder.folder / out).read_text()))["path"] == path
    assert "Read 3 events" in folder.run("validate", out).stdout


def test_standard_output(folder):
    file = folder.write("data.jsonl", [{"user": 1, "ts": "2024-01-13", "tags": ["a"], "more": {"a": 1}}])
    run = folder.run("init", file, "--out", "-")
    assert source_of(yaml.safe_load(run.stdout)) == {"path": str(file), "timestamp": "ts"}
    assert folder.files() == {file}


def test_of_huge_data_only_the_start_is_read(folder):
    """The copies are links, and the last file has a row that a full check would refuse."""
    rows = 500_000
    noise = np.random.default_rng(0).random(rows)
    first = folder.write("data/0.parquet", pa.table({"user": [1] * rows, "ts": noise + 1.7e9, "n": noise}))
    for number in range(1, 40):
        first.with_name(f"{number}.parquet").hardlink_to(first)
    folder.write("data/last.parquet", pa.table({"user": [1], "ts": pa.array([None], pa.float64()), "n": [1.0]}))
    run = folder.run("init", "data")
    assert "the first 50,000 rows" in run.stderr, run.stderr
    assert keys_of(yaml.safe_load((folder.folder / "features.yaml").read_text())) == [["user"]]
