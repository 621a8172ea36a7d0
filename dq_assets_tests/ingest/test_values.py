from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from pydantic import ValidationError

from dq_assets.project.contract import Contract
from dq_assets_tests.ingest.reading import parquet, refusal, rows
from dq_assets_tests.messages import mentions

US = {"formats": ["%m/%d/%Y"]}
GERMAN = {"decimal": ",", "thousands": "."}


def utc(*parts):
    return datetime(*parts, tzinfo=UTC)


def file(kind, text):
    return f'k,v\nA,"{text}"\n', {"k": "text", "v": kind}


@pytest.mark.parametrize(
    ("kind", "text", "settings", "expected"),
    [
        ("integer", "17850.0", {}, 17850),
        ("integer", "9007199254740993.0", {}, 9007199254740993),
        ("integer", " +7\u00a0", {}, 7),
        ("integer", "1e+05", {}, 100000),
        ("integer", " ", {}, None),
        ("integer", "-999", {"null_values": ["-999"]}, None),
        ("integer", "12,34,567", {"thousands": ","}, 1234567),
        ("decimal(12,2)", "1.500", {}, Decimal("1.50")),
        ("decimal(12,2)", "-.5", {}, Decimal("-0.50")),
        ("decimal(12,2)", "1.5e-1", {}, Decimal("0.15")),
        ("decimal(12,2)", "-1.234,5", GERMAN, Decimal("-1234.50")),
        ("decimal(12,2)", "1\u202f234,5", {"decimal": ",", "thousands": " "}, Decimal("1234.50")),
        (
            "decimal(38,10)",
            "1234567890123456789012345678.0123456789",
            {},
            Decimal("1234567890123456789012345678.0123456789"),
        ),
        ("float", "1e-3", {}, 0.001),
        ("float", "nan", {"null_values": ["nan"]}, None),
        ("text", "NA", {"null_values": ["NA"]}, None),
        ("boolean", "Yes", {}, True),
        ("boolean", "FALSE", {}, False),
        ("date", "2025-06-02 00:00:00", {}, date(2025, 6, 2)),
        ("date", "1/2/2020", US, date(2020, 1, 2)),
        ("date", "2020-01-02", US, date(2020, 1, 2)),
        ("date", "1/23/20", {"formats": ["%m/%d/%Y", "%m/%d/%y"]}, date(2020, 1, 23)),
        ("timestamp", "2025-06-02T23:30:00-07:00", {}, utc(2025, 6, 3, 6, 30)),
        ("timestamp", "2025-06-02 23:30:00 -0700", {"timezone": "Asia/Tokyo"}, utc(2025, 6, 3, 6, 30)),
        ("timestamp", "2025-06-02 23:30:00 UTC", {}, utc(2025, 6, 2, 23, 30)),
        ("timestamp", "2025-06-02 23:30", {}, utc(2025, 6, 3, 3, 30)),
        ("timestamp", "2025-06-02 23:30", {"timezone": "Asia/Tokyo"}, utc(2025, 6, 2, 14, 30)),
        ("timestamp", "2/6/2025 1:00 PM", {"formats": "%d/%m/%Y %I:%M %p", "timezone": "UTC"}, utc(2025, 6, 2, 13)),
        ("timestamp", "2/6/2025 1:00 +02:00", {"formats": "%d/%m/%Y %H:%M %z"}, utc(2025, 6, 1, 23)),
        (
            "timestamp",
            "2025-06-02T01:00:00.0000011Z",
            {"formats": "%Y-%m-%dT%H:%M:%S.%n%z"},
            utc(2025, 6, 2, 1, 0, 0, 1),
        ),
    ],
)
def test_a_value_that_fits(kind, text, settings, expected):
    assert rows(*file(kind, text), **settings) == [("A", expected)]


@pytest.mark.parametrize(
    ("kind", "text", "settings", "remedy"),
    [
        ("integer", "2.5", {}, "1 decimal place"),
        ("integer", "1_000", {}, ""),
        ("integer", "0x1F", {}, ""),
        ("integer", "-", {}, "null_values"),
        ("integer", "1e-3", {}, "3 decimal places"),
        ("integer", "1.23457E+11", {}, "spreadsheet"),
        ("integer", "9" * 20, {}, "too large"),
        ("integer", "1,234", {}, 'If it means 1234, set `thousands: ","`'),
        ("integer", "1,5", {"thousands": ","}, '`decimal: ","`'),
        ("decimal(12,2)", "0.004", {}, "3 decimal places"),
        ("decimal(18,2)", "1.776357e-15", {}, "rounding error"),
        ("decimal(4,2)", "100", {}, "too large"),
        ("decimal(12,2)", "1.234,50", {}, '`decimal: ","` and `thousands: "."`'),
        ("decimal(12,2)", "1.5", GERMAN, '`decimal: "."`'),
        ("decimal(12,2)", "5%", {}, "percent: true"),
        ("float", "nan", {}, '`null_values: ["nan"]`'),
        ("float", "infinity", {}, ""),
        ("float", "1e999", {}, "too large"),
        ("boolean", "maybe", {}, "yes/no"),
        ("date", "10-03-24", {}, '`formats: ["%d-%m-%y"]` or `formats: ["%m-%d-%y"]`'),
        ("date", "infinity", {}, ""),
        ("date", "epoch", US, ""),
        ("date", "45658", {}, "count of days"),
        ("integer", "Total", {}, "row of totals"),
        ("date", "infinity", US, ""),
        ("date", "1/23/20", US, "%m/%d/%y"),
        ("date", "23/1/2020", US, "%d/%m/%Y"),
        ("date", "2025-02-30", {}, ""),
        ("date", "2025-06-02 10:00", {}, "make the column a timestamp"),
        ("timestamp", "2025-06-02 10:00:00 PST", {}, "formats"),
        ("timestamp", "2025-06-02T01:00:00.0000011Z", {}, "%S.%n%z"),
    ],
)
def test_a_value_that_does_not_fit(kind, text, settings, remedy):
    message = refusal(*file(kind, text), **settings)
    assert message.startswith(f'a.csv, line 2, column v: "{text}" is not a')
    assert remedy in message


