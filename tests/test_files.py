"""Files in and out: formats, folders, the ways that people save them, and what bad ones get for a message."""

import csv
import gzip
import io
import json
import uuid
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from project import EARLY, EVENTS, LATE, SPINE, TOTAL, TOTALS

BOM = "\ufeff"
EARLY_TIME, LATE_TIME = datetime.fromisoformat(EARLY), datetime.fromisoformat(LATE)
HEADER = "user,ts,amount\n"
LAST = "{input_column: amount, operation: last, name: total}"
# Enough rows for several of the blocks that a reader takes at a time.
MANY = 150_000


def event_table(user=(1, 2, 1), amount=(1.5, 20, 1000), **others):
    return pa.table({"user": user, "ts": [EARLY_TIME] * len(user), "amount": amount} | others)


def spine_table(user=(1, 2, 3), **others):
    return pa.table({"user": user, "ts": [LATE_TIME] * len(user)} | others)


def encoded(table, name):
    """The table as the bytes of a file with that name."""
    if name.endswith(".gz"):
        return gzip.compress(encoded(table, name.removesuffix(".gz")))
    frame, sink = pl.from_arrow(table), io.BytesIO()
    match name.rpartition(".")[2].lower():
        case "parquet":
            frame.write_parquet(sink)
        case "jsonl" | "ndjson":
            frame.write_ndjson(sink)
        case extension:
            frame.write_csv(sink, separator="\t" if extension == "tsv" else ",")
    return sink.getvalue()


def read_csv(path, **options):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file, **options))


class TestFormats:
    @pytest.mark.parametrize("extension", ["csv", "CSV", "tsv", "csv.gz", "jsonl", "ndjson", "jsonl.gz", "parquet"])
    def test_events_and_spine(self, project, extension):
        events, spine = f"events.{extension}", f"spine.{extension}"
        project.write(events, encoded(event_table(), events))
        project.write(spine, encoded(spine_table(), spine))
        project.define(events)
        assert project.totals(spine=spine) == TOTALS

    @pytest.mark.parametrize("extension", ["csv", "tsv", "csv.gz", "jsonl", "jsonl.gz", "parquet"])
    def test_output(self, project, extension):
        project.backfill(out=f"new folder/out.{extension}")
        result = duckdb.connect().sql(f"FROM '{project.folder}/new folder/out.{extension}'").to_arrow_table()
        assert result.column_names == ["user", "ts", TOTAL]
        assert result["ts"].cast(pa.timestamp("us", "UTC")).to_pylist() == [LATE_TIME] * 3
        assert result[TOTAL].to_pylist() == TOTALS

    def test_concatenated_gzip_members_are_all_read(self, project):
        project.write("events.csv.gz", gzip.compress(EVENTS.encode()) + gzip.compress(f"3,{EARLY},7\n".encode()))
        project.define("events.csv.gz")
        assert project.totals() == [1001.5, 20, 7]

    @pytest.mark.parametrize(
        "options",
        [
            {"compression": "gzip"},
            {"compression": "lz4"},
            {"compression": "brotli"},
            {"row_group_size": 1},
            {"data_page_version": "2.0", "compression": "zstd"},
            {"use_deprecated_int96_timestamps": True, "store_schema": False},
            {"use_dictionary": False, "column_encoding": {"user": "DELTA_BINARY_PACKED"}},
            {"use_dictionary": False, "use_byte_stream_split": ["amount"]},
        ],
        ids=str,
    )
    def test_parquet_as_other_programs_write_it(self, project, options):
        pq.write_table(event_table(), project.folder / "events.parquet", **options)
        project.define("events.parquet")
        assert project.totals() == TOTALS

    @pytest.mark.parametrize("out", ["out.csv", "out.tsv"])
    def test_text_output_does_not_alter_values(self, project, out):
        texts = ["a,b", 'say "hi"', "two\nlines", "cr\rhere", "tab\there", " padded ", "=1+1", "-5", "007", "é😀"]
        numbers = [0.1, 1 / 3, 1e300, 5e-324, -2.5, 2.0**53, 1e21, 123456789.125, float("inf"), -1e-7]
        project.write("spine.parquet", spine_table([1] * len(texts), text=texts, number=numbers))
        project.backfill(spine="spine.parquet", out=out)
        rows = read_csv(project.folder / out, delimiter="\t" if out.endswith("tsv") else ",")
        assert [row["text"] for row in rows] == texts
        assert [float(row["number"]) for row in rows] == numbers

    def test_csv_output_can_be_the_next_spine(self, project):
        notes = ["", None, " x ", "NA", 'a"b\nc']
        project.write("spine.parquet", spine_table([1] * len(notes), note=notes))
        project.backfill(spine="spine.parquet", out="first.csv")
        project.define(aggregations=["{operation: count}"])
        assert [row["note"] for row in project.rows(spine="first.csv")] == notes

    def test_lists_and_maps_are_json_in_a_csv(self, project):
        project.define(
            aggregations=["{input_column: amount, operation: top_k, k: 2}", "{operation: count, bucket: user}"]
        )
        project.backfill(out="out.csv")
        row = read_csv(project.folder / "out.csv")[0]
        assert json.loads(row["v__amount_top_k_2_lifetime"]) == [1000, 1.5]
        assert json.loads(row["v__count_by_user_lifetime"]) == {"1": 2}

    @pytest.mark.parametrize("spine", ["empty.csv", "empty.parquet"])
    def test_spine_without_rows_gives_the_columns(self, project, spine):
        project.write(spine, encoded(spine_table().slice(0, 0), spine))
        table = project.table(spine=spine)
        assert (table.column_names, table.num_rows) == (["user", "ts", TOTAL], 0)

    @pytest.mark.parametrize("events", ["empty.csv", "empty.parquet"])
    def test_history_without_rows_gives_nulls(self, project, events):
        project.write(events, encoded(event_table().slice(0, 0), events))
        project.define(events)
        assert project.totals() == [None] * 3


