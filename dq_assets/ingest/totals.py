"""Notice a closing row of totals that fits the contract, and so would be counted along with the rows that it sums."""

import re
from dataclasses import dataclass
from pathlib import Path

import duckdb

from dq_assets.core.sql import join, name, names, sql
from dq_assets.engines.duck_calls import parquet
from dq_assets.ingest.spellings import TOTALS_LABEL
from dq_assets.project.contract import Contract

ENDING_BYTES = 64_000


@dataclass(frozen=True)
class TotalsRow:
    column: str
    label: str
    summed: str
    """A column in which it is the sum of the other rows."""


def find_totals_row(db: duckdb.DuckDBPyConnection, text: Path, contract: Contract, typed: str) -> TotalsRow | None:
    """It takes both a label and a sum, since either alone happens by chance. `typed` has the rows of `text`."""
    labels = [c for c, column in contract.columns.items() if column.type == "text"]
    amounts = [c for c, column in contract.columns.items() if column.type.startswith(("integer", "decimal", "float"))]
    if not labels or not amounts or not _ending_has_a_label(text):
        return None
    rows = parquet([typed])
    is_sum = "{c} <> 0 and {c}::double between {s} - abs({s}) * 1e-12 and {s} + abs({s}) * 1e-12"
    # Such a row is half of its column.
    halves = join(sql("case when count_if({c} <> 0) > 2 then fsum({c}) / 2 end", c=name(c)) for c in amounts)
    [sums] = db.execute(sql("select {halves} from {r}", halves=halves, r=rows)).fetchall()
    cases = (sql(f"when {is_sum} then {{n}}", c=name(c), s=s, n=c) for c, s in zip(amounts, sums, strict=True))
    summed = sql("case {cases} end", cases=join(cases, " "))
    query = sql("select {s}, {labels} from {r} where {s} is not null", s=summed, labels=names(labels), r=rows)
    for amount, *texts in db.execute(sql("{query} order by all limit 100", query=query)).fetchall():
        for column, label in zip(labels, texts, strict=True):
            if label and re.match(TOTALS_LABEL, label):
                return TotalsRow(column, label, amount)
    return None


def _ending_has_a_label(text: Path) -> bool:
    """This spares nearly every file the query."""
    with text.open("rb") as file:
        file.seek(max(text.stat().st_size - ENDING_BYTES, 0))
        return bool(re.search(rb"(total|totals|sum)\b", file.read().lower()))
