import csv
import gzip
import io
import random

import pytest

from dq_assets.ingest import limits
from dq_assets_tests.ingest.reading import fault, read, refusal, rows
from dq_assets_tests.messages import mentions

CLEAN = [("A", 1), ("B", 2)]


@pytest.mark.parametrize(
    "content",
    [
        "sku,qty\nA,1\nB,2\n",
        "qty,sku\n1,A\n2,B\n",
        "sku;qty\nA;1\nB;2\n",
        "sku\tqty\nA\t1\nB\t2\n",
        "sku|qty\nA|1\nB|2\n",
        "sku,qty\nA,1\r\nB,2",
        "sku,qty\r\nA,1\nB,2\r\n",
        "sku,qty\rA,1\rB,2\r",
        "sku,qty\r\r\nA,1\r\r\nB,2\r\r\n",
        '\ufeff"sku","qty"\n"A","1"\n"B","2"\n',
        " SKU , Qty \nA, 1\nB,2 \n",
        'Stock, by "item\n\nAs of Monday,\nsku,qty\nA,1\nB,2\n',
        "sep=;\nsku;qty\nA;1\nB;2\n",
        "sku,qty\n\nA,1\n,\n , \nB,2\n,\n\n",
        "sku,qty\nA,1\n  \nB,2\n",
        "sku,qty,,\nA,1,,\nB,2,,\n",
        "sku,qty\nA,1,\nB,2,\n",
        "sku,qty,\nA,1\nB,2\n",
        'qty, sku\n1, A\n2, "B"\n',
        '"sku","qty\n"\r\nA,1\r\nB,2\r\n',
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(content):
    assert read(content) == (CLEAN, ())


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("sku,qty\nA,1,x\nB,2,y\n", "a.csv, line 2: the row has 3 fields and the header has 2"),
        ("sku,qty\nA,1\nB", "a.csv, line 3: the row has 1 field and the header has 2"),
        ('sku,qty\nA,1\n"B,2\nC,3\n', "line 3: a quote is never closed"),
        ('sku,qty\n"A"x,1\n', "line 2: text follows a closing quote"),
        ("sku,qty,SKU\nA,1,2,3\n", '"sku" and "SKU" name the same column'),
        ("sku,qty,QTY\nA,1,2\n", '"qty" and "QTY" name the same column, qty'),
        ("sku\nA\n", "line 1: the column qty is missing. If a file may lack a column, give it `optional: true`"),
        ("sku,Quantity\nA,1\n", '`from: ["Quantity"]`'),
        ("A,1\nB,2\n", "no header names any of the columns sku, qty"),
        ("", "it is empty"),
        ("sku,qty,\n" + "A,1,\n" * 99 + "B,1,5\n", "line 101: the row has 3 fields and the header has 2"),
        ("sku,qty\nA,1\nsku,qty\nB,2\n", 'line 3, column qty: "qty" is the header again'),
        (b"sku,qty\n" + b"A,1\n" * 99 + b"caf\xe9,1\n", "line 101: it is not utf-8 text. Set the source's `encoding`"),
        (b"sku,qty\r\n" + b"A,1\r\n" * 5000 + b"caf\xe9,1\r\n", "line 5002: it is not utf-8 text"),
        ("sku,qty\nA,1\n".encode("utf-16"), "`encoding`"),
        ("sku,qty\nA,1\n".encode("utf-16-le"), "`encoding`"),
    ],
    ids=lambda item: str(item)[:30],
)
def test_a_faulty_file_is_refused_with_its_line_and_cause(content, expected):
    assert expected in refusal(content)


def test_a_second_header_is_noticed_where_every_column_is_text():
    assert "line 3, column a" in refusal("a,b\n1,2\na,b\n", {"a": "text", "b": "text"})


def test_nothing_is_a_comment():
    assert rows("sku,qty\n#7 bolt,2\nA,1\n") == [("#7 bolt", 2), ("A", 1)]


def test_new_columns_are_named():
    assert read(",sku,colour,qty\n0,A,red,1\n") == ([("A", 1)], ("colour", "(column 1, no header)"))


def test_a_header_and_no_rows_is_an_empty_delivery():
    assert read("sku,qty\n") == read("sku,qty") == ([], ())


