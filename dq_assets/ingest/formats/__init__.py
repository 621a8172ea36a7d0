"""A module for each format that dq reads. Each has `cells(db, delivered)`; a file's extension chooses among them."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from importlib import import_module
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import TypeVar

import duckdb

from dq_assets.core.sql import Sql, join, sql
from dq_assets.ingest.cells import Cells, Delivered, cell
from dq_assets.ingest.formats.compressed import gunzip
from dq_assets.project.contract import Contract

EXTENSIONS = {
    **dict.fromkeys((".csv", ".tsv", ".psv", ".tab", ".txt"), "delimited"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "json_lines"),
    **dict.fromkeys((".xlsx", ".xlsm"), "workbook"),
}
Result = TypeVar("Result")


def extension(path: str) -> str:
    return PurePosixPath(path.lower().removesuffix(".gz")).suffix


def read(
    db: duckdb.DuckDBPyConnection, file: Path, path: str, contract: Contract, use: Callable[[Delivered, Cells], Result]
) -> Result:
    """Give a file's cells to `use`, which is called again if the quick way of parsing them fails."""
    with ExitStack() as folders:
        delivered = Delivered(file, path, contract, lambda: Path(folders.enter_context(TemporaryDirectory())) / "dq")
        if path.lower().endswith(".gz"):
            delivered = replace(delivered, file=gunzip(delivered))
        module = import_module(f"{__name__}.{EXTENSIONS.get(extension(path), 'delimited')}")
        try:
            cells: Cells = module.cells(db, delivered)
            try:
                return use(delivered, cells)
            except (duckdb.InvalidInputException, duckdb.NotImplementedException):
                if not cells.carefully:
                    raise
            return use(delivered, cells.carefully())
        except duckdb.Error as error:
            # A full disk or too little memory is no fault of the file's.
            if type(error) not in (duckdb.Error, duckdb.InvalidInputException, duckdb.NotImplementedException):
                raise
            cause = str(error).splitlines()[0].replace(str(delivered.file), path)[:300]
            raise delivered.refused(f"it is damaged, cut short or not what its name says ({cause}).") from error


def has_values(cells: Cells) -> Sql:
    """False for the empty rows that spreadsheets leave."""
    if not cells.grid:
        return Sql("true")
    joined = sql("trim(concat({cells}), {blanks})", cells=join(map(cell, range(len(cells.headers)))), blanks=" \t")
    return sql("case when {first} >= '!' then true else {joined} <> '' end", first=cell(0), joined=joined)
