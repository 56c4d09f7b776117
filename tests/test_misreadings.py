"""Input that a careless reader would turn into a wrong number without a word."""

import uuid
from datetime import UTC, datetime

import pandas as pd
import pyarrow as pa
import pytest

from project import EARLY, LATE, TOTAL
from tilesaw import Aggregation, DataError, DefinitionError, Features, Source, View

MAX = "{input_column: amount, operation: max, name: total}"


class TestDecimalSeparator:
    @pytest.mark.parametrize("separator", [",", "\t"])
    def test_a_list_in_another_column_does_not_make_points_thousands(self, project, separator):
        rows = [["user", "ts", "amount", "tags"], ["1", EARLY, "2.125", '"3,7"'], ["1", EARLY, "1.375", '"12,15"']]
        project.write("events.csv", "".join(separator.join(row) + "\n" for row in rows))
        assert project.totals()[0] == 3.5

    def test_an_unused_column_settles_nothing_among_semicolons(self, project):
        project.write("events.csv", f"user;ts;amount;tags\n1;{EARLY};2.125;3,7\n")
        project.refuses("line 2", "2.125", "decimal_separator")

    def test_files_of_two_locales_are_refused(self, project):
        project.write("parts/a.csv", f"user,ts,amount\n1,{EARLY},1.234\n")
        project.write("parts/b.csv", f"user;ts;amount\n1;{EARLY};1,5\n")
        project.define("parts")
        project.refuses("a.csv", "1.234", "decimal_separator")

    def test_the_setting_rules_out_the_other_separator(self, project):
        project.write("events.csv", f'user,ts,amount\n1,{EARLY},"1,5"\n')
        project.define(decimal_separator=".")
        project.refuses("line 2", "1,5")


class TestTimeFormats:
    @pytest.mark.parametrize(
        ("form", "text", "microsecond"),
        [
            ("%Y%m%d", "20240113", "2024-01-13T22:59:59.999999"),
            ("%Y%m%d%H%M%S", "20240113100000", "2024-01-13T09:00:00"),
            ("%Y-%j %H", "2024-200 10", "2024-07-18T08:00:00"),
            ("%a %b %d %H:%M:%S %Z %Y", "Mon Jan 01 13:00:00 UTC 2024", "2024-01-01T13:00:00"),
            ("%d.%m.%y %I:%M:%S.%f %p %z", "13.01.24 01:02:03.25 PM -0530", "2024-01-13T18:32:03.25"),
        ],
    )
    def test_an_event_falls_on_its_microsecond(self, project, form, text, microsecond):
        project.write("events.csv", f"user,ts,amount\n1,{text},5\n")
        time = datetime.fromisoformat(microsecond).replace(tzinfo=UTC)
        project.write("spine.parquet", pa.table({"user": [1, 1], "ts": [time, time + time.resolution]}))
        project.define(timestamp_format=form, timezone="Europe/Paris")
        assert project.totals(spine="spine.parquet") == [None, 5]

    @pytest.mark.parametrize(
        ("form", "text"),
        [("%d/%m/%Y", "01/01/24"), ("%d/%m/%Y", "30/02/2024"), ("%d/%m/%Y %H:%M %Z", "01/01/2024 10:00 GMT+2")],
    )
    def test_a_near_match_is_refused(self, project, form, text):
        project.write("events.csv", f"user,ts,amount\n1,{text},5\n")
        project.define(timestamp_format=form)
        project.refuses("line 2", text, "timestamp_format")


@pytest.mark.parametrize("condition", ["!failed", "! failed", "!(failed)"])
def test_sql_that_yaml_takes_for_a_tag_is_refused(project, condition):
    project.write("events.csv", f"user,ts,amount,failed\n1,{EARLY},5,true\n")
    project.define(view=f"where: {condition}")
    project.refuses("features.yaml:7", "NOT", status=2)


