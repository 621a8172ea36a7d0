"""Rows into a pandas frame and out of one, with every value unchanged."""

from decimal import Decimal
from typing import Any

import duckdb

from dq_assets.core.sql import Sql, join, name, sql

FLOAT_DIGITS = 15
"""A decimal of up to this many digits comes back from a float as it was."""


def to_frame(db: duckdb.DuckDBPyConnection, relation: Sql) -> Any:
    """Decimals are floats, unless a column has a value that no float holds. That column has `Decimal`s."""
    bound = db.sql(sql("from {r}", r=relation))
    decimals = [column for column, kind in zip(bound.columns, bound.types, strict=True) if kind.id == "decimal"]
    exact = [column for column in decimals if _too_long_for_floats(db, relation, column)]
    as_text = join(sql("cast({c} as varchar)" if c in exact else "{c}", c=name(c)) for c in bound.columns)
    frame = db.execute(sql("select {c} from {r}", c=as_text, r=relation)).df()
    frame.columns = bound.columns
    for column in exact:
        frame[column] = [Decimal(text) if isinstance(text, str) else None for text in frame[column]]
    return frame


def register(db: duckdb.DuckDBPyConnection, view: str, frame: Any) -> None:
    # Left alone, DuckDB takes a column's type from a thousand of its values, and rounds the rest to fit.
    db.execute(sql("set global pandas_analyze_sample = {n}", n=2**62))
    for position, kind in enumerate(frame.dtypes):
        if kind == "object" and (numbers := _as_decimals(frame.iloc[:, position].tolist())):
            frame.isetitem(position, numbers)
    db.register(view, frame)


def _too_long_for_floats(db: duckdb.DuckDBPyConnection, relation: Sql, column: str) -> bool:
    digits = sql("trim(regexp_replace(cast({c} as varchar), '[-.]', '', 'g'), '0')", c=name(column))
    query = "select 1 from {r} where length({digits}) > {most} limit 1"
    return bool(db.execute(sql(query, r=relation, digits=digits, most=FLOAT_DIGITS)).fetchall())


def _as_decimals(values: list[Any]) -> list[Any] | None:
    """For a column in which floats or NaN stand among exact numbers, if DuckDB would make floats of them all."""
    kinds = set(map(type, values)) - {type(None)}
    if not kinds <= {Decimal, int, float} or kinds.isdisjoint({Decimal, int}):
        return None
    known = [None if value is None or value != value else value for value in values]
    exact = (value for value in known if isinstance(value, Decimal | int))
    if float in kinds and any(Decimal(repr(float(value))) != value for value in exact):
        return [None if value is None else Decimal(str(value)) for value in known]
    return known if Decimal in kinds else None
