"""What is left of a delivery in each format reads as the delivery did, less the erased row."""

import gzip
import io
import json
import zipfile

import openpyxl
import pytest

from dq_assets.core.sql import literal, sql
from dq_assets.ingest.erasing.matching import ErasedRows
from dq_assets.ingest.erasing.rewriting import rewrite
from dq_assets.project.contract import Contract
from dq_assets_tests.history.people import GONE, NAME, holds
from dq_assets_tests.ingest import reading

COLUMNS = {"email": "text", "name": "text", "net": "decimal(30,2)"}
HEADER = ["email", "name", "net", "note"]
ROWS = [["a@example.org", "Zoë", "1.10", "kept"], [GONE, NAME, "2.20", "secret"], ["b@example.org", "B", "3.30", GONE]]
CSV = "".join(",".join(row) + "\n" for row in [HEADER, *ROWS])
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]


def zipped(**members):
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as packed:
        for name, text in members.items():
            packed.writestr(name.replace("_", "."), text)
    return out.getvalue()


def workbook():
    book = openpyxl.Workbook()
    for row in [["Customers"], [], HEADER, *([a, b, float(c), d] for a, b, c, d in ROWS)]:
        book.active.append(row)
    book.create_sheet("Notes").append([f"Ring {GONE}"])
    book.save(out := io.BytesIO())
    return out.getvalue()


def typed_parquet():
    values = ", ".join(str(tuple(row)) for row in ROWS)
    return reading.parquet(
        f"select * replace (net::decimal(30, 2) as net) from (values {values}) t({', '.join(HEADER)})"
    )


FILES = {
    "a.csv": (CSV, {}),
    "report.csv": (f"Export for {GONE}\n\n{CSV}Grand total,,6.60,\n", {}),
    "german.csv": (
        CSV.replace(",", ";").replace(".10", ",10").replace(".20", ",20").replace(".30", ",30"),
        {"decimal": ","},
    ),
    "unicode.txt": (CSV.replace(",", "\t").encode("utf-16"), {"encoding": "utf-16"}),
    "a.csv.gz": (gzip.compress(CSV.encode()), {}),
    "a.zip": (zipped(one_csv=CSV, two_csv="net,name,email\n4,C,c@example.org\n", readme_txt=GONE), {}),
    "a.prn": ("".join("".join(f"{cell:24}" for cell in row) + "\n" for row in [HEADER, *ROWS]), {"widths": [24] * 4}),
    "a.jsonl": ("".join(json.dumps(record) + "\n" for record in RECORDS), {}),
    "a.json": (json.dumps({"asked_by": GONE, "data": RECORDS}), {"records": "data"}),
    "a.xlsx": (workbook(), {}),
    "a.parquet": (typed_parquet(), {}),
}


def erased(value, text=""):
    rows = ErasedRows("secret", {"email": "VARCHAR"})
    [(hashed,)] = reading.DB.execute(sql("select {h}", h=rows.hash_of(["email"], lambda _: literal(value)))).fetchall()
    return ErasedRows("secret", rows.columns, {("email",): [hashed]}, text)


def rewritten(content, path, settings, rows, folder):
    file, target = folder / "file", folder / "target"
    file.write_bytes(content.encode() if isinstance(content, str) else content)
    contract = Contract.model_validate({"columns": COLUMNS, **settings})
    return target.read_bytes() if rewrite(reading.DB, file, path, contract, rows, target) else None


@pytest.mark.parametrize("path", FILES)
def test_the_other_rows_are_as_they_were_with_every_column(path, tmp_path):
    content, settings = FILES[path]
    before = reading.rows(content, COLUMNS, path, **settings)
    assert holds(content.encode() if isinstance(content, str) else content, [GONE])
    assert rewritten(content, path, settings, erased("nobody@example.org", "nobody@example.org"), tmp_path) is None

    left = rewritten(content, path, settings, erased(GONE, GONE), tmp_path)

    assert not holds(left, [GONE, NAME, "secret"])
    assert sorted(reading.rows(left, COLUMNS, path, **settings)) == sorted(row for row in before if row[0] != GONE)
    wider = COLUMNS | {"note": {"type": "text", "optional": True}}
    assert {row[3] for row in reading.rows(left, wider, path, **settings)} == {"kept", None}

    again = rewritten(left, path, settings, erased("a@example.org"), tmp_path)
    assert len(reading.rows(again, COLUMNS, path, **settings)) == len(before) - 2
    assert [reading.erased(file, COLUMNS, path, **settings) for file in (content, left, again)] == [0, 1, 2]
    assert reading.not_data(again, COLUMNS, path, **settings) == {"report.csv": 2, "a.xlsx": 1}.get(path, 0)


def test_a_file_that_only_mentions_the_value_loses_no_row(tmp_path):
    content = f"Export for {GONE}\n\nemail,name,net\na@example.org,A,1\n"
    left = rewritten(content, "a.csv", {}, erased(GONE, GONE), tmp_path)
    assert not holds(left, [GONE])
    assert reading.rows(left, COLUMNS) == reading.rows(content, COLUMNS)


def test_a_faulty_file_stays_faulty(tmp_path):
    left = rewritten(CSV.replace("3.30", "many"), "a.csv", {}, erased(GONE), tmp_path)
    assert not holds(left, [NAME])
    assert "column net" in reading.refusal(left, COLUMNS)
