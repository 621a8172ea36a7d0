"""Files that are laid out for people: titles, totals, units, footers and columns that no header finds."""

import pytest

from dq_assets_tests.ingest.reading import not_data, read, refusal, rows
from dq_assets_tests.ingest.test_workbook import workbook
from dq_assets_tests.messages import mentions

ADS = {"status": "text", "campaign": "text", "cost": "decimal(9,2)"}
CAMPAIGNS = "status,campaign,cost\nOn,Spring,30.00\nOn,Autumn,20.00\n"


def cost(content, **settings):
    return rows(content, ADS, select="count(*), sum(cost)", **settings)[0]


@pytest.mark.parametrize(
    "content",
    [
        CAMPAIGNS + "Total: Campaigns,,50.00\nTotal: Account,,50.00\n",
        CAMPAIGNS + ",,50.00\n",
        CAMPAIGNS + "Gesamt,--,50.00\n,,\n",
        CAMPAIGNS.replace("cost\n", "cost\n,,50.00\n"),
        "status,campaign,cost\nOn,Spring,30.00\nOn Total,,30.00\nOff,Autumn,20.00\nOff Total,,20.00\nGrand Total,,50\n",
    ],
)
def test_totals_are_left_out(content):
    assert cost(content) == (2, 50)
    assert cost(workbook(Data=[line.split(",") for line in content.splitlines()]), path="a.xlsx") == (2, 50)


@pytest.mark.parametrize("row", ["On,Total Energies,7.00", "On,Winter,50.00", ",,7.00", "On,Summer,1\nOn,Consumer,1"])
def test_a_row_that_only_resembles_one_is_data(row):
    assert cost(f"{CAMPAIGNS}{row}\n")[0] > 2


def test_a_row_that_may_be_a_total_is_held_until_the_source_says():
    content = CAMPAIGNS + "On,Total,49.00\n"

    assert mentions(refusal(content, ADS), "line 4", "total")
    assert (cost(content, totals="drop"), cost(content, totals="keep")) == ((2, 50), (3, 99))


def test_a_bad_value_after_a_total_is_found_on_its_own_line():
    assert "line 5, column cost" in refusal(CAMPAIGNS + "Subtotal,,50.00\nOn,Winter,x\n", ADS)


@pytest.mark.parametrize(
    ("content", "line"),
    [("id,units\n1,5\n2,6\nid,units,coupon\n3,7,X\n", "line 4"), ("1,5\n2,6\nid,units\n3,7\n", "line 1")],
)
def test_data_is_never_dropped_as_a_title(content, line):
    columns = {"id": "text", "units": "integer", "coupon": {"type": "text", "optional": True}}

    assert line in refusal(content, columns)


def test_a_row_of_units_is_no_data():
    content = "sku,qty\n,pcs\nA,1\n"

    assert "header_rows: 2" in refusal(content)
    assert rows(content, header_rows=2) == [("A", 1)]
    assert "looks like data" in refusal("sku,qty\nA,1\n", header_rows=2)


@pytest.mark.parametrize("footer", ['\n"Confidential"\n', "\nConfidential,,\n", "Confidential: do not share\nPage 1\n"])
def test_a_footer_is_named_and_then_left_out(footer):
    said = refusal(CAMPAIGNS + footer, ADS)

    assert "footer" in said and "cut short" not in said
    assert cost(CAMPAIGNS + footer, footer="Confidential") == cost(CAMPAIGNS, footer="Confidential") == (2, 50)


def test_a_remark_in_two_cells_under_an_empty_line_is_a_footer():
    content = f"{CAMPAIGNS}\nPrepared by,finance,\n"

    assert 'footer: "Prepared by"' in refusal(content, ADS)
    assert (cost(content, footer="Prepared by"), cost(f"{CAMPAIGNS}On,Winter,\n")) == ((2, 50), (3, 50))


def test_a_footer_by_count_never_takes_a_row_of_data():
    assert cost(CAMPAIGNS + "2 rows\n", footer=1) == (2, 50)
    assert "looks like data" in refusal(CAMPAIGNS, ADS, footer=1)


