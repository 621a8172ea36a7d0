"""Containers, and the ways in which exports write money and time."""

import io
import json
import zipfile
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
import xlsxwriter
import xlwt

from dq_assets.ingest import limits
from dq_assets_tests.ingest.reading import refusal, rows

RECORDS = [{"sku": "A", "qty": 1}, {"sku": "B", "qty": 2}]
BOTH = [("A", 1), ("B", 2)]
MONEY = {"v": "decimal(9,2)"}


def zipped(**files):
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as packed:
        for name, content in files.items():
            packed.writestr(name.replace("_", "."), content)
    return out.getvalue()


def test_a_zip_of_one_file_or_several():
    files = {"a_csv": "sku,qty\nA,1\n", "b_jsonl": json.dumps(RECORDS[1]), "README_txt": "About"}

    assert sorted(rows(zipped(**files), path="x.zip")) == BOTH
    assert rows(zipped(**files, c_csv="other\n1\n"), path="x.zip", members="a.*") == BOTH[:1]
    assert "x.zip/c.csv, line 2, column qty" in refusal(zipped(**files, c_csv="sku,qty\nC,x\n"), path="x.zip")


def test_a_zip_has_the_limits_of_gzip(monkeypatch):
    monkeypatch.setattr(limits, "ALWAYS_EXPANDS_TO", 1_000_000)

    assert "expands" in refusal(zipped(a_csv="sku,qty\n" + "A,1\n" * 500_000), path="x.zip")
    assert "cut short" in refusal(zipped(a_csv="sku,qty\nA,1\n")[:-30], path="x.zip")
    assert "no data file" in refusal(zipped(a_pdf="%PDF"), path="x.zip")


def test_an_xls_workbook_and_its_error_cells():
    def saved(error):
        sheet = (book := xlwt.Workbook()).add_sheet("Stock")
        for n, line in enumerate([("sku", "qty"), *BOTH]):
            for at, value in enumerate(line):
                sheet.write(n, at, value)
        if error:
            sheet.write(3, 0, "C")
            sheet.row(3).set_cell_error(1, "#DIV/0!")
        book.save(out := io.BytesIO())
        return out.getvalue()

    assert rows(saved(error=False), path="a.xls") == BOTH
    assert "#DIV/0!" in refusal(saved(error=True), path="a.xls")


@pytest.mark.parametrize("result", [0, 37.5])
def test_a_formula_that_was_never_calculated(result):
    with xlsxwriter.Workbook(out := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "v")
        sheet.write_formula("A2", "=3*12.5", None, result)

    if result:
        assert rows(out.getvalue(), MONEY, path="a.xlsx") == [(Decimal("37.5"),)]
    else:
        assert "never been calculated" in refusal(out.getvalue(), MONEY, path="a.xlsx")


@pytest.mark.parametrize("indent", [None, 2])
def test_a_json_array_and_an_envelope(indent):
    envelope = json.dumps({"result": {"data": RECORDS}, "has_more": False}, indent=indent)

    assert rows(json.dumps(RECORDS, indent=indent), path="a.json") == BOTH
    assert "`records: result.data`" in refusal(envelope, path="a.json")
    assert rows(envelope, path="a.json", records="result.data") == BOTH
    assert "not valid JSON" in refusal(envelope[:-20], path="a.json", records="result.data")


@pytest.mark.parametrize(
    ("written", "meant", "settings"),
    [
        ("$420.10", "420.10", {}),
        ("- $220.00", "-220", {}),
        ("$-1,220.00", "-1220", {"thousands": ","}),
        ("(5.00)", "-5", {}),
        ("($5.00)", "-5", {}),
        ("5.00-", "-5", {}),
        ("−12,50 €", "-12.5", {"decimal": ","}),
        ("CHF 7", "7", {}),
    ],
)
def test_money(written, meant, settings):
    assert rows(f'v\n"{written}"\n', MONEY, **settings) == [(Decimal(meant),)]


@pytest.mark.parametrize("written", ["(-5)", "-5-", "1$2", "$", "5 pcs", "EUR"])
def test_what_is_not_money(written):
    assert "decimal" in refusal(f"v\n{written}\n", MONEY)


def test_two_currencies_are_held_in_one_file_and_across_files(story):
    assert "$ and €" in refusal("v\n$1\n2 €\n", MONEY)
    assert len(rows("v\n$1\n2 USD\n", {"v": {"type": "integer", "currency": ["$", "USD"]}})) == 2

    story.source("s", "columns: {id: text, v: integer}\nkey: [id]")
    story.deliver("s/1.csv", "id,v / a,$1")
    story.run()
    story.deliver("s/2.csv", "id,v / b,£1")
    assert story.run().blocked_by("bronze.s") == ["schema"]


def test_null_values_of_one_column():
    assert rows("sku,qty\nNA,NA\n", {"sku": "text", "qty": {"type": "integer", "null_values": "NA"}}) == [("NA", None)]


