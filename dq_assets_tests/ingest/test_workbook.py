import io
from datetime import UTC, date, datetime
from decimal import Decimal

from openpyxl import Workbook

from dq_assets.ingest import limits
from dq_assets_tests.ingest.reading import read, refusal, rows
from dq_assets_tests.messages import mentions

STOCK = [["sku", "qty"], ["A", 1]]


def workbook(**sheets):
    book, out = Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, lines in sheets.items():
        sheet = book.create_sheet(title)
        for line in lines:
            sheet.append(line)
    book.save(out)
    return out.getvalue()


def test_true_numbers_and_dates_need_no_settings_and_text_follows_them():
    columns = {"sku": "text", "net": "decimal(9,2)", "day": "date", "at": "timestamp", "ok": "boolean"}
    content = workbook(
        Data=[
            list(columns),
            [420, 0.1 + 0.2, date(2025, 6, 2), datetime(2025, 6, 2, 23, 30), True],
            ["00420", "1.234,5", "03.06.2025", None, "no"],
        ]
    )
    assert rows(content, columns, path="a.xlsx", decimal=",", thousands=".", formats="%d.%m.%Y") == [
        ("420", Decimal("0.30"), date(2025, 6, 2), datetime(2025, 6, 3, 3, 30, tzinfo=UTC), True),
        ("00420", Decimal("1234.50"), date(2025, 6, 3), None, False),
    ]


def test_a_title_a_margin_empty_rows_and_other_sheets():
    table = [[], [None, "Stock"], [], [None, "SKU ", "Qty"], [None, "A", 1], [], [None, "B", 2]]
    assert read(workbook(Notes=[["Read me"]], Data=table, Empty=[]), path="a.xlsx") == ([("A", 1), ("B", 2)], ())
    message = refusal(workbook(Data=[*table, [None, "C", 1.5]]), path="a.xlsx")
    assert mentions(message, 'a.xlsx, sheet "Data", row 8, column qty', '"1.5"', "integer")


def test_two_sheets_that_fit_need_the_setting():
    content = workbook(May=STOCK, June=[["sku", "qty"], ["B", 2]])
    assert '`sheet: "May"`' in refusal(content, path="a.xlsx")
    assert rows(content, path="a.xlsx", sheet="June") == [("B", 2)]
    assert "no `sheet`" in refusal(content, path="a.xlsx", sheet="July")


def test_an_error_or_a_formula_without_a_result_is_not_null():
    broken = workbook(Data=[*STOCK, ["B", "#DIV/0!"]])
    assert mentions(refusal(broken, path="a.xlsx"), "row 3, column qty", '"#DIV/0!"', "integer")
    assert rows(broken, path="a.xlsx", null_values="#DIV/0!") == [("A", 1), ("B", None)]
    assert mentions(refusal(workbook(Data=[*STOCK, ["B", "=1+1"]]), path="a.xlsx"), "row 3, column qty", "formula")


def test_what_is_not_a_workbook():
    assert "not a workbook" in refusal("sku,qty\nA,1\n", path="a.xlsx")


def test_limits(monkeypatch):
    book, out = Workbook(), io.BytesIO()
    book.active["A1"] = book.active["XFD1000000"] = "x"
    book.save(out)
    assert "stray cell" in refusal(out.getvalue(), path="a.xlsx")
    monkeypatch.setattr(limits, "WORKBOOK_BYTES", 1000)
    assert "expands" in refusal(workbook(Data=STOCK), path="a.xlsx")