def test_a_heading_between_rows_is_skipped_by_name():
    content = "sku,qty\nA,1\nPosted in June 2025\nB,2\n"

    assert 'skip_rows: ["Posted in June *"]' in refusal(content)
    assert rows(content, skip_rows=["Posted in *"]) == [("A", 1), ("B", 2)]


@pytest.mark.parametrize("column", ["name", "customer"])
@pytest.mark.parametrize("rest", ["", "Cy Young,5\n"])
def test_a_name_on_a_line_by_itself_is_not_quoted(column, rest):
    assert "Smith" not in refusal(f"{column},qty\nBob Jones,4\nAnn Smith\n{rest}", {column: "text", "qty": "integer"})


def test_columns_by_position():
    twice = {"a": {"type": "text", "position": 1, "from": "Code"}, "b": {"type": "text", "position": 3}}

    assert rows("A;1\nB;2\n", header_rows=0) == [("A", 1), ("B", 2)]
    assert read("Code,Code,\nx,y,z\n", twice) == ([("x", "z")], ("Code",))
    assert "position: 1" in refusal("New,Code,Code,\nw,x,y,z\n", twice)


def test_a_declared_delimiter_and_fixed_widths():
    fixed = "sku   qty\n----- ---\nA 1     5\nB      12\n"

    assert 'delimiter: "~"' in refusal("sku~qty\nA~1\nB~2\n")
    assert rows("sku~qty\nA,B~1\n", delimiter="~") == [("A,B", 1)]
    assert "widths: [6," in refusal(fixed)
    assert rows(fixed, widths=[6, 3]) == [("A 1", 5), ("B", 12)]
    assert "line 3" in refusal("sku   qty\nA       5\nTOOLONG12\nB       1\n", widths=[6, 3])


def test_a_tab_after_a_quoted_value():
    assert rows('sku,qty\n"007"\t,"1"\t\n') == [("007", 1)]


@pytest.mark.parametrize(
    ("content", "settings", "expected"),
    [
        (CAMPAIGNS + ",,\n\n", {}, 0),
        ("Ad report\n\nJune\n" + CAMPAIGNS, {}, 2),
        ("On,Old,1.00\n" + CAMPAIGNS, {"header_line": 2}, 1),
        ("Ad report\n" + CAMPAIGNS + "Total,,50.00\n", {}, 2),
        (CAMPAIGNS + 'Confidential\n\nA "stray quote\n"Page 1\n', {"footer": "Confidential"}, 3),
        (CAMPAIGNS + "2 rows\nEnd\n", {"footer": 2}, 2),
        (CAMPAIGNS, {"skip_rows": ["Autumn"]}, 1),
    ],
)
def test_each_row_that_is_left_out_is_counted(content, settings, expected):
    sheet = workbook(Data=[line.split(",") for line in content.splitlines()])

    assert not_data(content, ADS, **settings) == not_data(sheet, ADS, "a.xlsx", **settings) == expected


OPERATIONS = {"id": "integer", "procedure": "text", "note": "text", "cost": "integer"}


@pytest.mark.parametrize(
    "middle",
    [
        "2,Subtotal gastrectomy,ok,7310\n3,Hernia repair,Total: 3 visits,1200",
        "2,Biopsy,ok,5\n3,Total hip replacement,ok,1200",
        "2,Subtotal gastrectomy,,7310\n3,Grand total laryngectomy,ok,1200",
        "2,Total,ok,7310\n3,Biopsy,ok,1200",
    ],
)
def test_a_label_alone_takes_no_row_away(middle):
    content = f"id,procedure,note,cost\n1,Appendectomy,ok,900\n{middle}\n4,Biopsy,ok,333\n"

    assert rows(content, OPERATIONS, select="id") == [(1,), (2,), (3,), (4,)]


def test_a_running_number_is_no_sum():
    assert len(rows("id,procedure,note,cost\n1,a,ok,900\n2,b,ok,5\n3,,,70\n", OPERATIONS)) == 3


@pytest.mark.parametrize(
    "closing", ["Total: Account,,71.00", "Grand total,,49.00", "Subtotal,x,7.00\nOn,Winter,1.00", "East Total,,7.00"]
)
def test_a_total_that_does_not_add_up_is_asked_about(closing):
    assert mentions(refusal(f"{CAMPAIGNS}{closing}\n", ADS), "line 4", "totals: drop", "totals: keep")


