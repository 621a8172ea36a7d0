"""Read one file against a contract: one streaming pass if it fits, and a second to say where if it does not."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import duckdb

from dq_assets.core.sql import Sql, all_of, join, name, sql
from dq_assets.engines.base import Written
from dq_assets.engines.duck_calls import copy
from dq_assets.ingest import formats, values
from dq_assets.ingest.cells import BadDelivery, Cells, Delivered, cell
from dq_assets.ingest.headers import bind
from dq_assets.ingest.totals import TotalsRow, find_totals_row
from dq_assets.project.contract import Contract

__all__ = ["BadDelivery", "Converted", "convert"]

_MISFIT = "dq: a value does not fit column "
_COLUMNS_EXPLAINED = 50


@dataclass(frozen=True)
class Converted:
    written: Written | None
    """None if the file has no rows."""
    new_columns: tuple[str, ...] = ()
    totals_row: TotalsRow | None = None


def convert(
    db: duckdb.DuckDBPyConnection, file: Path, path: str, contract: Contract, added: Mapping[str, Sql], target: str
) -> Converted:
    """Write the file's rows to the Parquet file `target`: the contract's columns, typed, and then those `added`.

    `file` holds the bytes; `path` is where they were delivered, which gives the format and is named in messages.
    `added` are expressions over the typed columns. Raises BadDelivery, and then leaves no `target`.
    """
    try:
        return formats.read(
            db, file, path, contract, lambda delivered, cells: _write(db, delivered, cells, added, target)
        )
    except BaseException:
        Path(target).unlink(missing_ok=True)
        raise


def _write(
    db: duckdb.DuckDBPyConnection, delivered: Delivered, cells: Cells, added: Mapping[str, Sql], target: str
) -> Converted:
    if not cells.headers:
        return Converted(None)
    binding = bind(delivered, cells)
    counted = formats.has_values(cells)
    lenient: set[str] = set()
    while True:
        columns, _ = _typed(delivered.contract, cells, binding.positions, lenient)
        rows = sql(
            "(select {all} from (select {columns} from {cells} where {counted}))",
            all=join([Sql("*"), *(sql("{e} as {c}", e=e, c=name(column)) for column, e in added.items())]),
            columns=join(sql("{e} as {c}", e=e, c=name(column)) for column, e in columns.items()),
            cells=cells.relation,
            counted=counted,
        )
        try:
            written = copy(db, rows, target)
            totals = find_totals_row(db, cells.text, delivered.contract, target) if written and cells.text else None
            return Converted(written, binding.new_columns, totals)
        except duckdb.InvalidInputException as error:
            if not (stopped := re.fullmatch(rf"[\w ]+: {_MISFIT}(\d+)", str(error))):
                raise
            failed = list(columns)[int(stopped[1])]
        if failed in lenient:
            break
        # One column with rare spellings is usual. After a second, a pass for each would cost more than it saves.
        lenient = set(columns) if lenient else {failed}
    from dq_assets.ingest.misfits import explain

    _, misfits = _typed(delivered.contract, cells, binding.positions, set(columns))
    explained = {column: misfits[column] for column in [*list(misfits)[:_COLUMNS_EXPLAINED], failed]}
    raise explain(db, delivered, cells, binding.positions, explained, counted)


def _typed(
    contract: Contract, cells: Cells, positions: Mapping[str, int], lenient: set[str]
) -> tuple[dict[str, Sql], dict[str, Sql]]:
    """Each column's expression, which stops the query at a value that does not fit, and the condition for that."""
    columns, misfits = {}, {}
    stops = {column: sql("error({m})", m=f"{_MISFIT}{n}") for n, column in enumerate(contract.columns)}
    for column, kind in contract.stored_columns.items():
        stop = stops[column]
        if column not in positions:
            columns[column] = sql("cast(null as {t})", t=Sql(kind))
            continue
        held_as = cells.type_of(positions[column])
        typing = values.Typing(cell(positions[column]), held_as, contract.columns[column], contract, column in lenient)
        typed, null = typing.value, typing.is_null
        if not values.always_fits(held_as, typing.column):
            misfits[column] = sql("case when ({typed}) is null then not {null} else false end", typed=typed, null=null)
            typed = sql("coalesce({typed}, case when not {null} then {stop} end)", typed=typed, null=null, stop=stop)
        if contract.null_values:
            typed = sql("case when not {null} then {typed} end", null=null, typed=typed)
        columns[column] = typed
    if cells.grid and not misfits and len(positions) > 1:
        # Where all is text, no type would refuse the second header of two files that were joined.
        again = all_of(sql("{c} = {header}", c=cell(i), header=cells.headers[i]) for i in positions.values())
        first = next(iter(positions))
        misfits[first] = sql("coalesce({again}, false)", again=again)
        columns[first] = sql(
            "case when {again} then {stop} else {c} end", again=again, stop=stops[first], c=columns[first]
        )
    return columns, misfits
