"""From a folder of files to tables, and what the next files do to them."""

import json
import os
from datetime import date
from decimal import Decimal

from jsonschema import Draft202012Validator
from ruamel.yaml import YAML

from dq_assets_tests.messages import mentions
from dq_assets_tests.story import dq

HEADER = "Order No;Ordered;Qty;Unit Price;Updated"


def deliver(folder, day, *rows):
    file = folder / f"Orders 2025-06-{day:02}.csv"
    folder.mkdir(exist_ok=True)
    file.write_text("\r\n".join(["Daily export", HEADER, *rows]), encoding="utf-8-sig")
    os.utime(file, (1.7e9 + day, 1.7e9 + day))
    return file


def test_a_drafted_project_runs_and_guards_the_next_file(story, tmp_path):
    inbox = tmp_path / "inbox"
    first = deliver(inbox, 13, "007;13.06.2025;2;1,505;2025-06-13", "008;13.06.2025;1;3,00;2025-06-13")
    second = deliver(inbox, 14, "008;13.06.2025;2;3,00;2025-06-14", "009;14.06.2025;1;5,00;2025-06-14")
    story.folder = tmp_path / "drafted"

    drafted = dq("init", story.folder, "--from", first, second, "--timezone", "Europe/Berlin")

    assert mentions(drafted.out, "Later files", "update")
    assert story.run("2025-06-15T04:00").troubles == []
    served = story.rows("gold.orders_daily", "day, row_count, revenue")
    assert served == [(date(2025, 6, 13), 2, Decimal("9.010")), (date(2025, 6, 14), 1, Decimal("5"))]

    deliver(inbox, 15, "010;06.15.2025;1;5,00;2025-06-15")
    night = story.run("2025-06-16T04:00")

    assert mentions(night.check("bronze.orders", "schema")["message"], "line 3, column Ordered", '"06.15.2025"', "date")
    assert story.rows("gold.orders_daily", "day, row_count, revenue") == served


def test_any_header_survives_drafting_and_each_file_fits_its_schema(story, tmp_path):
    data = tmp_path / "odd.csv"
    data.write_text('order,Group,unit price,"a""b",null,2024,%,"x: #y",Größe\n' + "1,g,2.50,x'); --,a,1,1,b,c\n")
    os.utime(data, (1.7e9, 1.7e9))
    story.folder = tmp_path / "drafted"

    assert dq("init", story.folder, "--from", data, "--json").json["sources"][0]["rows"] == 1

    assert story.run().troubles == []
    assert story.rows("silver.odd", "a_b, unit_price") == [("x'); --", Decimal("2.50"))]
    files = list(story.folder.rglob("*.yaml"))
    assert len(files) == 3
    for file in files:
        schema = file.parent / file.read_text().splitlines()[0].partition("$schema=")[2]
        Draft202012Validator(json.loads(schema.read_text())).validate(YAML(typ="safe").load(file))


def test_a_file_that_cannot_be_read_is_named_and_the_rest_are_drafted(tmp_path):
    deliver(tmp_path / "inbox", 13, "007;13.06.2025;2;1,50;2025-06-13")
    deliver(tmp_path / "inbox", 14, "008;13.06")

    drafted = dq("init", tmp_path / "drafted", "--from", tmp_path / "inbox")

    assert drafted.code == 0
    assert mentions(drafted.out, "Orders 2025-06-14.csv, line 3", "2 fields")


def test_a_wrong_command_exits_2_and_writes_nothing(tmp_path):
    data = deliver(tmp_path / "inbox", 13)
    for wrong in (["--from", tmp_path / "nowhere"], ["--from", data, "--timezone", "Mars"]):
        assert dq("init", tmp_path / "drafted", *wrong).code == 2
    assert not (tmp_path / "drafted").exists()


def test_schemas_are_printed_or_written(story):
    assert story.dq("schema", "--write").code == 0
    assert json.loads((story.folder / ".schemas/source.json").read_text()) == dq("schema", "source").json