def test_the_day_of_an_instant_is_the_projects():
    assert rows(*file("timestamp", "2025-06-02T23:30:00-07:00"), select="v::date") == [(date(2025, 6, 3),)]


@pytest.mark.parametrize(
    ("kind", "held", "expected"),
    [
        ("integer", "17850.0::double", 17850),
        ("integer", "7::int", 7),
        ("integer", "'7'", 7),
        ("decimal(12,2)", "1.500::decimal(18,3)", Decimal("1.50")),
        ("decimal(12,2)", "0.1::double", Decimal("0.10")),
        ("decimal(12,2)", "1.5::decimal(4,1)", Decimal("1.50")),
        ("float", "0.1::float", 0.1),
        ("float", "'nan'::double", None),
        ("text", "420", "420"),
        ("text", "encode('é')", "é"),
        ("text", "{a: [1]}", '{"a":[1]}'),
        ("date", "timestamp '2025-06-02'", date(2025, 6, 2)),
        ("timestamp", "timestamp '2025-06-02 23:30'", utc(2025, 6, 3, 3, 30)),
        ("timestamp", "timestamp_ns '2025-06-02 23:30:00'", utc(2025, 6, 3, 3, 30)),
        ("timestamp", "timestamptz '2025-06-02 23:30:00Z'", utc(2025, 6, 2, 23, 30)),
    ],
)
def test_parquet_of_another_type_that_fits(kind, held, expected):
    content = parquet(f"select {held} as v")
    assert rows(content, {"v": kind}, path="a.parquet", decimal=",", null_values=["NaN"]) == [(expected,)]


@pytest.mark.parametrize(
    ("kind", "held"),
    [
        ("integer", "2.5::double"),
        ("integer", "2.5"),
        ("integer", "18446744073709551615::ubigint"),
        ("decimal(12,2)", "0.004"),
        ("decimal(12,2)", "0.004::double"),
        ("decimal(4,2)", "100.00::decimal(12,2)"),
        ("float", "'nan'::double"),
        ("float", "'inf'::float"),
        ("text", "'\\xff'::blob"),
        ("date", "'infinity'::date"),
        ("date", "timestamp '2025-06-02 10:00'"),
        ("timestamp", "'infinity'::timestamp"),
        ("timestamp", "timestamp_ns '2025-06-02 10:00:00.000000001'"),
        ("timestamp", "1748900000"),
    ],
)
def test_parquet_of_a_wider_type_is_held_to_the_same_rules(kind, held):
    content = parquet(f"select case when range = 2 then {held} end as v from range(4)")
    assert refusal(content, {"v": kind}, path="a.parquet").startswith("a.parquet, row 3, column v: ")


def test_parquet_that_is_cut_short_or_lacks_a_column():
    assert "cut short" in refusal(parquet("select 'A' as sku, 1 as qty")[:-9], path="a.parquet")
    assert "cut short" in refusal(b"", path="a.parquet")
    assert mentions(refusal(parquet("select 'A' as sku"), path="a.parquet"), "qty", "missing")


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"formats": ["%d/%m/%Y", "%m/%d/%y %H:%M"]}, "two different days"),
        ({"formats": ["%Y-%d-%m"]}, "two different days"),
        ({"formats": ["DD/MM/YYYY"]}, "needs a year, a month and a day"),
        ({"formats": ["%d/%m/%Q"]}, "%Q"),
        ({"encoding": "zip"}, "not an encoding"),
        ({"thousands": "."}, "both"),
        ({"columns": {"a": "text", "A": "text"}}, "differ only in case"),
        ({"columns": {"a": "text", "b": {"type": "text", "from": "a"}}}, "given to both"),
        ({"columns": {"a": {"type": "text", "formats": "%d/%m/%Y"}}}, "for a date or a timestamp"),
    ],
)
def test_a_contract_that_could_misread_is_refused(settings, cause):
    with pytest.raises(ValidationError, match=cause):
        Contract.model_validate({"columns": {"a": "date"}, **settings})