class TestManyFiles:
    @pytest.mark.parametrize("path", ["data", "data/", "data/*/*.parquet", "data/**/*.parquet", "data/[ab]/part-?.*"])
    def test_patterns_skip_what_other_tools_leave(self, project, path):
        project.write("data/a/part-0.parquet", event_table().slice(0, 2))
        project.write("data/b/part-1.parquet", event_table().slice(2))
        for litter in ("_SUCCESS", ".DS_Store", "a/.part-0.parquet.crc", "_temporary/part-2.parquet"):
            project.write(f"data/{litter}", "litter")
        project.define(path)
        assert project.totals() == TOTALS

    def test_paths_are_relative_to_the_definitions(self, project):
        project.write("Q1 [final]/données.csv", EVENTS)
        project.define("données.csv").rename(project.folder / "Q1 [final]/features.yaml")
        run = project.run("backfill", "Q1 [final]/features.yaml", "--spine", "spine.csv", "--out", "out.parquet")
        assert run.returncode == 0, run.stderr
        assert pq.read_table(project.folder / "out.parquet")[TOTAL].to_pylist() == TOTALS

    def test_hive_folders_give_typed_columns(self, project):
        events = event_table([1, 2, 1, None], [1.5, 20, 1000, 5], city=["São Paulo/SP"] * 4, year=[2024] * 4)
        pq.write_to_dataset(events, project.folder / "data", partition_cols=["year", "city", "user"])
        project.define("data", view="where: year + 1 = 2025 AND city = 'São Paulo/SP'")
        assert project.totals() == TOTALS

    @pytest.mark.parametrize("path", ["data/year=2024", "data/year=2024/*/*.parquet"])
    def test_hive_folders_named_in_the_path_give_columns_too(self, project, path):
        pq.write_to_dataset(event_table(year=[2024] * 3), project.folder / "data", partition_cols=["year", "user"])
        project.define(path, view="where: year = 2024")
        assert project.totals() == TOTALS

    def test_spine_in_several_files_keeps_their_order(self, project):
        for user in (3, 1, 2):
            project.write(f"spines/{user}.parquet", spine_table([user]))
        assert project.totals(spine="spines/*.parquet") == TOTALS

    @pytest.mark.parametrize("extension", ["parquet", "csv", "jsonl"])
    @pytest.mark.parametrize(
        ("first", "total"),
        [
            pytest.param(event_table([1], [4]), 1005.5, id="whole numbers"),
            pytest.param(event_table(pa.array([1], pa.int16()), pa.array([4], pa.float32())), 1005.5, id="narrower"),
            pytest.param(event_table([1], [4.0]).select([2, 0, 1]), 1005.5, id="other order"),
            pytest.param(event_table([1], [4.0], extra=["x"]), 1005.5, id="extra column"),
            pytest.param(event_table([1], [4.0]).rename_columns(["USER", "Ts", "Amount"]), 1005.5, id="other case"),
            pytest.param(event_table([1], [None]), 1001.5, id="only nulls"),
            pytest.param(event_table([1], [4.0]).drop_columns("amount"), 1001.5, id="column added later"),
            pytest.param(event_table().slice(0, 0), 1001.5, id="no rows"),
        ],
    )
    def test_schemas_that_differ_are_united(self, project, extension, first, total):
        for name, table in {f"data/1.{extension}": first, f"data/2.{extension}": event_table()}.items():
            project.write(name, encoded(table, name))
        project.define("data")
        assert project.totals() == [total, 20, None]

    def test_time_units_may_differ_between_files(self, project):
        for unit in ("ms", "us", "ns"):
            project.write(f"data/{unit}.parquet", event_table(ts=pa.array([EARLY_TIME] * 3, pa.timestamp(unit, "UTC"))))
        project.define("data", aggregations=["{operation: count, windows: [30d]}"])
        assert [row["v__count_30d"] for row in project.rows()] == [6, 3, 0]

    def test_types_that_cannot_be_united_name_the_file(self, project):
        project.write("data/1.parquet", event_table())
        project.write("data/2.parquet", event_table([1], [[4.0]]))
        project.define("data")
        project.refuses("2.parquet", "amount")

    def test_file_without_the_time_column_is_named(self, project):
        project.write("data/1.csv", EVENTS)
        project.write("data/2.csv", EVENTS.replace("ts", "time"))
        project.define("data")
        project.refuses("2.csv", "ts")

    def test_file_without_the_key_column_is_named(self, project):
        """Its events would all have a null key, and drop out of the training set."""
        project.write("data/1.csv", EVENTS)
        project.write("data/2.csv", EVENTS.replace("user", "customer"))
        project.define("data")
        project.refuses("2.csv", "user")


