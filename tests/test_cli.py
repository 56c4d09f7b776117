"""The command line: its reports, exit statuses and manners, and the definitions that it refuses."""

import contextlib
import gzip
import os
import pty
import re
import resource
import signal
import subprocess
import time

import pytest

from project import EARLY, EVENTS, LATE, PROGRAM, SPINE, SUM, TOTAL, TOTALS

ENDLESS_HISTORY = "SELECT i % 9 AS user, DATE '2024-01-01' AS ts, 1.5 AS amount FROM range(10_000_000_000_000) r(i)"


@contextlib.contextmanager
def started(project, *options, out="out.jsonl", **streams):
    command = [PROGRAM, *project.arguments(*options, out=out)]

    def hear_signals():
        """A suite that runs in the background or under nohup would pass on its deafness."""
        for number in (signal.SIGINT, signal.SIGHUP):
            signal.signal(number, signal.SIG_DFL)

    with subprocess.Popen(command, cwd=project.folder, preexec_fn=hear_signals, **streams) as process:
        try:
            yield process
        finally:
            process.kill()


def read_terminal(terminal, until=None):
    shown = b""
    with contextlib.suppress(OSError):  # Linux reports a closed terminal as an error.
        while not (until and until in shown) and (more := os.read(terminal, 4096)):
            shown += more
    return shown.decode()


def cells(line):
    return re.split(r"\s{2,}", line.strip())


class TestUsage:
    @pytest.mark.parametrize("arguments", ["--help", "--version", "backfill --help", "validate -h", "describe"])
    def test_answers_go_to_standard_output(self, project, arguments):
        run = project.run(*arguments.split())
        assert (run.returncode, run.stderr) == (0, "")
        assert run.stdout

    @pytest.mark.parametrize(
        ("arguments", "word"),
        [
            ("", "backfill"),
            ("backfil features.yaml", "backfil"),
            ("backfill features.yaml --spine spine.csv", "--out"),
            ("backfill features.yaml --spine spine.csv --out out.csv --thread 2", "--thread"),
            ("validate", "DEFS"),
            ("validate missing.yaml", "missing.yaml"),
        ],
    )
    def test_wrong_usage(self, project, arguments, word):
        run = project.run(*arguments.split())
        assert (run.returncode, run.stdout) == (2, "")
        assert word in run.stderr

    @pytest.mark.parametrize(
        ("option", "value", "hint"),
        [
            ("--memory-limit", "plenty", "2GB"),
            ("--memory-limit", "2", "2GB"),
            ("--compression", "zip", "zstd"),
            ("--service", "defualt", "default"),
            ("--spine-timestamp", "tss", "'ts'"),
            ("--spine-unit", "minutes", "ms"),
            ("--spine-timezone", "Europe/Berln", "zone"),
        ],
    )
    def test_wrong_option_value(self, project, option, value, hint):
        project.refuses(value, hint, status=2, options=[option, value], out="out.parquet")

    @pytest.mark.parametrize("limit", ["500MB", "2GB", "1.5 GiB", "2g", "300000000"])
    def test_spellings_of_a_memory_limit(self, project, limit):
        assert project.totals("--memory-limit", limit) == TOTALS

    def test_unknown_output_format(self, project):
        project.refuses("out.feather", ".parquet", status=2, out="out.feather")

    def test_missing_spine(self, project):
        project.refuses("labels.csv", spine="labels.csv")

    def test_spine_without_the_time_names_the_option(self, project):
        project.write("spine.csv", SPINE.replace("ts", "label_time"))
        project.refuses("spine.csv", "--spine-timestamp", status=2)
        assert project.totals("--spine-timestamp", "label_time") == TOTALS

    def test_several_services_need_a_choice(self, project):
        project.define(rest="services: {fraud: {views: [v]}, churn: {views: [v]}}")
        project.refuses("--service", "fraud", "churn", status=2)
        assert project.totals("--service", "churn") == TOTALS


