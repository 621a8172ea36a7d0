"""The last pass over a file that failed: which values do not fit, where they are, and what would mend it."""

import re
from collections.abc import Mapping
from decimal import Decimal

import duckdb

from dq_assets.core.phrases import count, some, value
from dq_assets.core.sql import Sql, any_of, join, sql
from dq_assets.ingest import numbers
from dq_assets.ingest.cells import BadDelivery, Cells, Delivered, cell
from dq_assets.ingest.quoting import may_quote, quote
from dq_assets.ingest.rows import skip_rows_setting
from dq_assets.ingest.spellings import NULL_WORDS, NUMBER_MARKS, TOTALS_LABEL, date_formats, kinds
from dq_assets.ingest.values import FALSE, TRUE, as_text
from dq_assets.project.contract import Column, Contract

SAMPLE_ROWS = 5
MOST_COUNTED = 100_000
"""Counting stops here, so that a huge file that is wrong throughout is refused at once."""
MOST_MEANT_PLACES = 12
MOST_COLUMNS = 50
MOST_NOTES = 10
"""More bad rows than this are no notes around a table."""


def explain(
    db: duckdb.DuckDBPyConnection,
    delivered: Delivered,
    cells: Cells,
    positions: Mapping[str, int],
    invalid: Mapping[str, Sql],
    counted: Sql,
) -> BadDelivery:
    """`invalid` is, for each column, the condition under which a row that is `counted` does not fit."""
    invalid = dict(list(invalid.items())[:MOST_COLUMNS])
    columns = list(invalid)
    texts = join(_shown(cell(positions[column]), cells.type_of(positions[column])) for column in columns)
    query = sql(
        "select count(*), min_by((n, flags, texts), n, {shown}), {each} from ("
        " select n, [{flags}] as flags, [{texts}] as texts from (select row_number() over () as n, * from {r})"
        " where case when {bad} then {counted} end limit {most})",
        shown=SAMPLE_ROWS,
        each=join(sql("count(*) filter (flags[{i}])", i=i + 1) for i in range(len(columns))),
        flags=join(invalid.values()),
        texts=texts,
        r=cells.relation,
        bad=any_of(invalid.values()),
        counted=counted,
        most=MOST_COUNTED,
    )
    [(rows, found, *counts)] = db.execute(query).fetchall()
    places = cells.places([number for number, _, _ in found])
    sample = [
        (place, columns[bad.index(True)], shown[bad.index(True)])
        for place, (_, bad, shown) in zip(places, found, strict=True)
    ]

    place, column, text = sample[0]
    header = cells.headers[positions[column]]
    what, remedy = _cause(db, text, delivered.contract.columns[column], delivered.contract)
    if not may_quote(delivered.contract, column, text):
        remedy = "" if text in remedy or "If it means" in remedy else remedy
    if text.lower() == header.lower():
        what, remedy = "is the header again", "Deliver each file by itself."
    elif cells.grid and kinds([text]) == ["words"] and rows <= MOST_NOTES and "`null_values" not in remedy:
        if found[0][0] == 1 and delivered.contract.header_rows is None:
            remedy += " If this row belongs to the header, as units do, set `header_rows: 2`."
        if may_quote(delivered.contract, column, text) and "`skip_rows" not in remedy:
            remedy += f" If the row is a note or a balance, leave it out: {skip_rows_setting(delivered, text)}."
    more = counts[columns.index(column)] - 1
    at_least = "at least " if rows == MOST_COUNTED else ""
    others = [f"{other} ({count(n, 'row')})" for other, n in zip(columns, counts, strict=True) if n and other != column]
    shaped = "" if text == header or may_quote(delivered.contract, column, text) else "a value shaped like "
    sentences = [
        f'{shaped}"{header if text == header else quote(delivered.contract, column, text)}" {what}'
        + (f" ({at_least}{count(more, 'more such row')})." if more else "."),
        remedy.strip(),
        f"Values also do not fit in {some(others, separator=', ')}." if others and text != header else "",
    ]
    shown = tuple({"place": at, "column": c, "value": quote(delivered.contract, c, text)} for at, c, text in sample)
    return delivered.refused(" ".join(filter(None, sentences)), place, f"column {column}", rows=rows, sample=shown)