class TestSourceSettings:
    @pytest.mark.parametrize("rows", [0, 10, 2**16, MANY])
    def test_query_gives_all_its_rows(self, project, rows):
        project.define(None, query=f"SELECT 1 AS user, DATE '2024-01-01' AS ts, 1 AS amount FROM range({rows})")
        assert project.totals()[0] == (rows or None)

    def test_query_may_join_files_beside_the_definitions(self, project):
        project.write("rates.parquet", pa.table({"user": [1, 2], "rate": [2, 3]}))
        query = "SELECT user, ts, amount * rate AS amount FROM 'events.csv' JOIN 'rates.parquet' USING (user);"
        project.define(None, query=query)
        assert project.totals() == [2003, 60, None]

    def test_query_that_fails_late_leaves_nothing(self, project):
        amount = f"CAST(if(i = {MANY}, 'oops', '1') AS int)"
        project.define(
            None, query=f"SELECT 1 AS user, DATE '2024-01-01' ts, {amount} amount FROM range({2 * MANY}) r(i)"
        )
        project.refuses("events", "oops")

    @pytest.mark.parametrize(
        ("declared", "written", "expected"),
        [
            ("varchar", "1.50", "1.50"),
            ("double", "7", 7.0),
            ("bigint", "007", 7),
            ("decimal(20, 2)", "123456789012345678.91", Decimal("123456789012345678.91")),
            ("boolean", "1", True),
            ("date", "2024-03-04", date(2024, 3, 4)),
        ],
    )
    def test_columns_override_types(self, project, declared, written, expected):
        project.write("events.csv", f"{HEADER}1,{EARLY},{written}\n")
        project.define(aggregations=[LAST], columns={"amount": declared})
        value = project.table()[TOTAL][0].as_py()
        assert (value, type(value)) == (expected, type(expected))

    @pytest.mark.parametrize(("declared", "written"), [("bigint", "1.6"), ("tinyint", "300"), ("double", "lots")])
    def test_value_that_does_not_fit_its_declared_type(self, project, declared, written):
        project.write("events.csv", f"{HEADER}1,{EARLY},1\n1,{EARLY},{written}\n")
        project.define(columns={"amount": declared})
        project.refuses("events.csv", "line 3", "amount", written)

    def test_columns_make_numbers_of_json_strings(self, project):
        project.write("events.jsonl", [{"user": "1", "ts": EARLY, "amount": "1.5"}])
        project.define("events.jsonl", columns={"amount": "double"})
        assert project.totals() == [1.5, None, None]

    @pytest.mark.parametrize("columns", [{}, {"amount": "double"}, {"amount": "decimal(10, 3)"}], ids=str)
    @pytest.mark.parametrize(
        ("separator", "written", "total"), [(".", "1,250", 1250), (",", "1,250", 1.25), (",", "1.250", 1250)]
    )
    def test_decimal_separator_settles_a_number(self, project, columns, separator, written, total):
        project.write("events.csv", f"user;ts;amount\n1;{EARLY};{written}\n")
        project.define(decimal_separator=separator, columns=columns)
        assert project.totals()[0] == total

    def test_ambiguous_number_asks_for_the_separator(self, project):
        project.write("events.csv", f'{HEADER}1,{EARLY},"1,250"\n')
        project.refuses("events.csv", "line 2", "amount", "1,250", "decimal_separator")

    def test_three_decimals_in_a_plain_csv_are_not_ambiguous(self, project):
        project.write("events.csv", f"{HEADER}1,{EARLY},1.250\n")
        assert project.totals()[0] == 1.25


