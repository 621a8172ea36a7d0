"""Run a model's code over given inputs, and settle the columns and types of what it gives."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from dq_assets.core.errors import BuildError, suggest
from dq_assets.core.names import TableName
from dq_assets.core.sql import Sql, join, name, sql
from dq_assets.engines.base import Engine
from dq_assets.engines.queries import Columns
from dq_assets.engines.types import FLOATS, INTEGERS, TIMESTAMP, is_number
from dq_assets.project.contract import stored_as
from dq_assets.project.tables import Model
from dq_assets.relations.stage import conform


@dataclass(frozen=True)
class Output:
    relations: list[Sql]
    """One for each set of inputs, all with these columns."""
    columns: Columns
    day_column: str | None
    read_the_clock: bool = False
    """A pandas model was seen to, as it ran."""


def evaluate(
    model: Model,
    engine: Engine,
    reads: Sequence[Mapping[TableName, Sql]],
    known: Columns | None = None,
    apart: bool = True,
) -> Output:
    """`known` are the columns of the model's other days, which a pandas model's must agree with.

    With `apart`, an engine may call a pandas model once for each day.
    """
    read_the_clock = False
    if model.query:
        relations = [model.query.over(inputs) for inputs in reads]
        columns = engine.columns(relations[0])
    else:
        assert model.python
        from dq_assets.pipeline.pandas_function import PandasFunction

        business_day, microseconds = engine.row(sql("select business_day(), epoch_us(now())"))
        code = model.code, str(model.path), model.shown_path, model.python.package, model.python.modules
        function = PandasFunction(*code, business_day, datetime.fromtimestamp(microseconds / 1e6, engine.zone))
        frames = [{argument: inputs[table] for argument, table in model.settings.inputs.items()} for inputs in reads]
        relations = [engine.apply(function, inputs, _day_columns(model) if apart else {}) for inputs in frames]
        dates = {c for r in frames[0].values() for c, kind in engine.columns(r).items() if kind == "DATE"}
        dates |= {c for c, kind in model.settings.columns.items() if kind == "date"} | {model.day_column or ""}
        columns = _frame_columns(engine, relations, dates, known or {})
        read_the_clock = function.reached.read_the_clock
    columns = _pinned(model, columns) if model.settings.columns else columns
    conformed = [conform(relation, columns, columns) for relation in relations]
    return Output(conformed, columns, _day(model, columns), read_the_clock)


def _day_columns(model: Model) -> dict[str, str]:
    alone = {} if model.days_back else model.by_day
    return {argument: alone[table] for argument, table in model.settings.inputs.items() if table in alone}


def _frame_columns(engine: Engine, frames: Sequence[Sql], dates: set[str], known: Columns) -> Columns:
    """pandas has no date, and its types follow the values: a NULL makes integers floats, and no value says nothing."""
    columns = engine.columns(frames[0])
    seen: dict[str, set[str]] = {column: {known[column]} if column in known else set() for column in columns}
    for frame in frames:
        types = engine.columns(frame)
        if list(types) != list(columns):
            raise BuildError(f"its columns depend on the days it is given: {', '.join(types)}, or {', '.join(columns)}")
        counts = engine.row(sql("select {c} from {f}", c=join(sql("count({c})", c=name(c)) for c in types), f=frame))
        for (column, kind), values in zip(types.items(), counts, strict=True):
            if column in dates and (not values or (kind == TIMESTAMP and _all_midnight(engine, frame, column))):
                kind = "DATE"
            columns[column] = kind
            seen[column].update([kind] if values else ())
    for column, kinds in seen.items():
        if len(kinds) > 1 and kinds <= {*INTEGERS, *FLOATS}:
            kinds = {"BIGINT" if kinds <= set(INTEGERS) else "DOUBLE"}
        elif len(kinds) > 1 and all(kind in INTEGERS or _scale(kind) is not None for kind in kinds):
            kinds = {f"DECIMAL(38,{max(_scale(kind) or 0 for kind in kinds)})"}
        elif kinds == {"DATE", TIMESTAMP}:
            kinds = {TIMESTAMP}
        elif len(kinds) > 1 and all(map(is_number, kinds)):
            kinds = {"DOUBLE"}
        elif len(kinds) > 1:
            kinds = {max(kinds - {known.get(column, "")})}
        columns[column] = next(iter(kinds), columns[column])
    return columns


def _all_midnight(engine: Engine, frame: Sql, column: str) -> bool:
    query = "select 1 from {f} where cast({c} as timestamptz) <> cast(cast({c} as date) as timestamptz) limit 1"
    return not engine.rows(sql(query, f=frame, c=name(column)))


def _scale(kind: str) -> int | None:
    decimal = re.fullmatch(r"DECIMAL\(\d+,(\d+)\)", kind)
    return int(decimal[1]) if decimal else None


def _pinned(model: Model, columns: Columns) -> Columns:
    pinned = {column: stored_as(kind) for column, kind in model.settings.columns.items()}
    given = {column.lower(): kind for column, kind in columns.items()}
    for column, kind in pinned.items():
        if (actual := given.pop(column.lower(), None)) is None:
            raise BuildError(f"`columns` promises {column}, which the model does not give")
        if not _fits(actual, kind, pandas=model.query is None):
            raise BuildError(f"`columns` promises {column} as {model.settings.columns[column]}, but it is {actual}")
    if given:
        raise BuildError(f"the model gives {', '.join(given)}, which `columns` does not list")
    return pinned


def _fits(actual: str, pinned: str, pandas: bool) -> bool:
    """Whether no value is rounded by the cast; but for pandas, which has only floats to give money in."""
    if actual == pinned or (actual in INTEGERS and pinned.startswith(("BIGINT", "DOUBLE", "DECIMAL"))):
        return True
    if pinned == "DOUBLE":
        return actual.startswith((*FLOATS, "DECIMAL"))
    given, promised = _scale(actual), _scale(pinned)
    if promised is None:
        return False
    return pandas and actual in FLOATS if given is None else given <= promised


def _day(model: Model, columns: Columns) -> str | None:
    if model.day_column is None:
        return None
    column = next((column for column in columns if column.lower() == model.day_column.lower()), None)
    if column is None:
        raise BuildError(
            f"its `day` is {model.day_column}, which it does not give. {suggest(model.day_column, columns)}"
        )
    if columns[column] != "DATE":
        raise BuildError(f"its `day`, {column}, is {columns[column]}; cast it to date")
    return column
