"""Compare every table of two projects, which may have millions of rows."""

import sys
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import duckdb

_TABLES = """select table_schema || '.' || table_name from information_schema.tables
    where table_catalog = ? and table_schema in ('bronze', 'silver', 'gold', 'quarantine') order by 1"""


def same_tables(one: Path, other: Path, row_by_row: bool) -> Iterator[tuple[str, int]]:
    """Each table that is equal, with its number of rows. The benchmark ends at one that is not."""
    with duckdb.connect() as db:
        db.execute("set enable_progress_bar = false")
        for side, folder in {"one": one, "other": other}.items():
            db.execute(f"attach '{folder}/warehouse/catalog.duckdb' as {side} (read_only)")
        tables, others = (db.execute(_TABLES, [side]).fetchall() for side in ("one", "other"))
        if not tables or tables != others:
            sys.exit(f"{one.name} has {tables}, and {other.name} has {others}")
        for (table,) in tables:
            both = f"one.{table}", f"other.{table}"
            columns, other_columns = (db.sql(f"describe {side}").fetchall() for side in both)
            if columns != other_columns:
                sys.exit(f"{table} has other columns or types in {other.name}")
            digests = [db.sql(f"select count(*), sum(hash(hash(*columns(*)))) from {side}").fetchall() for side in both]
            if digests[0] != digests[1]:
                sys.exit(f"{table} has other rows in {other.name}")
            day = next((name for name, kind, *_ in columns if kind == "DATE"), None)
            for part in _parts(db, both[0], day) if row_by_row else ():
                for left, right in (both, both[::-1]):
                    extra = f"from {left} where {part} except all from {right} where {part}"
                    if db.sql(f"select count(*) from ({extra})").fetchall() != [(0,)]:
                        sys.exit(f"{table} has other rows in {other.name}, where {part}")
            yield table, digests[0][0][0]


def _parts(db: duckdb.DuckDBPyConnection, table: str, day: str | None) -> list[str]:
    """Conditions that cover every row between them. EXCEPT ALL over a whole large table would take gigabytes."""
    found = db.sql(f'select distinct "{day}" from {table} where "{day}" is not null order by 1') if day else None
    edges = [f"date '{edge}'" for (edge,) in found.fetchall()[::14]] if found is not None else []
    if not edges:
        return ["true"]
    between = [f'"{day}" >= {low} and "{day}" < {high}' for low, high in pairwise(edges)]
    return [f'"{day}" is null', f'"{day}" < {edges[0]}', *between, f'"{day}" >= {edges[-1]}']
