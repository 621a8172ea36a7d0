"""Read one file against a contract."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import duckdb

from dq_assets.core.deliveries import Fault
from dq_assets.core.sql import Sql, join, name, sql
from dq_assets.engines.base import Written
from dq_assets.engines.duck_calls import copy
from dq_assets.project.contract import Contract


class BadDelivery(Exception):
    """The file does not fit the contract. The fault's message names the file, the line, the column and the cause."""

    def __init__(self, fault: Fault) -> None:
        super().__init__(fault.message)
        self.fault = fault


@dataclass(frozen=True)
class Converted:
    written: Written | None
    """None if the file has no rows."""
    new_columns: tuple[str, ...] = ()


def convert(
    db: duckdb.DuckDBPyConnection, file: Path, path: str, contract: Contract, added: Mapping[str, Sql], target: str
) -> Converted:
    """Write the file's rows to the Parquet file `target`: the contract's columns, typed, and then those `added`.

    `file` holds the bytes; `path` is where they were delivered, which gives the format and is named in messages.
    `added` are expressions over the typed columns. Raises BadDelivery, and then leaves no `target`.
    """
    reader = "read_parquet({f})" if path.endswith(".parquet") else "read_csv({f}, all_varchar = true, header = true)"
    typed = join(sql("cast({c} as {t}) as {c}", c=name(c), t=Sql(t)) for c, t in contract.stored_columns.items())
    extra = join(sql("{e} as {c}", e=e, c=name(c)) for c, e in added.items())
    rows = sql("(select *, {extra} from (select {typed} from {r}))", extra=extra, typed=typed, r=sql(reader, f=str(file)))
    try:
        return Converted(copy(db, rows, target))
    except (duckdb.BinderException, duckdb.ConversionException, duckdb.InvalidInputException) as error:
        raise BadDelivery(Fault(f"{path}: {str(error).splitlines()[0]}")) from error