def test_a_folders_name_is_not_data():
    assert rows("region\nus\n", {"region": "text"}, path="landing/region=eu/a.csv") == [("us",)]


def test_text_is_kept_as_written():
    texts = ["00420", "420", "12-03-04", "NA", "12345678901234567890", " a ", "x'); drop table t; --"]
    assert rows("sku,qty\n" + "".join(f"{text},1\n" for text in texts)) == [(text, 1) for text in texts]


def test_any_name_can_be_a_column():
    columns = {"order": "text", "Group": "integer", "unit price": "integer", 'a"b': "text", "c0": "text", "{x}": "text"}
    assert rows('c0,order,Group,unit price,"a""b",{x}\nz,a,1,2,b,c\n', columns) == [("a", 1, 2, "b", "z", "c")]


def test_earlier_headers_and_optional_columns():
    columns = {"sku": {"type": "text", "from": "Item No"}, "qty": {"type": "integer", "optional": True}}
    assert rows("ITEM_NO\nA\n", columns) == [("A", None)]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_a_declared_encoding(encoding):
    assert rows("sku,qty\r\n€é,1\r\n".encode(encoding), encoding=encoding) == [("€é", 1)]


@pytest.mark.parametrize("last_end", ["\n", "\r\n"])
def test_the_line_is_the_one_an_editor_shows(last_end):
    found = fault(f'Title\n\nsku,qty\n"two\nlines",1\n\n,\nB,1.5\nC,3\nD,x{last_end}')

    assert mentions(found.message, "a.csv, line 8, column qty", '"1.5"', "integer", "(1 more")
    assert found.rows == 2
    assert [row["place"] for row in found.sample] == ["line 8", "line 10"]


def test_the_line_in_a_file_of_one_column():
    assert "line 5," in refusal("qty\n1\n\n\nx\n", {"qty": "integer"})


def test_a_bad_value_on_every_row_gives_a_short_message():
    found = fault("sku,qty\n" + "A,x\n" * 50_000)
    assert mentions(found.message, "a.csv, line 2, column qty", '"x"', "integer", "(49,999 more")
    assert len(found.sample) == 5
    assert "at least 99,999" in refusal("sku,qty\n" + "A,x\n" * 150_000)


def test_rare_spellings_in_several_columns_hide_no_fault():
    columns = dict.fromkeys("abc", "integer")
    assert rows("a,b,c\n 1,2 ,3e0\n", columns) == [(1, 2, 3)]
    assert mentions(refusal("a,b,c\n 1,2 ,3\n1,2,x\n", columns), "a.csv, line 3, column c", '"x"', "integer")


def test_gzip():
    packed = gzip.compress(b"sku,qty\nA,1\nB,2\n")
    assert rows(packed, path="A.CSV.GZ") == CLEAN
    assert "cut short" in refusal(packed[:-6], path="a.csv.gz")


def test_limits(monkeypatch):
    assert mentions(refusal("sku,qty\nA,1\n" + "x" * 2_000_001 + ",1\n"), "line 3", "limit")
    assert len(rows("sku,qty\n" + "x" * 1_900_000 + ",1\n")) == 1
    assert "the limit is 2,000" in refusal("sku,qty," + ",".join(f"c{n}" for n in range(2000)))
    monkeypatch.setattr(limits, "ALWAYS_EXPANDS_TO", 1_000_000)
    assert mentions(refusal(gzip.compress(b"sku,qty\n" + b"A,1\n" * 500_000), path="a.csv.gz"), "expands", "1 MB")


def test_whatever_a_csv_writer_wrote_comes_back():
    chance = random.Random(1)
    for _ in range(60):
        delimiter, out = chance.choice(",;\t|"), io.StringIO()
        written = [("x" + "".join(chance.choices('a ,;"\n\r|\t#\\é', k=chance.randrange(5))), n) for n in range(4)]
        ends = chance.choice([["\n"], ["\r\n"], ["\r"], ["\n", "\r\n"]])
        for row in [("sku", "qty"), *written]:
            line = io.StringIO()
            csv.writer(line, delimiter=delimiter).writerow(row)
            out.write(line.getvalue()[:-2] + chance.choice(ends))
        assert rows(out.getvalue()) == written, repr(out.getvalue())