class TestKeys:
    def test_a_uuid_matches_its_text(self, project):
        key = uuid.UUID("0123e567-e89b-12d3-a456-426614174000")
        project.write("events.parquet", pa.table({"user": pa.array([key], pa.uuid()), "ts": [EARLY], "amount": [5]}))
        project.write("spine.csv", f"user,ts\n{key},{LATE}\n")
        project.define("events.parquet")
        assert project.totals() == [5]

    def test_a_whole_float_matches_its_digits(self, project):
        project.write("events.csv", f"user,ts,amount\nA,{EARLY},1\n10000000000,{EARLY},5\n")
        project.write("spine.parquet", pa.table({"user": [1e10], "ts": [LATE]}))
        assert project.totals(spine="spine.parquet") == [5]

    def test_text_that_looks_like_a_time_keeps_its_spelling(self, project):
        key = "2024-01-05T10:00:00"
        project.write("events.jsonl", [{"user": user, "ts": EARLY, "amount": 5} for user in (key, "x")])
        project.write("spine.jsonl", [{"user": key, "ts": LATE}])
        project.define("events.jsonl")
        assert project.totals(spine="spine.jsonl") == [5]

    def test_a_renamed_key_keeps_its_spelling(self, project):
        project.write("events.csv", f"version,ts,amount\n1.10,{EARLY},1\n1.1,{EARLY},2\n")
        project.write("spine.csv", f"user,ts\n1.10,{LATE}\n1.1,{LATE}\n")
        project.define(view="select: {user: version}")
        assert project.totals() == [1, 2]


class TestJson:
    def test_fields_match_in_any_letter_case(self, project):
        project.write("events.jsonl", [{"user": 1, "ts": EARLY, "amount": 1}, {"User": 1, "ts": EARLY, "AMOUNT": 2}])
        project.define("events.jsonl")
        assert project.totals()[0] == 3

    def test_strings_of_the_spine_pass_through(self, project):
        notes = ["13/01/2024", "N/A"]
        project.write("spine.jsonl", [{"user": 1, "ts": LATE, "note": note} for note in notes])
        assert [row["note"] for row in project.rows(spine="spine.jsonl")] == notes

    def test_a_field_that_first_appears_after_megabytes_passes_through(self, project):
        project.write("spine.jsonl", [{"user": 1, "ts": LATE}] * 60_000 + [{"user": 2, "ts": LATE, "label": 1}])
        assert project.rows(spine="spine.jsonl")[-1] == {"user": 2, "ts": LATE, "label": 1, TOTAL: 20}


class TestNumbersThatWouldCompareAsText:
    @pytest.mark.parametrize(
        ("column", "view"), [("amount", ""), ("raw", "select: {amount: raw}"), ("amount", "where: amount > amount")]
    )
    def test_are_refused(self, project, column, view):
        cells = ["10", "9", "-", "-", "-"]
        project.write("events.csv", f"user,ts,{column}\n" + "".join(f"1,{EARLY},{cell}\n" for cell in cells))
        project.define(aggregations=[MAX if "where" not in view else "{operation: count}"], view=view)
        project.refuses("line 4", column, "'-'")

    def test_may_be_cleaned_in_sql(self, project):
        project.write("events.csv", f"user,ts,raw\n1,{EARLY},10\n1,{EARLY},9\n1,{EARLY},-\n")
        project.define(aggregations=[MAX], view="select: {amount: TRY_CAST(raw AS BIGINT)}")
        assert project.totals()[0] == 10

    def test_so_are_ambiguous_dates(self, project):
        project.write("events.csv", f"user,ts,amount\n1,{EARLY},01/02/2024\n1,{EARLY},12/01/2020\n")
        project.define(aggregations=[MAX])
        project.refuses("line 2", "01/02/2024", "month")


class TestPandas:
    @staticmethod
    def histograms(**columns):
        source = Source("events", data=pd.DataFrame(columns), timestamp="ts")
        return Features([View("v", source, aggregations=[Aggregation(input_column="x", operation="histogram")])])

    def test_a_histogram_of_structs_is_a_list_of_pairs(self):
        train = self.histograms(ts=[EARLY], x=[{"a": 1}]).backfill(pd.DataFrame({"ts": [LATE]}))
        assert train["v__x_histogram_lifetime"][0] == [({"a": 1}, 1)]

    def test_periods_are_not_taken_for_numbers(self):
        with pytest.raises(DataError, match="to_timestamp"):
            self.histograms(ts=pd.PeriodIndex(["2024-01-01"], freq="D"), x=[1]).validate()

    def test_negative_threads_are_refused(self):
        with pytest.raises(DefinitionError, match="threads"):
            self.histograms(ts=[EARLY], x=[1]).backfill(pd.DataFrame({"ts": [LATE]}), threads=-1)
