"""`dq init` and then `dq run`, on exports as they come."""

import os
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from dq_assets_tests.ingest.test_exports import zipped
from dq_assets_tests.story import ZONE, Story, dq


@pytest.fixture
def drafted(tmp_path):
    def drafted(files):
        for name, content in files.items():
            (file := tmp_path / "inbox" / name).parent.mkdir(exist_ok=True)
            file.write_bytes(content if isinstance(content, bytes) else content.replace(" / ", "\n").encode() + b"\n")
            os.utime(file, (1e9, 1e9))
        story = Story.__new__(Story)
        story.folder = tmp_path / "project"
        story.said = dq("init", story.folder, "--from", tmp_path / "inbox", "--timezone", ZONE)
        return story

    return drafted


JUNE_2 = date(2025, 6, 2)
READ = {
    "a title of labels": (
        "Bank: 100,Branch: 7,From: June,To: July / Date,Label,Debit,Credit / 2025-06-02,x,1,2",
        [(JUNE_2, "x", 1, 2)],
    ),
    "units": ("sku,shop,qty,price / ,,pcs,EUR / A,x,1,2.50 / B,x,2,3.00", [("A", "x", 1, 2.5), ("B", "x", 2, 3)]),
    "groups above the header": ("Item,,Sold / sku,shop,qty / A,x,1 / B,x,2", [("A", "x", 1), ("B", "x", 2)]),
    "no header": ("2025-06-02,x,1.50 / 2025-06-02,y,2.50", [(JUNE_2, "x", 1.5), (JUNE_2, "y", 2.5)]),
    "empty and repeated headers": (",Code,Code / 1,a,b", [(1, "a", "b")]),
    "totals and a footer": ('name,cost / a,30.00 / b,20.00 / Total,50.00 /  / "Confidential"', [("a", 30), ("b", 20)]),
    "a zone in the header": ("Created (UTC) / 2025-06-02 23:00:00", [(datetime(2025, 6, 2, 23, tzinfo=UTC),)]),
    "codes": ("part,account / 12E3,4000.10 / 7E1,4000.1", [("12E3", "4000.10"), ("7E1", "4000.1")]),
    "NA": ("country,people / NA,NA / ZA,5", [("NA", None), ("ZA", 5)]),
    "money": ('what,sum / a,"$1,420.10" / b,($5.00)', [("a", Decimal("1420.10")), ("b", -5)]),
    "serial dates": ("date,n / 45810,1", [(JUNE_2, 1)]),
    "fixed widths": (
        "sku   full name    qty / A     big bolt       5 / B     nut           12",
        [("A", "big bolt", 5), ("B", "nut", 12)],
    ),
    "dots that may be either": (
        "site;visitors / a;23.824 / b;1.204 / c;980",
        [("a", "23.824"), ("b", "1.204"), ("c", "980")],
    ),
}


@pytest.mark.parametrize("kind", READ)
def test_it_is_read_as_a_person_would(drafted, kind):
    content, expected = READ[kind]
    story = drafted({"feed.csv": content})

    assert story.run().troubles == [], story.said
    assert story.rows("silver.feed", "* exclude (_day)") == expected
    assert kind != "dots that may be either" or "To decide, visitors" in story.said.out


def test_rows_that_are_too_long_are_named_and_never_taken_for_the_header(drafted):
    said = drafted({"feed.csv": "sku,name / A1,bolt / A2,nut / A3,washer,steel / A4,pin,iron / A5,nail,zinc"}).said

    assert said.code == 2 and "line 4" in said.err


def test_one_row_shows_no_key(drafted):
    story = drafted({"statement_2025-06-02.csv": "account,date,balance / 4711,2025-06-02,10.00"})

    assert "\nkey:" not in (story.folder / "sources/statement.yaml").read_text()


def test_every_file_is_read_or_named(drafted):
    bundle = zipped(stock_csv="sku,qty\nA,1\n", shops_csv="shop,town,since\nx,y,1999\n", scan_pdf="%PDF")
    page = '{"data": [{"id": "a"}, {"id": "b"}], "has_more": false}'
    story = drafted({"bundle.zip": bundle, "page.json": page, "people.csv": "n,email / 1,a@example.org", "a.docx": "x"})

    assert story.run().troubles == []
    assert [story.rows(f"silver.{name}", "count(*)") for name in ("stock", "shops", "page")] == [[(1,)], [(1,)], [(2,)]]
    assert all(word in story.said.out for word in ("a.docx", "scan.pdf", "never be quoted: email"))


def test_a_source_is_added_to_a_project_that_exists(drafted):
    story = drafted({"stock.csv": "sku,qty / A,1"})
    story.edit("dq.yaml", "data-team", "ops")
    for file in ("sources/stock.yaml", "models/gold/stock_summary.yaml"):
        story.edit(file, "data-team", "ops")

    again = drafted({"shops.csv": "shop,town / x,y"})

    assert "source stock" in again.said.out
    assert {"silver.stock", "silver.shops"} <= set(again.run().published)
