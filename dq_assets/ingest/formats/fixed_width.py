"""Text whose columns stand at fixed places."""

import re
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import accumulate, islice, pairwise

import duckdb

from dq_assets.ingest import limits
from dq_assets.ingest.cells import Cells, Delivered
from dq_assets.ingest.formats.spool import spool_table
from dq_assets.ingest.formats.text import lines
from dq_assets.ingest.headers import EMPTY, Row, find_header


def cells(db: duckdb.DuckDBPyConnection, delivered: Delivered) -> Cells:
    edges = [0, *accumulate(delivered.contract.widths)]
    with closing(lines(delivered)) as text:
        top = list(islice(text, limits.rows_to_search(delivered.contract.header_line)))
    if not (header := find_header([(n, _cut(line, edges)) for n, line in enumerate(top, 1)], delivered.contract)):
        raise delivered.refused(EMPTY)
    heading = "" if header.is_data else top[header.index]
    spaced = [edge for edge in edges[1:-1] if " " in heading[edge - 1 : edge + 1]]
    return spool_table(db, delivered, header, _rows(delivered, edges, spaced, header.rows_before_data), "line")


def widths_of(top: Sequence[str]) -> list[int]:
    """If these lines have columns that runs of spaces keep apart."""
    rows = [line.rstrip() for line in top if re.search(r"\S {2,}\S", line)]
    if len(rows) < 2 or len(rows) * 3 < sum(1 for line in top if line.strip()):
        return []
    longest = max(map(len, rows))
    used = "".join("x" if any(row[n : n + 1].strip() for row in rows) else " " for n in range(longest))
    named = [run.start() for run in re.finditer("x+", used) if rows[0][run.start() : run.end()].strip()]
    # One space in a heading, over one space in every value, parts two words and not two columns.
    starts = [at for at in named[1:] if used[at - 2 : at] == "  " or not rows[0][at - 2 : at + 1].replace(" ", "")[1:]]
    return [end - start for start, end in pairwise([0, *starts, longest + 20])] if starts else []


def _rows(delivered: Delivered, edges: list[int], spaced: list[int], skipped: int) -> Iterator[Row]:
    with closing(lines(delivered)) as text:
        for number, line in islice(enumerate(text, 1), skipped, None):
            cut = _cut(line, edges)
            across = any(re.fullmatch(r"\S\S", line[edge - 1 : edge + 1]) for edge in spaced)
            if line[edges[-1] :].strip() or across:
                cut = [line.strip()]  # It does not keep to the columns, so it is a footer or a fault.
            yield number, cut


def _cut(line: str, edges: list[int]) -> list[str]:
    return [line[start:end].strip() for start, end in pairwise(edges)]