class TestReports:
    def test_summary_counts_rows_read_skipped_and_written(self, project):
        events = [("a", 1, 1), ("a", 1, 1), ("b", 1, -1), ("c", 1, -1), ("d", "", 1), ("e", 2, 1)]
        project.write("events.csv", "id,user,amount,ts\n" + "".join(f"{i},{u},{a},{EARLY}\n" for i, u, a in events))
        project.write("spine.csv", f"{SPINE},{LATE}\n")
        project.define(id="id", view="where: amount > 0")
        run = project.backfill()
        assert run.stdout == ""
        assert re.sub(r" in [\d.]+ s", "", run.stderr).splitlines() == [
            "Read 6 events from source events",
            "Skipped 4 events in view v: 2 by `where`, 1 with a null key, 1 with a repeated id",
            "Spine rows without events in view v: 1 with an unknown key, 1 with a null key",
            "Wrote 4 rows with 1 feature to out.jsonl",
        ]

    def test_validate_lists_features_types_and_sizes(self, project):
        aggregations = [
            SUM,
            "{operation: count, windows: [7d, {length: 1h, kind: sliding}]}",
            "{input_column: user, operation: last_k, k: 3}",
            "{input_column: user, operation: histogram}",
        ]
        project.define(
            aggregations=aggregations, rest=f"services: {{s: {{views: [v], derived: {{big: {TOTAL} > 9}}}}}}"
        )
        before = project.files()
        run = project.run("validate", "features.yaml")
        assert (run.returncode, run.stderr, project.files()) == (0, "", before)
        assert "Read 3 events" in run.stdout
        rows = {name: rest for name, *rest in map(cells, run.stdout.splitlines()) if len(rest) == 2}
        assert {name: (kind, size.startswith("unbounded")) for name, (kind, size) in rows.items()} == {
            "feature": ("type", False),
            TOTAL: ("double", False),
            "v__count_7d": ("bigint", False),
            "v__count_1h": ("bigint", True),
            "v__user_last_k_3_lifetime": ("bigint[]", False),
            "v__user_histogram_lifetime": ("map(bigint, bigint)", True),
            "big": ("boolean", False),
        }
        assert int(rows["v__count_7d"][1].replace(",", "")) >= 7 * 24

    @pytest.mark.parametrize(("row", "value"), [("1,soon,1", "soon"), (f"1,{EARLY},12x", "12x")])
    def test_validate_reads_every_event(self, project, row, value):
        project.write("events.csv", EVENTS + f"1,{EARLY},1\n" * 100_000 + row)
        run = project.run("validate", "features.yaml")
        assert (run.returncode, run.stdout) == (1, "")
        assert "events.csv, line 100005" in run.stderr
        assert value in run.stderr

    def test_every_described_operation_runs(self, project):
        arguments = {"k": "k: 2", "quantile": "quantile: 0.5"}
        aggregations = []
        for line in project.run("describe").stdout.split("\n\n")[0].splitlines()[1:]:
            names, parameters = (cell.split(", ") for cell in cells(line)[:2])
            given = "".join(f", {arguments[name]}" for name in parameters if name in arguments)
            aggregations += [f"{{input_column: amount, operation: {name}{given}}}" for name in names]
        project.define(aggregations=aggregations)
        row = project.rows()[0]
        assert len(row) - 2 == len(aggregations) >= 27
        assert row["v__amount_mean_lifetime"] == 500.75

    def test_progress_bar_shows_on_a_terminal(self, project):
        project.define(None, query=ENDLESS_HISTORY, view="where: amount < 0")
        terminal, screen = pty.openpty()
        with started(project, "--threads", "1", stderr=screen) as process:
            os.close(screen)
            shown = read_terminal(terminal, until=b"%")
            process.send_signal(signal.SIGINT)
            shown += read_terminal(terminal)
        os.close(terminal)
        assert re.search(r"\[.{30}\] +\d+%", shown), shown
        assert "%" not in shown.rpartition("\r\x1b[K")[2], "the bar must be erased"

    def test_no_progress_bar_in_a_log(self, project):
        project.write("spine.csv", "user,ts\n" + f"1,{LATE}\n" * 1_000_000)
        with started(project, "--threads", "1", out="out.csv.gz", stderr=subprocess.PIPE) as process:
            log = process.stderr.read()
        assert b"Wrote 1,000,000 rows" in log
        assert not set(log) & set(b"\r\x1b%")