def each_line(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines())


SAVED_AS = {
    "byte order mark": lambda text: BOM + text,
    "CR LF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "CR CR LF": lambda text: text.replace("\n", "\r\r\n"),
    "no last line break": str.rstrip,
    "blank lines": lambda text: "\n" + text.replace("\n", "\n\n"),
    "rows of bare separators": lambda text: text + ",,\n,,\n",
    "title rows": lambda text: "Payments, January\nExported by Ann\n\n" + text,
    "separator hint": lambda text: "sep=;\n" + text.replace(",", ";"),
    "semicolons and decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs": lambda text: text.replace(",", "\t"),
    "bars": lambda text: text.replace(",", "|"),
    "spaces after commas": lambda text: text.replace(",", ", "),
    "everything quoted": each_line(lambda line: '"' + line.replace(",", '","') + '"'),
    "trailing separators": each_line(lambda line: line + ",,"),
    "empty first column": each_line(lambda line: "," + line),
    "capitals": str.upper,
    "thousands separators": lambda text: text.replace("1000", '"1,000.00"'),
    "exponents": lambda text: text.replace("1000", "1E+03"),
    "keys as floats": lambda text: text.replace(",2024", ".0,2024"),
    "times with a space": lambda text: text.replace("T", " ").replace("Z", ""),
    "times with an offset": lambda text: text.replace("Z", ".000+00"),
}


class TestAsPeopleSaveThem:
    @pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
    def test_csv(self, project, save):
        project.write("events.csv", save(EVENTS))
        project.write("spine.csv", save(SPINE))
        assert project.totals() == TOTALS

    @pytest.mark.parametrize("form", ["byte order mark", "CR LF", "no last line break", "blank lines"])
    def test_json_lines_and_definitions(self, project, form):
        project.write("events.jsonl", SAVED_AS[form](encoded(event_table(), "events.jsonl").decode()))
        project.write("features.yaml", SAVED_AS[form](project.define("events.jsonl").read_text()))
        assert project.totals() == TOTALS

    @pytest.mark.parametrize("missing", ["", '""', "NA", "N/A", "#N/A", "NaN", "null", "NULL", "None", "\\N"])
    def test_missing_numbers(self, project, missing):
        project.write("events.csv", f"{EVENTS}1,{EARLY},{missing}\n")
        assert project.totals() == TOTALS

    def test_text_keys_that_look_missing_are_keys(self, project):
        project.write("events.csv", f"{HEADER}NA,{EARLY},1\nUS,{EARLY},2\nna,{EARLY},4\n")
        project.write("spine.csv", f"user,ts\nNA,{LATE}\nna,{LATE}\n")
        assert project.totals() == [1, 4]

    def test_quotes_inside_unquoted_text(self, project):
        project.write("events.csv", f'user,ts,amount,item\n1,{EARLY},1,24" screen\n1,{EARLY},2,27" screen\n')
        assert project.totals()[0] == 3

    def test_column_names_with_spaces_and_accents(self, project):
        project.write("events.csv", EVENTS.replace("user", "User ID").replace("amount", "Montant (€)"))
        project.write("spine.csv", SPINE.replace("user", "User ID"))
        project.define(keys="User ID", aggregations=["{input_column: Montant (€), operation: sum, name: total}"])
        assert project.totals() == TOTALS

    @pytest.mark.parametrize("name", ["events.csv", "spine.csv", "features.yaml"])
    @pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
    def test_other_encodings_are_named_as_the_cause(self, project, name, encoding):
        project.write(name, ((project.folder / name).read_text() + "# Café\n").encode(encoding))
        project.refuses(name, "UTF-8", status=2 if name.endswith("yaml") else 1)

    def test_workbook_is_told_to_be_saved_as_csv(self, project):
        project.write("spine.xlsx", b"PK\x03\x04")
        project.refuses("spine.xlsx", "CSV", status=2, spine="spine.xlsx")