@pytest.mark.parametrize(
    "closing", ["** Total **,,50.00", "T O T A L,,50.00", "All,,50.00", "Summa,-,50.00", "TRAILER,2,50.00", ",,50.01"]
)
def test_a_closing_row_that_adds_up_is_asked_about_whatever_it_is_called(closing):
    content = f"{CAMPAIGNS}{closing}\n"
    sheet = workbook(Data=[line.split(",") for line in content.splitlines()])

    assert mentions(refusal(content, ADS), "line 4", "totals: drop")
    assert cost(content, totals="drop") == cost(sheet, path="a.xlsx", totals="drop") == (2, 50)


def test_a_last_row_with_a_gap_is_data_and_counts_towards_a_total():
    assert cost(f"{CAMPAIGNS}Off,,7.00\n") == cost(f"{CAMPAIGNS}Off,,7.00\nTotal,,57.00\n") == (3, 57)


def test_an_average_under_the_total_is_neither_served_nor_dropped_unasked():
    content = f"{CAMPAIGNS}Total,,50.00\nAverage,,25.00\n"

    assert mentions(refusal(content, ADS, totals="drop"), "line 5", "skip_rows")
    assert (cost(content, skip_rows=["Average"]), cost(content, footer=0, totals="drop")) == ((2, 50), (3, 75))


@pytest.mark.parametrize(
    "more", ["On,Total,50.00\nOn,Winter,1.00", "Total,Winter,50.00\nOn,Fall,1.00", "On,Lump sum,50"]
)
def test_a_record_that_is_a_sum_by_chance_is_not_dropped(more):
    assert "totals: keep" in refusal(f"{CAMPAIGNS}{more}\n", ADS)


def test_an_unlabelled_row_of_which_one_amount_adds_up_is_asked_about():
    columns = {"shop": "text", "sold": "integer", "price": "float"}

    assert "totals: drop" in refusal("shop,sold,price\na,30,2.5\nb,20,3.5\n,50,2.9\n", columns)
    assert len(rows("shop,sold,price\na,30,2.5\nb,20,3.5\n,50,6\n", columns)) == 2


def test_the_text_of_a_footer_takes_no_full_row():
    parts = "sku,qty\nbolt,5\nwing nut,4\nnail,3\n"

    assert mentions(refusal(parts, footer="wing nut"), "line 3", "footer")


@pytest.mark.parametrize(
    "lines",
    [
        ["A,5", "B,6", "All,11"],
        ["Everyone,1234", "A,1000", "B,234"],
        ["A,5", "B,6", "C,7", "D,2", "Yhteensä,20"],
        [*(f"S{n},{n}" for n in range(3000)), "Celkem,4498500"],
    ],
)
def test_a_sum_of_all_other_rows_is_asked_about_whatever_its_label(lines):
    content = "\n".join(["sku,qty", *lines, ""])

    assert "total" in refusal(content)
    assert [len(rows(content, totals=choice)) for choice in ("drop", "keep")] == [len(lines) - 1, len(lines)]


@pytest.mark.parametrize("quantities", [(1, 2, 3), (100, 200, 300), (5, 6, 11), (0, 1, 1, 0, 2), (12, 15, 900)])
def test_a_small_sum_by_chance_is_data(quantities):
    assert len(rows("sku,qty\n" + "".join(f"S{n},{qty}\n" for n, qty in enumerate(quantities)))) == len(quantities)


@pytest.mark.parametrize("mark", ["EOF,,", "Ende,,", "*END*,,"])
def test_a_word_that_closes_a_table_is_asked_about(mark):
    assert "footer" in refusal(f"{CAMPAIGNS}{mark}\n", ADS)
    assert (cost(f"{CAMPAIGNS}{mark}\n", footer=1), cost(f"{CAMPAIGNS}{mark}\n", footer=0)) == ((2, 50), (3, 50))


def test_a_row_that_sums_one_column_and_not_another_is_data():
    content = "sku,qty,returned\nA,-22,2\nB,23,2\nC,24,1\nD,25,0\n"

    assert len(rows(content, {"sku": "text", "qty": "integer", "returned": "integer"})) == 4