class TestOutputSafety:
    @pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP], ids=lambda number: number.name)
    def test_signal_while_writing_leaves_nothing_behind(self, project, number):
        project.write("spine.csv", "user,ts\n" + f"1,{LATE}\n" * 400_000)
        project.define(aggregations=["{operation: count, windows: [{length: 1d, count: 20}]}"])
        existing = project.write("out.csv.gz", "yesterday's training set")
        before = project.files()
        options = ["--threads", "1", "--spill-dir", "."]
        with started(project, *options, out=existing.name, stderr=subprocess.PIPE, text=True) as process:
            while process.poll() is None and not any(path.stat().st_size for path in project.files() - before):
                time.sleep(0.005)
            process.send_signal(number)
            message = process.communicate(timeout=60)[1]
        # Dying of the signal is what stops a shell's loop too.
        assert process.returncode == -number, message
        assert project.files() == before
        assert existing.read_text() == "yesterday's training set"

    def test_failed_write_leaves_nothing_behind(self, project):
        project.write("spine.csv", "user,ts\n" + f"1,{LATE}\n" * 10_000)
        before = project.files()
        run = subprocess.run(
            [PROGRAM, *project.arguments()],
            cwd=project.folder,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000)),
            capture_output=True,
            text=True,
            check=False,
        )
        assert (run.returncode, project.files()) == (1, before)
        assert "out.jsonl" in run.stderr

    @pytest.mark.parametrize("out", ["spine.csv", "events.csv", "./data/../events.csv", "link.csv"])
    def test_output_may_not_replace_an_input(self, project, out):
        (project.folder / "data").mkdir()
        (project.folder / "link.csv").symlink_to("events.csv")
        project.refuses(out.rpartition("/")[2], status=2, out=out)
        assert [(project.folder / name).read_text() for name in ("events.csv", "spine.csv")] == [EVENTS, SPINE]

    def test_output_may_not_replace_the_history_of_another_service(self, project):
        other = project.write("other.csv", EVENTS)
        definitions = project.define(
            rest="  w: {source: other, keys: [user], aggregations: [{operation: count}]}\n"
            "services: {fraud: {views: [v]}, churn: {views: [w]}}"
        )
        text = definitions.read_text().replace("views:\n", "  other: {path: other.csv, timestamp: ts}\nviews:\n")
        definitions.write_text(text)
        project.refuses("other.csv", status=2, options=["--service", "fraud"], out="other.csv")
        assert other.read_text() == EVENTS

    def test_output_that_is_a_folder(self, project):
        project.write("out.parquet/part-0.parquet", "from another tool")
        project.refuses("out.parquet", out="out.parquet")

    def test_replaced_output_stays_private(self, project):
        out = project.write("out.jsonl", "old")
        out.chmod(0o600)
        assert project.totals() == TOTALS
        assert out.stat().st_mode & 0o777 == 0o600


def aggregation(fields):
    return {"aggregations": [f"{{{fields}}}"]}


def service(fields):
    return {"rest": f"services: {{s: {{{fields}}}}}"}