class TestTypesThatChangeLate:
    @pytest.mark.parametrize(("usual", "total"), [("1", MANY + 1.6), ("", 1.6), ("NA", 1.6)])
    def test_fraction(self, project, usual, total):
        project.write("events.csv", HEADER + f"1,{EARLY},{usual}\n" * MANY + f"1,{EARLY},1.6\n")
        assert project.totals()[0] == total

    @pytest.mark.parametrize(
        "keys",
        [
            ["94001118992233445566771", "94001118992233445566772"],
            ["18446744073709551614", "18446744073709551615"],
            ["007", "07"],
            ["7a", "7e0"],
            ["7.1", "7.10"],
        ],
        ids=lambda keys: keys[0],
    )
    def test_keys_stay_distinct(self, project, keys):
        project.write("events.csv", HEADER + f"7,{EARLY},1\n" * MANY + f"{keys[0]},{EARLY},2\n{keys[1]},{EARLY},3\n")
        project.write("spine.csv", "user,ts\n" + "".join(f"{key},{LATE}\n" for key in ["7", *keys]))
        assert project.totals() == [MANY, 2, 3]

    @pytest.mark.parametrize(("late", "last"), [("1.6", [1, 1.6]), ("007", ["1", "007"]), ("9" * 23, ["1", "9" * 23])])
    def test_spine_column(self, project, late, last):
        project.write("spine.csv", "user,ts,label\n" + f"1,{LATE},1\n" * MANY + f"2,{LATE},{late}\n")
        labels = project.table()["label"].to_pylist()
        assert (len(labels), labels[-2:]) == (MANY + 1, last)

    def test_json_field_that_first_appears_late(self, project):
        event = {"user": 1, "ts": EARLY}
        project.write("events.jsonl", f"{json.dumps(event)}\n" * MANY + json.dumps(event | {"amount": 1.6}))
        project.define("events.jsonl")
        assert project.totals()[0] == 1.6

    def test_json_spine_keeps_a_field_that_first_appears_late(self, project):
        row = {"user": 1, "ts": LATE}
        project.write("spine.jsonl", f"{json.dumps(row)}\n" * MANY + json.dumps(row | {"label": "fraud"}))
        assert project.table(spine="spine.jsonl")["label"].to_pylist()[-2:] == [None, "fraud"]


BAD_ROWS = {
    "number": (f"1,{EARLY},12x,note", ["amount", "12x"]),
    "time": ("1,yesterday,1,note", ["ts", "yesterday"]),
    "day": ("1,2024-02-30T00:00:00Z,1,note", ["ts", "2024-02-30"]),
    "no time": ("1,,1,note", ["ts"]),
    "too few cells": (f"1,{EARLY}", ["4 columns", "has 2"]),
    "too many cells": (f"1,{EARLY},1,5,note", ["4 columns", "has 5"]),
    "open quote": (f'1,{EARLY},1,"note', ["quote"]),
}