@pytest.mark.parametrize(
    ("header", "written", "formats"),
    [
        ("t", "14.06.2025 23:18:00 UTC", ["%d.%m.%Y %H:%M:%S UTC"]),
        ("t", "Jun 14, 2025 4:18 PM PDT", ["%b %d, %Y %I:%M %p PDT"]),
        ("t", "20250614T231800Z", ["%Y%m%dT%H%M%SZ"]),
        ("Created (UTC)", "2025-06-14 23:18", []),
        ("Time (GMT+2)", "2025-06-15 01:18", []),
        ("t", "1749943080", ["unix"]),
        ("t", "1749943080000", ["unix_ms"]),
        ("created_utc", "45822.970833333333", ["excel"]),
    ],
)
def test_a_zone_that_the_file_states_is_honoured(header, written, formats):
    columns = {header: {"type": "timestamp", "formats": formats}}

    assert rows(f'{header}\n"{written}"\n', columns, timezone="Europe/Berlin") == [
        (datetime(2025, 6, 14, 23, 18, tzinfo=UTC),)
    ]


def test_a_spreadsheets_count_of_days():
    assert "formats: [excel]" in refusal("d\n45821\n", {"d": "date"})
    assert rows("d\n45821\n", {"d": {"type": "date", "formats": "excel"}}) == [(date(2025, 6, 13),)]


@pytest.mark.services
@pytest.mark.parametrize("int96", [True, False])
def test_an_int96_timestamp_is_an_instant(int96):
    import pyarrow.parquet

    instant = datetime(2025, 6, 14, 23, 18, tzinfo=UTC)
    pyarrow.parquet.write_table(
        pyarrow.table({"t": [instant]}), out := io.BytesIO(), use_deprecated_int96_timestamps=int96
    )

    assert rows(out.getvalue(), {"t": "timestamp"}, path="a.parquet") == [(instant,)]


@pytest.mark.parametrize(
    ("last", "held"), [("c,12", True), ("c,1234.5", True), ("c,1234.56", False), ('c,"12"', False)]
)
def test_a_last_line_that_may_be_cut_off(story, last, held):
    story.source("s", 'columns: {id: text, net: "decimal(9,2)"}\nkey: [id]')
    story.deliver("s/1.csv", "id,net / a,10.00")
    story.run()
    story.deliver("s/2.csv", f"id,net\nb,99.95\n{last}".encode())

    assert story.run().blocked_by("silver.s") == ["loss"] * held
    if held:
        assert story.dq("release", "silver.s", "--reason", "it is whole").code == 0
        assert story.run().status("silver.s") == "published"


@pytest.mark.parametrize(
    ("path", "content", "called"),
    [
        ("a.xls", '<?xml version="1.0"?><Workbook xmlns="urn:schemas-microsoft-com:office:spreadsheet"/>', "2003 XML"),
        ("a.xls", "<html><table><tr><td>sku</td></tr></table></html>", "HTML"),
        ("a.xls", "sku\tqty\nA\t1\n", ".csv"),
        ("a.xlsx", "", "empty"),
    ],
)
def test_what_is_no_workbook_is_called_what_it_is(path, content, called):
    said = refusal(content, path=path)

    assert called in said and "damaged" not in said


def test_percentages_need_their_sign():
    share = {"v": {"type": "decimal(9,2)", "percent": True}}

    assert rows("v\n10.20%\n-3 %\n0\n", share) == [(Decimal("10.20"),), (-3,), (0,)]
    assert "lacks the %" in refusal("v\n0.102\n", share)


@pytest.mark.parametrize("counted", ["unix", "unix_ms"])
def test_a_zone_cannot_be_given_to_unix_time(counted):
    with pytest.raises(ValueError, match="timezone"):
        rows("t\n1749943080\n", {"t": {"type": "timestamp", "formats": [counted], "timezone": "Asia/Tokyo"}})


def test_one_file_in_another_encoding_does_not_garble_the_others(story):
    story.source("s", "columns: {id: integer, town: text}\nkey: [id]")
    story.deliver("s/1.csv", "id,town / 1,Forlì")
    story.run()
    story.deliver("s/2.csv", "id,town\n2,Cefalù\n".encode("cp1252"))

    said = story.run().check("bronze.s", "schema")["message"]
    assert "UTF-8" in said and "Earlier files" in said and "cp1252" not in said
    story.append("sources/s.yaml", "encoding: cp1252")
    assert "s/1.csv" in story.run().check("bronze.s", "schema")["message"]
    assert story.rows("silver.s", "town") == [("Forlì",)]


@pytest.mark.parametrize(("town", "is_held"), [("Forlì", True), ("Köln", False)])
def test_an_edit_of_the_encoding_that_changes_served_text_is_held(story, town, is_held):
    story.source("s", "columns: {id: integer, town: text}\nkey: [id]\nencoding: cp1252")
    story.deliver("s/1.csv", f"id,town\n1,{town}\n".encode("cp1252"))
    story.run()
    story.edit("sources/s.yaml", "cp1252", "cp1250")

    assert story.run().blocked_by("bronze.s") == ["schema"] * is_held
    assert story.rows("silver.s", "town") == [(town,)]
    assert story.run("2025-06-03T05:00", "--full-refresh").code == 0
    assert story.rows("silver.s", "town") == [("Forlě" if is_held else town,)]