class TestDefinitions:
    @pytest.mark.parametrize(
        ("change", "line", "wrong", "nearest"),
        [
            ({"time_zone": "UTC"}, 2, "time_zone", "timezone"),
            ({"timestamp": "tss"}, 2, "tss", "ts"),
            ({"columns": {"amont": "double"}}, 2, "amont", "amount"),
            ({"keys": "usr"}, 6, "usr", "user"),
            ({"view": "kind: slidding"}, 7, "slidding", "sliding"),
            ({"view": "where: amont > 0"}, 7, "amont", "amount"),
            ({"view": "select: {cents: amont * 100}"}, 7, "amont", "amount"),
            (aggregation("operation: averge, input_column: amount"), 9, "averge", "average"),
            (aggregation("operation: count, window: [7d]"), 9, "window", "windows"),
            (aggregation("operation: count, bucket: usr"), 9, "usr", "user"),
            (aggregation("operation: count, windows: [{lenght: 7d}]"), 9, "lenght", "length"),
            ({"rest": "service: {}"}, 10, "service", "services"),
            (service("views: [vv]"), 10, "vv", "v"),
            (service("views: [{view: v, features: [total_lifetim]}]"), 10, "total_lifetim", "total_lifetime"),
            (service("views: [{view: v, keys: {usr: payee}}]"), 10, "usr", "user"),
            (service("views: [v], derived: {d: v_total_lifetime + 1}"), 10, "v_total_lifetime", TOTAL),
        ],
    )
    def test_misspelling_gets_line_and_nearest_name(self, project, change, line, wrong, nearest):
        project.define(**change)
        message = project.refuses(f"features.yaml:{line}:", f"'{wrong}'", f"nearest is '{nearest}'", status=2)
        run = project.run("validate", "features.yaml")
        assert (run.returncode, run.stderr) == (2, message)

    @pytest.mark.parametrize(
        ("change", "line", "word"),
        [
            ({"arrival": "came"}, 2, "came"),
            ({"query": "SELECT 1"}, 2, "query"),
            ({"timezone": "Mars/Olympus"}, 2, "Mars/Olympus"),
            ({"columns": {"amount": "flaot"}}, 2, "flaot"),
            ({"view": "keys: [ts]"}, 7, "keys"),
            ({"view": "where: amount >"}, 7, "syntax"),
            ({"view": "where: sqirt(amount) > 1"}, 7, "sqirt"),
            (aggregation("operation: sum"), 9, "input_column"),
            (aggregation("operation: sum, input_column: ts"), 9, "number"),
            (aggregation("operation: sum, input_column: amount * 2"), 9, "name"),
            (aggregation("operation: sum, input_column: amount, k: 3"), 9, "`k`"),
            (aggregation("operation: last_k, input_column: amount"), 9, "`k`"),
            (aggregation("operation: count, windows: [7]"), 9, "7d"),
            (aggregation("operation: count, windows: [-1d]"), 9, "-1d"),
            (aggregation("operation: count, windows: [0d]"), 9, "0d"),
            (aggregation("operation: count, windows: [1M]"), 9, "1M"),
            (aggregation("operation: count, windows: []"), 9, "windows"),
        ],
    )
    def test_mistake_gets_line_and_cause(self, project, change, line, word):
        project.define(**change)
        project.refuses(f"features.yaml:{line}:", word, status=2)

    def test_yaml_anchors_and_comments(self, project):
        aggregations = [f"&shared {SUM}  # in euros", "{<<: *shared, name: most, operation: max}"]
        project.write("features.yaml", "---\n" + project.define(aggregations=aggregations).read_text())
        assert [(row[TOTAL], row["v__most_lifetime"]) for row in project.rows()[:1]] == [(1001.5, 1000)]

    @pytest.mark.parametrize(
        ("sql", "word"),
        [
            ("now()", "now"),
            ("current_date", "current_date"),
            ("current_timestamp", "current_timestamp"),
            ("localtimestamp", "localtimestamp"),
            ("today()", "today"),
            ("age(ts)", "age"),
            ("ago(INTERVAL 1 DAY)", "ago"),
            ("random()", "random"),
            ("uuid()", "uuid"),
            ("list_transform([1], x -> x + random())", "random"),
            ("lag(amount) OVER (ORDER BY ts)", "window"),
            ("row_number() OVER ()", "window"),
            ("(SELECT 1)", "subquer"),
            ("amount IN (SELECT 1)", "subquer"),
            ("sum(amount)", "row-wise"),
            ("count(*)", "row-wise"),
            ("unnest([1, 2])", "unnest"),
            ("1) OR (1", "syntax"),
            ("1) FROM range(3) --", "syntax"),
            ("1; SELECT 2", "syntax"),
            ("1 FROM range(3)", "syntax"),
        ],
    )
    @pytest.mark.parametrize("place", ["select", "where", "derived"])
    def test_sql_must_be_one_deterministic_expression_of_a_row(self, project, place, sql, word):
        if place == "derived":
            project.define(
                **service(f'views: [v], request: {{amount: double, ts: timestamp}}, derived: {{x: "{sql}"}}')
            )
            project.write("spine.csv", EVENTS)
        else:
            project.define(view=f'select: {{x: "{sql}"}}' if place == "select" else f'where: "{sql} IS NULL"')
        message = project.refuses(f"features.yaml:{10 if place == 'derived' else 7}:", status=2)
        assert word in message.lower()

    @pytest.mark.parametrize(
        "sql",
        [
            "amount > 0 -- no refunds",
            "'now()' <> ');'",
            "user IN (1, 2)",
            "list_sum([amount, 1]) > 0",
            "hour(ts) = 10 AND dayofweek(ts) = 6",
            "ts::date = DATE '2024-01-13'",
            "date_trunc('day', ts) = '2024-01-13'",
            "ts + INTERVAL 1 DAY > TIMESTAMP '2024-01-14'",
            "strftime(ts, '%Y') = '2024'",
            "hour(ts AT TIME ZONE 'Asia/Tokyo') = 19",
            "age(ts, TIMESTAMP '2024-01-01') > INTERVAL 1 DAY",
            "json_extract_string('[7]', '$[0]') = '7'",
            "regexp_matches(user::varchar, '^[12]$')",
        ],
    )
    def test_ordinary_sql_is_accepted(self, project, sql):
        project.define(view=f'where: "{sql}"')
        assert project.totals() == TOTALS


