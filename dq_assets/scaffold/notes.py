"""Find notes, balances and second tables. Taken for data, they would turn a table's dates and numbers into text."""

import json
import re
from collections.abc import Sequence

import duckdb

from dq_assets.core.sql import join, sql
from dq_assets.engines.duck_calls import parquet
from dq_assets.ingest import formats
from dq_assets.ingest.cells import BadDelivery, Cells, Delivered, cell
from dq_assets.ingest.quoting import may_quote
from dq_assets.ingest.rows import skip_rows_setting, skipping
from dq_assets.ingest.spellings import kinds

ROWS_LOOKED_AT = 200
"""At each end of the file."""
LONG_RUN = 10
"""So many numbers in a row, with no word among them, show that the words above them are no values of the column."""


def refuse_notes(db: duckdb.DuckDBPyConnection, delivered: Delivered, cells: str) -> None:
    """`cells` is a Parquet file of the table's cells, as text."""
    query = "select * from {r} qualify row_number() over () not between {n} + 1 and count(*) over () - {n}"
    found = db.execute(sql(query, r=parquet([cells]), n=ROWS_LOOKED_AT)).fetchall()
    rows = [[text or "" for text in row] for row in found]
    looks = [kinds(row) for row in rows]
    for column in range(len(rows[0])):
        notes = _notes(looks, column)
        # A row's first words are its label, unless the table's own rows have them too.
        of_the_table = {text for n, row in enumerate(rows) if n not in notes for text in row}
        labels = [next((t for t in rows[n] if kinds([t]) == ["words"] and t not in of_the_table), "") for n in notes]
        if notes and all(_is_a_label(label) and may_quote(delivered.contract, None, label) for label in labels):
            cause = f"some rows seem to be notes or balances. If so, say {skip_rows_setting(delivered, *labels)}."
            fault = delivered.refused(f"{cause} If they are data, make their columns text.").fault
            raise BadDelivery(fault, {"skip_rows": skipping(delivered, *labels)}, is_a_guess=True)


def refuse_a_second_table(db: duckdb.DuckDBPyConnection, delivered: Delivered, cells: Cells) -> None:
    """A second table starts with a row of words, under an empty line, where the first has numbers or dates."""
    if not cells.ends or not set(kinds(cells.ends[0])) & {"number", "date"}:
        return
    columns = join(map(cell, range(len(cells.headers))))
    numbered = sql("(select row_number() over () as n, * from {r})", r=cells.relation)
    query = (
        "select lag(n, 2, 1) over earlier, lag(n) over earlier as above, n, lag([{c}]) over earlier, [{c}] as texts"
        " from {r} where {data} window earlier as (order by n) qualify above is not null"
        " and list_count(texts) = len(texts) and not regexp_matches(concat({c}), '[0-9]') order by n limit 3"
    )
    found = db.execute(sql(query, c=columns, r=numbered, data=formats.has_values(cells))).fetchall()
    for two_above, above, number, texts_above, texts in found:
        if "null" in kinds(texts):
            continue
        if sum(text is not None for text in texts_above) == 1 and two_above < above:  # It has a title.
            above, number, texts = two_above, above, [text for text in texts_above if text]
        last, place = cells.places([above, number])
        if int(place.split()[-1]) > int(last.split()[-1]) + 1 and may_quote(delivered.contract, None, texts[0]):
            footer = texts[0].strip()
            setting = f"`footer: {json.dumps(footer, ensure_ascii=False)}`"
            cause = f"a second table seems to start. Say {setting} to leave it out, or save it as a file of its own."
            raise BadDelivery(delivered.refused(cause, place).fault, {"footer": footer}, is_a_guess=True)


def _is_a_label(text: str) -> bool:
    """It has a word. A code such as `C536379`, among numbers, is a record's."""
    return any(not re.search(r"\d", word) and re.search(r"\w", word) for word in text.split())


def _notes(looks: Sequence[Sequence[str]], at: int) -> list[int]:
    """The rows at the ends that have words in a column of dates or numbers, if more than that sets them apart."""
    column = [row[at] for row in looks]
    usual = max(("date", "number"), key=column.count)
    valued = [n for n, kind in enumerate(column) if kind == usual]
    worded = [n for n, kind in enumerate(column) if kind == "words"]
    if not 0 < len(worded) < len(valued) or any(valued[0] < n < valued[-1] for n in worded):
        return []
    if len(valued) >= LONG_RUN and sum(n < valued[0] for n in worded) > 1:
        return sorted({*range(valued[0]), *worded})
    always_filled = [other for other in range(len(looks[0])) if all(looks[n][other] for n in valued)]
    have_gaps = all(any(not looks[n][other] for other in always_filled) for n in worded)
    return worded if have_gaps or usual == "date" else []
