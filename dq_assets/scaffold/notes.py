"""Find notes and balances at the ends of a table. Taken for data, they would turn its dates and numbers into text."""

import duckdb

from dq_assets.core.sql import sql
from dq_assets.engines.duck_calls import parquet
from dq_assets.ingest.cells import Delivered
from dq_assets.ingest.quoting import may_quote
from dq_assets.ingest.rows import skip_rows_setting, skipping
from dq_assets.ingest.spellings import kinds

ROWS_LOOKED_AT = 200
"""At each end of the file."""


def refuse_notes(db: duckdb.DuckDBPyConnection, delivered: Delivered, cells: str) -> None:
    """A note has words where the other rows have dates or numbers, and lacks a value that they all have."""
    query = "select * from {r} qualify row_number() over () not between {n} + 1 and count(*) over () - {n}"
    found = db.execute(sql(query, r=parquet([cells]), n=ROWS_LOOKED_AT)).fetchall()
    rows = [[text or "" for text in row] for row in found]
    looks = [kinds(row) for row in rows]
    for at, column in enumerate(zip(*looks, strict=True)):
        valued = [n for n, kind in enumerate(column) if kind in ("date", "number")]
        worded = [n for n, kind in enumerate(column) if kind == "words"]
        if not 0 < len(worded) < len(valued) or len({column[n] for n in valued}) > 1:
            continue
        always_filled = [c for c in range(len(looks[0])) if all(looks[n][c] for n in valued)]
        has_gaps = all(any(not looks[n][c] for c in always_filled) for n in worded)
        are_at_the_ends = not any(valued[0] < n < valued[-1] for n in worded)
        text = rows[worded[0]][at]
        if are_at_the_ends and (has_gaps or column[valued[0]] == "date") and may_quote(delivered.contract, None, text):
            cause = f"a row seems to be a note or a balance. If so, say {skip_rows_setting(delivered, text)}."
            raise delivered.refused(
                f"{cause} If it is data, make the column text.", skip_rows=skipping(delivered, text)
            )
