import gzip
from decimal import Decimal

import pytest

from dq_assets_tests.ingest.reading import read, refusal, rows


def test_keys_are_bound_by_name_on_every_line():
    content = '\ufeff{"sku": "A\\r\\n"}\r\n\n{"qty": "2", "sku": "B", "new": 1}\n{"sku": null, "qty": 3.0}'
    expected = ([("A\r\n", None), ("B", 2), (None, 3)], ("new",))
    assert read(content, path="a.jsonl") == read(gzip.compress(content.encode()), path="a.ndjson.gz") == expected


def test_numbers_keep_every_digit():
    content = '{"a": 12345678901234567890.123456, "b": 1.10, "c": {"x": [1.10, true, "é"]}}'
    assert rows(content, {"a": "decimal(38,6)", "b": "text", "c": "text"}, path="a.jsonl", decimal=",") == [
        (Decimal("12345678901234567890.123456"), "1.10", '{"x":[1.10,true,"é"]}')
    ]


def test_no_lines_is_an_empty_delivery():
    assert read("", path="a.jsonl") == ([], ())


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"sku": "B", "qty": 2.5}', ', column qty: "2.5" is not an integer'),
        ('{"sku": "B", "qty": true}', ', column qty: "true" is not an integer'),
        ('{"sku": "B", "qty', ": it is not valid JSON"),
        ("[1]", ": it is not a JSON object"),
        ("[\n", ": it is not a JSON object. A file that is one array"),
        ('{"qty": 1, "qty": 2}', ': the key "qty" is there twice'),
        ('{"sku": "\\ud83d"}', ": it has half of a"),
        ('{"sku": ' + "[" * 64 + "]" * 64 + "}", ": it is nested deeper than the limit of 64"),
        ("[" * 200_000, ": it is nested deeper than the limit of 64"),
    ],
    ids=lambda item: item[:30],
)
def test_a_faulty_line_is_named(line, cause):
    assert refusal('{"sku": "A", "qty": 1}\n\n' + line, path="a.jsonl").startswith(f"a.jsonl, line 3{cause}")