class TestBadInput:
    @pytest.mark.parametrize(("row", "words"), BAD_ROWS.values(), ids=BAD_ROWS)
    @pytest.mark.parametrize(("repeats", "line_break"), [(1, "\n"), (MANY // 3, "\n"), (MANY // 3, "\r\n")])
    def test_csv_line_counts_blank_lines_and_quoted_breaks(self, project, row, words, repeats, line_break):
        good = f"1,{EARLY},1,plain\n"
        before = "Title\n\nuser,ts,amount,note\n" + f'{good}\n2,{EARLY},2,"two\nlines"\n' * repeats
        project.write("events.csv", f"{before}{row}\n{good}".replace("\n", line_break))
        project.refuses("events.csv", f"line {len(before.splitlines()) + 1}", *words)

    @pytest.mark.parametrize(
        ("line", "words"),
        [
            (f'{{"user": 1, "ts": "{EARLY}", "amount": "12x"}}', ["amount", "12x"]),
            (f'{{"user": 1, "ts": "{EARLY}", "amount": [1]}}', ["amount"]),
            ('{"user": 1, "ts": "yesterday", "amount": 1}', ["ts", "yesterday"]),
            ('{"user": 1, "amount": 1}', ["ts"]),
            ('{"user": 1, "ts": "2024', ["JSON"]),
            ("[1, 2]", ["JSON object"]),
        ],
    )
    @pytest.mark.parametrize("repeats", [3, MANY // 3])
    def test_json_line(self, project, line, words, repeats):
        good = json.dumps({"user": 1, "ts": EARLY, "amount": 1})
        project.write("events.jsonl", f"{good}\n\n" * repeats + f"{line}\n{good}\n")
        project.define("events.jsonl")
        project.refuses("events.jsonl", f"line {2 * repeats + 1}", *words)

    def test_parquet_row_counts_from_the_start_of_its_own_file(self, project):
        times = [EARLY] * 900 + ["yesterday"] + [EARLY] * 99
        project.write("data/1.parquet", event_table(ts=[EARLY] * 3))
        table = event_table([1] * 1000, [1.0] * 1000, ts=times)
        pq.write_table(table, project.folder / "data/2.parquet", row_group_size=128)
        project.define("data")
        project.refuses("2.parquet", "row 901", "ts", "yesterday")

    def test_row_that_fails_an_expression(self, project):
        project.write("events.csv", HEADER + f"1,{EARLY},a1\n" * 5000 + f"1,{EARLY},abc\n")
        project.define(aggregations=["{input_column: 'amount[2:]::int', operation: sum, name: total}"])
        project.refuses("events.csv", "line 5002", "bc")

    @pytest.mark.parametrize("out", ["out.parquet", "out.csv", "out.jsonl.gz"])
    def test_existing_output_survives_a_late_fault_in_the_spine(self, project, out):
        project.write("spine.csv", "user,ts\n" + f"1,{LATE}\n" * MANY + "1,soon\n")
        existing = project.write(out, "yesterday's training set")
        project.refuses("spine.csv", f"line {MANY + 2}", "ts", "soon", out=out)
        assert existing.read_text() == "yesterday's training set"

    @pytest.mark.parametrize("name", ["events.parquet", "events.csv.gz"])
    @pytest.mark.parametrize("kept", [0, 0.5, 0.95])
    def test_download_that_was_cut_short(self, project, name, kept):
        whole = encoded(event_table(range(100), range(100)), name)
        project.write(name, whole[: int(kept * len(whole))])
        project.define(name)
        project.refuses(name)

    @pytest.mark.parametrize("path", ["evnts.csv", "data/*.csv", "*.parquet"])
    def test_missing_history(self, project, path):
        project.define(path)
        project.refuses(path)

    def test_stray_quotes_do_not_swallow_the_rows_between_them(self, project):
        rows = [f'1,{EARLY},1,"Best of', f"1,{EARLY},2,plain", f'1,{EARLY},4,"Live at']
        project.write("events.csv", "\n".join(["user,ts,amount,title", *rows]))
        project.refuses("events.csv", "line 2", "quote")

    def test_compact_date_is_not_said_to_be_seconds(self, project):
        """Read as seconds, every such date lands in August 1970, and passes for a valid time."""
        project.write("events.csv", EVENTS.replace(EARLY, "20240113"))
        project.refuses("events.csv", "line 2", "20240113", "timestamp_format")

    def test_repeated_column_name(self, project):
        project.write("events.csv", f"user,ts,amount,amount\n1,{EARLY},1,2\n")
        project.refuses("events.csv", "amount", "twice")

    def test_spine_that_already_has_a_feature(self, project):
        project.backfill(out="first.csv")
        project.refuses(TOTAL, status=2, spine="first.csv")


def plain(value):
    """Readers spell a map as a dict, as pairs or as a list of keys and values."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list):
        if value and isinstance(value[0], tuple):
            return plain(dict(value))
        if value and isinstance(value[0], dict) and value[0].keys() == {"key", "value"}:
            return {entry["key"]: plain(entry["value"]) for entry in value}
        return [plain(item) for item in value]
    return value


PARQUET_READERS = {
    "pyarrow": lambda path: pq.read_table(path).to_pydict(),
    "Polars": lambda path: pl.read_parquet(path).to_dict(as_series=False),
    "DuckDB": lambda path: duckdb.connect().read_parquet(str(path)).to_arrow_table().to_pydict(),
}

SPINE_COLUMNS = {
    "int8": pa.array([-128, None, 127], pa.int8()),
    "uint16": pa.array([0, None, 65535], pa.uint16()),
    "uint32": pa.array([0, None, 2**32 - 1], pa.uint32()),
    "int64": pa.array([-(2**63), None, 2**63 - 1]),
    "uint64": pa.array([0, None, 2**64 - 1], pa.uint64()),
    "float16": pa.array([0.5, None, -2.0], pa.float32()).cast(pa.float16()),
    "float32": pa.array([0.1, None, float("inf")], pa.float32()),
    "NaN and minus zero": pa.array([float("nan"), None, -0.0]),
    "boolean": pa.array([True, None, False]),
    "text": pa.array(["", None, "é\0😀"]),
    "large text": pa.array(["a", None, "b" * 100_000], pa.large_string()),
    "text view": pa.array(["a", None, "longer than twelve bytes"], pa.string_view()),
    "binary": pa.array([b"\xff\0", None, b""]),
    "fixed binary": pa.array([b"ab", None, b"\xff\0"], pa.binary(2)),
    "uuid": pa.array([uuid.UUID(int=1).bytes, None, uuid.UUID(int=2**127).bytes], pa.uuid()),
    "decimal": pa.array([Decimal("-1.50"), None, Decimal("9" * 36)], pa.decimal128(38, 2)),
    "wide decimal": pa.array([Decimal("-1.50"), None, Decimal("9" * 48)], pa.decimal256(50, 2)),
    "date": pa.array([date(1, 1, 1), None, date(9999, 12, 31)]),
    "time": pa.array([time(0, 0), None, time(23, 59, 59, 999999)]),
    "duration": pa.array([timedelta(days=-1), None, timedelta(microseconds=1)]),
    "milliseconds": pa.array([-1, None, 1], pa.timestamp("ms")),
    "zoned nanoseconds": pa.array([-1, None, 1_700_000_000_123_456_789], pa.timestamp("ns", "Asia/Tokyo")),
    "dictionary": pa.array(["b", None, "a"]).dictionary_encode(),
    "ordered dictionary": pa.DictionaryArray.from_arrays([1, None, 0], ["low", "high"], ordered=True),
    "nulls": pa.nulls(3),
    "list": pa.array([[1, None], None, []]),
    "large list": pa.array([["a"], None, []], pa.large_list(pa.string())),
    "fixed list": pa.array([[1, 2], [3, None], [5, 6]], pa.list_(pa.float32(), 2)),
    "struct": pa.array([{"a": 1, "b": {"c": [[1], None]}}, None, {"a": None, "b": None}]),
    "map": pa.array([[("a", 1), ("b", None)], None, []], pa.map_(pa.string(), pa.int32())),
}


class TestParquetOutput:
    @pytest.mark.parametrize("compression", ["none", "snappy", "zstd"])
    def test_every_reader_sees_the_same_features(self, project, compression):
        order = {"item": "tea", "sizes": [1, None], "gift": None}
        events = event_table([1, 1, 2], [1.5, 4, None], shop=["a", "b", "a"], paid=[True, False, None])
        project.write("events.parquet", events.append_column("basket", [[order, None, None]]))
        features = {
            "operation: count": [2, 1, 0, None],
            "operation: sum, input_column: amount": [5.5, None, None, None],
            "operation: max, input_column: shop": ["b", "a", None, None],
            "operation: min, input_column: paid": [False, None, None, None],
            "operation: top_k, k: 3, input_column: amount": [[4, 1.5], None, None, None],
            "operation: histogram, input_column: shop": [{"a": 1, "b": 1}, {"a": 1}, None, None],
            "operation: top_k, k: 3, input_column: amount, bucket: shop": [{"a": [1.5], "b": [4]}, None, None, None],
            "operation: last, input_column: basket": [order, None, None, None],
            "operation: last_k, k: 2, input_column: basket": [[order], None, None, None],
        }
        aggregations = [f"{{{feature}, name: f{number}}}" for number, feature in enumerate(features)]
        aggregations.append("{operation: max, input_column: amount, windows: [{length: 15d, count: 2}]}")
        project.define("events.parquet", aggregations=aggregations)
        # Long runs and alternating values take different encodings.
        picks = [0, 1, 2, 3] * 5 + [0] * 700 + [3] * 700 + [1, 0, 2]
        project.write("spine.parquet", spine_table([[1, 2, 3, None][pick] for pick in picks]))
        project.backfill("--compression", compression, spine="spine.parquet", out="out.parquet")

        out = project.folder / "out.parquet"
        for reader, read in PARQUET_READERS.items():
            columns = plain(read(out))
            for number, (feature, values) in enumerate(features.items()):
                assert columns[f"v__f{number}_lifetime"] == [values[pick] for pick in picks], (reader, feature)
            assert columns["v__amount_max_15d_x2"][:4] == [[4, None], [None, None], [None, None], None], reader
        codec = pq.read_metadata(out).row_group(0).column(2).compression
        assert codec == compression.replace("none", "uncompressed").upper()

    def test_several_row_groups(self, project):
        rows = 1_200_000
        spine = pl.select(row=pl.int_range(rows)).with_columns(user=pl.col("row") % 3 + 1, ts=LATE_TIME)
        spine.write_parquet(project.folder / "spine.parquet")
        project.define(aggregations=["{input_column: amount, operation: top_k, k: 2, name: total}"])
        table = project.table("--compression", "snappy", spine="spine.parquet")

        out = project.folder / "out.parquet"
        assert pq.read_metadata(out).num_row_groups > 1
        expected = spine.with_columns(pl.Series(TOTAL, [[1000.0, 1.5], [20.0], None]).gather(spine["user"] - 1))
        assert pl.from_arrow(table).equals(expected)
        assert pl.read_parquet(out).equals(expected)
        database = duckdb.connect()
        assert database.read_parquet(str(out)).pl().cast(expected.schema).equals(expected)
        # A filter trusts any statistics to skip row groups.
        assert database.sql(f"SELECT count(*) FROM '{out}' WHERE row >= {rows - 5}").fetchall() == [(5,)]

    @pytest.mark.parametrize("column", SPINE_COLUMNS.values(), ids=SPINE_COLUMNS)
    def test_spine_column_passes_through(self, project, column):
        before = pq.read_table(project.write("spine.parquet", spine_table(extra=column)))["extra"]
        table = project.table(spine="spine.parquet")
        assert table["extra"].type == before.type
        # As text, NaN equals itself and the zeros differ.
        assert repr(table["extra"].to_pylist()) == repr(before.to_pylist())
        assert table[TOTAL].to_pylist() == TOTALS

    @pytest.mark.parametrize("out", ["out.csv", "out.jsonl"])
    def test_spine_columns_of_every_type_can_be_written_as_text(self, project, out):
        project.write("spine.parquet", spine_table(**SPINE_COLUMNS))
        project.backfill(spine="spine.parquet", out=out)
        text = (project.folder / out).read_text()
        for exact in (str(2**64 - 1), "9" * 36, "9" * 48, "20.123456789", "9999-12-31", "23:59:59.999999"):
            assert exact in text

    def test_spine_time_keeps_its_own_type(self, project):
        times = pa.array([datetime(2024, 2, 1, tzinfo=UTC)] * 3, pa.timestamp("ns", "America/Lima"))
        project.write("spine.parquet", spine_table(pa.array([1, 2, 3], pa.int8()), ts=times))
        assert project.table(spine="spine.parquet").drop_columns(TOTAL) == pq.read_table(
            project.folder / "spine.parquet"
        )

    def test_csv_spine_keeps_text_that_resembles_numbers(self, project):
        cells = {"zip": "01234", "phone": "+4915112345678", "parcel": "9" * 23, "version": "1.2.3", "country": "NA"}
        project.write("spine.csv", f"user,ts,{','.join(cells)}\n1,{LATE},{','.join(cells.values())}\n")
        assert project.table().select(list(cells)).to_pylist() == [cells]

    def test_csv_spine_comes_out_of_a_csv_as_it_went_in(self, project):
        cells = {"sku": "12E3", "version": "1.10", "pair": "1,2", "price": "0.12345678901234567890123"}
        quoted = ",".join(f'"{cell}"' for cell in cells.values())
        project.write("spine.csv", f"user,ts,{','.join(cells)}\n1,{LATE},{quoted}\n")
        project.backfill(out="out.csv")
        row = read_csv(project.folder / "out.csv")[0]
        assert {name: row[name] for name in cells} == cells
