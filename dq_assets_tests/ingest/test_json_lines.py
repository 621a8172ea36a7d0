import gzip
import random
from decimal import Decimal

import pytest

from dq_assets.ingest.cells import BadDelivery
from dq_assets.ingest.formats import json_lines, json_records
from dq_assets_tests.ingest.reading import read, refusal, rows

NUMBERS = ["0", "-0", "7", "-12", "1.10", "-0.0", "1E5", "2.50e-1", "1e999", "9" * 18, "9" * 19, "-" + "8" * 37 + ".5"]
STRINGS = [
    "",
    "x",
    " 1.5",
    "a,2.50,b",
    '\\":1.10,',
    "\\\\",
    "é\\u00e9\\/",
    "\\ud83d\\ude00",
    "\\r\\n\\u0001",
    "[{",
    "\u2028",
]
RARE = [
    "NaN",
    "nan",
    "-Infinity",
    "01",
    "1.",
    "+1",
    '"\\u001f"',
    '"\x7f1.5"',
    '"\\u007f"',
    '"\\ud83d"',
    "{1.5:1}",
    "[1,]",
]
KEYS = ["a", "b", "c", "new", "it's", 'x\\"y', "filename", "json", "c0", "a.b"]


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
        ('{"sku": "B", "qty": 1,}', ": it is not valid JSON"),
        ('{"sku": nan}', ": it is not valid JSON"),
        ('{"sku": "B", 1.5: 1}', ": it is not valid JSON"),
        ('{"sku": "B",\n"qty": 1}', ": it is not valid JSON"),
        ("null", ": it is not a JSON object"),
        ('{"other": 1, "other": 2}', ': the key "other" is there twice'),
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


@pytest.fixture
def quick_readings(monkeypatch):
    """For each file, whether DuckDB parsed it."""
    taken = []

    def noting(db, delivered):
        cells = json_lines.quick_cells(db, delivered)
        taken.append(cells is not None)
        return cells

    monkeypatch.setattr(json_records, "quick_cells", noting)
    return taken


def test_duckdb_parses_a_sound_file_and_keeps_each_number_as_it_was_written(quick_readings):
    content = "".join(f'{{"n": {n}, "a": {number}, "b": [{{"x": {number}}}]}}\n' for n, number in enumerate(NUMBERS))

    found = rows(content, {"n": "integer", "a": "text", "b": "text"}, path="a.jsonl")

    assert found == [(n, number, f'[{{"x":{number}}}]') for n, number in enumerate(NUMBERS)]
    assert quick_readings == [True]


def test_a_key_and_a_fault_far_into_a_file_are_found(quick_readings):
    sound = '{"sku": "%s", "qty": 1.0}\n\n' % ("A" * 400) * 100_000

    assert read(sound + '{"late": 1}', path="a.jsonl", select="count(*), sum(qty)") == ([(100_001, 100_000)], ("late",))
    assert refusal(sound + '{"qty": 1.5}\n' + sound, path="a.jsonl").startswith("a.jsonl, line 200001, column qty")
    assert quick_readings == [True, True]


def any_value(dice, depth=0):
    kind, gap = dice.random(), dice.choice(["", "", " ", "\t"])
    if kind < 0.01:
        return dice.choice(RARE)
    if kind < 0.1 and depth < 3:
        return f"[{f'{gap},{gap}'.join(any_value(dice, depth + 1) for _ in range(dice.randrange(3)))}{gap}]"
    if kind < 0.2 and depth < 3:
        return any_object(dice, depth + 1)
    return dice.choice([*NUMBERS, *(f'"{text}"' for text in STRINGS), "true", "false", "null"])


def any_object(dice, depth=0):
    keys, gap = dice.sample(KEYS, dice.randrange(5)), dice.choice(["", "", " "])
    keys += [dice.choice(["a", "A", "", "\\u0061"])] * (dice.random() < 0.03)
    return "{" + f",{gap}".join(f'"{key}"{gap}:{gap}{any_value(dice, depth)}' for key in keys) + gap + "}"


def any_file(dice):
    text = "".join(any_object(dice) + dice.choice(["\n", "\n", "\r\n", "\r", " \n \n"]) for _ in range(4))
    if dice.random() < 0.3:
        at = dice.randrange(len(text))
        text = text[:at] + dice.choice(["", *'",:{}[]\\.e-0\n\x0c']) + text[at + dice.randrange(2) :]
    return text


def outcome(content, kind, decimal):
    columns = {key: {"type": kind if key == "c" else "text", "optional": True} for key in "abc"}
    try:
        return read(content, columns, path="a.jsonl", decimal=decimal)
    except BadDelivery as bad:
        return bad.fault


@pytest.mark.parametrize("seed", range(3))
def test_duckdb_and_python_give_the_same_rows_and_the_same_refusals(seed, quick_readings, monkeypatch):
    dice = random.Random(seed)
    cases = [(any_file(dice), dice.choice(["text", "text", "decimal(38,1)"]), dice.choice(".,")) for _ in range(40)]
    quickly = [outcome(*case) for case in cases]

    monkeypatch.setattr(json_records, "quick_cells", lambda db, delivered: None)

    for case, found in zip(cases, quickly, strict=True):
        assert found == outcome(*case), case
    assert 10 < sum(quick_readings) < len(cases)