def listed(items):
    return f"[{', '.join(items)}]"


LONG_SERIES = [f"{{length: {days}d, count: 10000}}" for days in range(1, 12)]
# Each would take far longer than the suite allows, or more memory than it has, if it were attempted.
BEYOND_LIMITS = {
    "k": (aggregation("operation: last_k, input_column: amount, k: 4000000000"), "10000"),
    "precision": (aggregation("operation: approx_count_distinct, input_column: user, precision: 60"), "18"),
    "series": (aggregation("operation: count, windows: [{length: 1s, count: 4000000000}]"), "10000"),
    "windows": (aggregation(f"operation: count, windows: {listed(LONG_SERIES)}"), "100000"),
    "length": (aggregation("operation: count, windows: [99999999999999999999d]"), "1000"),
    "quantiles": (aggregation(f"operation: approx_quantile, input_column: user, quantile: {[1] * 1001}"), "1000"),
    "file": ({"rest": "#" * (17 << 20)}, "16"),
    "nested YAML": ({"rest": "services: " + "[" * 100_000}, "features.yaml:10"),
    "nested SQL": ({"view": "where: " + "(" * 100_000 + "true" + ")" * 100_000}, "features.yaml:7"),
    "long SQL": ({"view": "where: 0 < 1" + " + 1" * 100_000}, "features.yaml:7"),
}


class TestLimits:
    @pytest.mark.parametrize(("change", "limit"), BEYOND_LIMITS.values(), ids=BEYOND_LIMITS)
    def test_definitions(self, project, change, limit):
        project.define(**change)
        message = project.refuses("features.yaml", status=2)
        assert limit in message.replace(",", "")
        assert len(message) < 500

    def test_columns(self, project):
        project.write("events.csv", "user,ts,amount," + ",".join(f"c{number}" for number in range(20_000)))
        project.refuses("events.csv", "20000 columns")

    def test_nested_json(self, project):
        project.write("events.jsonl", f'{{"user": 1, "ts": "{EARLY}", "amount": {"[" * 100_000}{"]" * 100_000}}}')
        project.define("events.jsonl")
        project.refuses("events.jsonl", "line 1")

    def test_endless_row(self, project):
        project.write(
            "events.csv.gz", gzip.compress(f'{EVENTS}1,{EARLY},"'.encode()) + gzip.compress(b"x" * 2**20) * 4000
        )
        project.define("events.csv.gz")
        project.refuses("events.csv.gz", "line 5", "64 MB")
