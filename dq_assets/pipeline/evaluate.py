"""Run a model's code over given inputs, and settle the columns and types of what it gives."""

import re
import traceback
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from dq_assets.core.errors import BuildError, suggest
from dq_assets.core.names import TableName
from dq_assets.core.sql import Sql, join, name, sql
from dq_assets.engines.base import Columns, Engine
from dq_assets.engines.types import FLOATS, INTEGERS, TIMESTAMP
from dq_assets.project.contract import stored_as
from dq_assets.project.tables import Model
from dq_assets.storage.stage import conform


@dataclass(frozen=True)
class Output:
    relations: list[Sql]
    """One for each set of inputs, all with these columns."""
    columns: Columns
    day_column: str | None


def evaluate(
    model: Model, engine: Engine, reads: Sequence[Mapping[TableName, Sql]], known: Columns | None = None
) -> Output:
    """`known` are the columns of the model's other days, which a pandas model's must agree with."""
    if model.query:
        relations = [model.query.over(inputs) for inputs in reads]
        columns = engine.columns(relations[0])
    else:
        function = PandasFunction(model.code, str(model.path), model.shown_path)
        frames = [{argument: inputs[table] for argument, table in model.settings.inputs.items()} for inputs in reads]
        relations = [engine.apply(function, inputs, _day_columns(model)) for inputs in frames]
        dates = {c for r in frames[0].values() for c, kind in engine.columns(r).items() if kind == "DATE"}
        dates |= {c for c, kind in model.settings.columns.items() if kind == "date"} | {model.day_column or ""}
        columns = _frame_columns(engine, relations, dates, known or {})
    columns = _pinned(model, columns) if model.settings.columns else columns
    return Output([conform(relation, columns, columns) for relation in relations], columns, _day(model, columns))


@dataclass(frozen=True)
class PandasFunction:
    """A model's `build`, as its source text, so that it is never stale and can be sent to a worker."""

    code: str
    path: str
    shown_path: str

    def __call__(self, **frames: Any) -> Any:
        import pandas as pd

        module: dict[str, Any] = {"__name__": __name__, "__file__": self.path}
        try:
            exec(compile(self.code, self.path, "exec", dont_inherit=True), module)
            frame = module["build"](**frames)
        except (Exception, SystemExit) as error:
            lines = [step.lineno for step in traceback.extract_tb(error.__traceback__) if step.filename == self.path]
            at = f", line {lines[-1]}" if lines else ""
            raise BuildError(f"{self.shown_path}{at}: {type(error).__name__}: {error}") from error
        if not isinstance(frame, pd.DataFrame):
            raise BuildError(f"{self.shown_path}: build() must return a DataFrame, not {type(frame).__name__}")
        return frame.reset_index(drop=not any(frame.index.names))


def _day_columns(model: Model) -> dict[str, str]:
    alone = {} if model.settings.days_back else model.by_day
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
            kind = "DATE" if column in dates and (kind == TIMESTAMP or not values) else kind
            columns[column] = kind
            seen[column].update([kind] if values else ())
    for column, kinds in seen.items():
        if len(kinds) > 1 and kinds <= {*INTEGERS, *FLOATS}:
            kinds = {"BIGINT" if kinds <= set(INTEGERS) else "DOUBLE"}
        elif len(kinds) > 1:
            kinds = {max(kinds - {known.get(column, "")})}
        columns[column] = next(iter(kinds), columns[column])
    return columns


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
    scales = [re.fullmatch(r"DECIMAL\(\d+,(\d+)\)", kind) for kind in (actual, pinned)]
    if scales[0] and scales[1]:
        return int(scales[0][1]) <= int(scales[1][1])
    return pandas and actual in FLOATS and bool(scales[1])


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
