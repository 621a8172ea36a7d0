"""From a model's two files to its table."""

import ast
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from dq_assets.checks.conserved import Conserved
from dq_assets.checks.row_count import RowCount
from dq_assets.checks.unique import Unique
from dq_assets.core.calendar import Calendar
from dq_assets.core.errors import UsageError
from dq_assets.core.names import TableName
from dq_assets.core.settings import fingerprint
from dq_assets.engines.dialect import BadSql, Query
from dq_assets.project.meaning import of_python, of_sql
from dq_assets.project.model import ModelSettings
from dq_assets.project.settings import ProjectSettings
from dq_assets.project.tables import Model, Table
from dq_assets.project.yaml_file import YamlFile, read_text


def model_table(name: TableName, path: Path, file: YamlFile, project: ProjectSettings, calendar: Calendar) -> Model:
    """Not yet linked to the tables that it reads. `path` holds its code, and `file` its settings."""
    settings, shown = file.settings(ModelSettings), f"{file.shown.rpartition('/')[0]}/{path.name}"
    code, query = read_text(path, shown), None
    if path.suffix.lower() == ".py":
        inputs = tuple(dict.fromkeys(settings.inputs.values()))
        meaning = of_python(_python(code, shown, settings, file))
    elif settings.inputs:
        raise file.error(("inputs",), "`inputs` is for pandas models; those of a SQL model are read from its SQL")
    else:
        try:
            query = Query.parse(code)
            inputs, meaning = tuple(query.tables), of_sql(code)
        except BadSql as error:
            raise UsageError(f"{shown}, line {error.line}: {error}") from None
    file.refuse(settings.problems(set(inputs)))
    return Model(
        name=name,
        file=file,
        owner=settings.owner_among(project.owners, file),
        description=settings.description,
        calendar=calendar,
        inputs=inputs,
        checks=settings.checks,
        key=settings.grain.key,
        day_column=settings.day,
        fingerprint=fingerprint(meaning, settings.deciding_rows, settings.quarantining(), project.timezone),
        settings=settings,
        path=path,
        code=code,
        query=query,
        by_day={},
    )


def linked(model: Model, upstream: Mapping[TableName, Table]) -> Model:
    """The model, with what follows from the tables that it reads."""
    settings, grain = model.settings, model.settings.grain
    for table in settings.aligned:
        if not upstream[table].day_column:
            raise model.file.error(("aligned",), f"{table} has no days to align with")
    dated = {table: day for table in model.inputs if (day := upstream[table].day_column)}
    by_day = {t: dated[t] for t in (*grain.parents, *settings.aligned) if settings.day and t in dated}
    if not dated.keys() >= set(grain.parents):
        by_day = {}
    unique = Unique(
        key=grain.key,
        nullable_key=grain.nullable_key,
        key_window=settings.key_window,
        days_apart=_days_apart(model, [upstream[table] for table in by_day]),
    )
    events = {event: None for table in model.inputs for event in upstream[table].calendar.events}
    return replace(
        model,
        checks=(unique, RowCount(grain=grain), Conserved(grain=grain), *settings.checks),
        by_day=by_day,
        calendar=replace(model.calendar, events=tuple(events) or model.calendar.events),
    )


def _days_apart(model: Model, by_day: list[Table]) -> bool:
    """Whether rows of different days can be shown never to share a key, which spares the pass over old keys.

    They cannot if the day is part of the key; or if the model copies both from a table where that holds already.
    """
    key = {column.lower() for column in model.key}
    if not model.day_column or model.day_column.lower() in key:
        return True
    if model.query is None or model.settings.history == "keep" or model.settings.columns:
        return False
    for parent in by_day:
        copied = model.query.passed_through(parent.name)
        proven = parent.key and not any(isinstance(check, Unique) and check.key_window for check in parent.checks)
        same_day = copied.get(model.day_column.lower()) == (parent.day_column or "").lower()
        if proven and same_day and {column.lower() for column in parent.key} <= {copied.get(column) for column in key}:
            return True
    return False


def _python(code: str, shown: str, settings: ModelSettings, file: YamlFile) -> ast.Module:
    """Checks the model's signature without running it."""
    try:
        tree = ast.parse(code)
    except SyntaxError as error:
        raise UsageError(f"{shown}, line {error.lineno}: {error.msg}") from None
    build = next((node for node in tree.body if isinstance(node, ast.FunctionDef) and node.name == "build"), None)
    if build is None:
        raise UsageError(f"{shown}: a pandas model needs a function `build`")
    taken = [argument.arg for argument in (*build.args.args, *build.args.kwonlyargs)]
    required = taken[: len(build.args.args) - len(build.args.defaults)]
    if not set(required) <= set(settings.inputs) or not (build.args.kwarg or set(settings.inputs) <= set(taken)):
        raise file.error(("inputs",), f"`inputs` must give a table for each argument of build({', '.join(taken)})")
    return tree
