"""A closing row of totals that breaks no type and no key."""

import pytest

from dq_assets_tests.ingest.reading import totals_row
from dq_assets_tests.ingest.test_workbook import workbook

COLUMNS = {"shop": "text", "price": "float", "net": "decimal(9,2)"}
ABOVE = "shop,price,net\na,0.1,10.50\nb,0.2,-2\n"


@pytest.mark.parametrize(
    ("ending", "found"),
    [
        ("Total,,8.50\n", ("shop", "Total", "net")),
        ('"Grand total:",0.15,8.5\r\n,,\r\n', ("shop", "Grand total:", "net")),
        ("SUM,0.3,", ("shop", "SUM", "price")),
        ("Total,0.5,8.51\n", None),
        ("c,0.3,8.50\n", None),
        ("Total Energies,0.3,8.50\n", None),
    ],
)
def test_it_takes_both_the_label_and_a_sum(ending, found):
    assert totals_row(ABOVE + ending, COLUMNS) == found


@pytest.mark.parametrize("rows", ["Shell,1,5\nTotal,1,5\n", "Shell,0,0\nEsso,0,0\nTotal,0,0\n"])
def test_one_other_row_or_zeros_are_no_sum(rows):
    assert totals_row(f"shop,price,net\n{rows}", COLUMNS) is None


def test_in_a_workbook():
    content = workbook(Data=[list(COLUMNS), ["a", 1, 2], ["b", 1, 3], [], ["Total", None, 5]])

    assert totals_row(content, COLUMNS, path="a.xlsx") == ("shop", "Total", "net")


def test_it_warns_until_the_source_says_what_to_do_with_it(story):
    story.source("shops", "columns: {shop: text, net: integer}\nkey: [shop]")
    story.deliver("shops/1.csv", "shop,net / a,1 / b,2 / Total,3")
    [(table, message)] = story.run().troubles
    assert table == "bronze.shops"
    assert message.startswith("landing/shops/1.csv: shop=Total is a row of totals")

    story.append("sources/shops.yaml", "deleted_when: shop = 'Total'")
    story.deliver("shops/2.csv", "shop,net / a,2 / b,2 / Total,4")

    assert story.run().troubles == []
    assert story.rows("silver.shops", "sum(net)") == [(4,)]