def _shown(raw: Sql, held_as: str) -> Sql:
    return as_text(raw, "any" if held_as == "BLOB" else held_as)


def _cause(db: duckdb.DuckDBPyConnection, text: str, column: Column, contract: Contract) -> tuple[str, str]:
    what = {"integer": "is not an integer", "text": "is not UTF-8 text"}.get(column.type, f"is not a {column.type}")
    text = text.strip()
    if re.match(TOTALS_LABEL, text):
        return what, 'If it is a row of totals, add `skip_rows: ["' + value(text) + '"]`.'
    if text in NULL_WORDS or re.match(r"(?i)#|[+-]?inf(inity)?$|0000-00-00", text):
        return what, f'If it stands for no value, give the column `null_values: ["{value(text)}"]`.'
    if column.type == "text":
        return what, ""
    if column.type == "boolean":
        return what, f"Those are {', '.join(f'{yes}/{no}' for yes, no in zip(TRUE, FALSE, strict=True))}."
    if column.type in ("date", "timestamp"):
        return what, _date_remedy(text, column, contract)
    return what, _number_remedy(db, text, column, contract)


def _date_remedy(text: str, column: Column, contract: Contract) -> str:
    if column.type == "date" and re.search(r"\d:\d\d", text) and not re.search(r"[ T]0?0:00(:00)?$", text):
        return "It has a time of day: make the column a timestamp."
    if re.fullmatch(r"\d{5}(\.\d+)?|\d{10}(\.\d+|\d{3})?", text):
        if len(text.partition(".")[0]) == 5:
            return "It looks like a spreadsheet's count of days: `formats: [excel]`."
        return f"It looks like Unix time: `formats: [{'unix_ms' if text.isdigit() and len(text) == 13 else 'unix'}]`."
    declared = column.formats or contract.formats
    fitting = [f'`formats: ["{pattern}"]`' for pattern in date_formats(text) if pattern not in declared]
    expected = "Expected " + " or ".join([*declared, "ISO, as in 2025-06-02"]) + "."
    if not fitting:
        return f"{expected} Any other way of writing it goes in the column's `formats`."
    if declared:
        return f"{expected} If the sender has changed how it writes dates, this one fits {' or '.join(fitting)}."
    return f"Say how it is written: {' or '.join(fitting)}."


def _number_remedy(db: duckdb.DuckDBPyConnection, text: str, column: Column, contract: Contract) -> str:
    if column.percent != text.endswith("%"):
        return "It lacks the % that `percent` calls for." if column.percent else "Give the column `percent: true`."
    if re.fullmatch(r"\d" + numbers.SHORTENED, text):
        return "A spreadsheet has shortened it, and digits may be lost. Have it exported in full."
    marks = [(contract.decimal, contract.thousands), *NUMBER_MARKS]
    ways = join(numbers.plain(numbers.bare(sql("{t}", t=text), column.currency), *pair) for pair in marks)
    as_declared, *plain = db.execute(sql("select {ways}", ways=ways)).fetchall()[0]
    if as_declared and re.fullmatch(numbers.DIGITS + r"([eE][+-]?\d{1,3})?", as_declared):
        places = len(f"{Decimal(as_declared):f}".partition(".")[2].rstrip("0"))
        if places > numbers.scale_of(column.type) and column.type != "float":
            if places > MOST_MEANT_PLACES:
                return "It looks like a float's rounding error. Have the sender round it, or make the column a float."
            return f"It has {count(places, 'decimal place')}, and nothing is rounded: widen the column's type."
        return "It is too large: widen the column's type."
    readings: dict[str, str] = {}
    for (decimal, thousands), number in zip(NUMBER_MARKS, plain, strict=True):
        if number and re.search(r"\d", number):
            needed = {"decimal": decimal if decimal != contract.decimal else None, "thousands": thousands}
            readings.setdefault(number, " and ".join(f'`{key}: "{mark}"`' for key, mark in needed.items() if mark))
    if readings:
        return " ".join(f"If it means {value(number)}, set {settings}." for number, settings in readings.items())
    if re.search(r"\d", text) and re.search(r"[^\d\s.,+()-]", text):
        return "A currency's sign goes in the column's `currency`. Otherwise make it text, and parse it in a model."
    return ""
