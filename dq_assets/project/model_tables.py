"""From a model's two files to its table."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from dq_assets.checks.kinds.conserved import Conserved
from dq_assets.checks.kinds.loss import LossCheck
from dq_assets.checks.kinds.missing_days import MissingDays
from dq_assets.checks.kinds.row_count import RowCount
from dq_assets.checks.kinds.unique import Unique
from dq_assets.core.calendar import Calendar
from dq_assets.core.errors import UsageError
from dq_assets.core.names import TableName
from dq_assets.core.settings import fingerprint
from dq_assets.engines.dialect import BadSql, Query
from dq_assets.project.code_fingerprint import of_python, of_sql
from dq_assets.project.model import ModelSettings
from dq_assets.project.settings import ProjectSettings
from dq_assets.project.tables import Model, Table
from dq_assets.project.yaml_file import YamlFile, read_text


def model_table(name: TableName, path: Path, file: YamlFile, project: ProjectSettings, calendar: Calendar) -> Model:
    """Not yet linked to the tables that it reads. `path` holds its code, and `file` its settings."""
    settings, shown = file.settings(ModelSettings), f"{file.shown.rpartition('/')[0]}/{path.name}"
    code, query, python = read_text(path, shown), None, None
    if path.suffix.lower() == ".py":
        from dq_assets.project.python_code import PythonCode

        inputs = tuple(dict.fromkeys(settings.inputs.values()))
        python = PythonCode.read(code, path, path.parents[shown.count("/")])
        python.check_signature(shown, settings, file)
        meaning = of_python([python.tree, *python.imported_trees.values()] if python.modules else python.tree)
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
        was=settings.old_name(name),
        settings=settings,
        path=path,
        code=code,
        query=query,
        python=python,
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
    loss = LossCheck(
        key=grain.key,
        may_roll=True,
        conserved=tuple(grain.conserve),
        days_back=settings.days_back,
        on_fail=settings.loss.on_fail,
    )
    profile = [settings.profile_check()] if settings.profile else []
    # `row_count` already finds a day that goes in and does not come out, unless the filter leaves nothing to go in.
    unguarded = tuple(table for table in dated if table in grain.parents) if grain.parents else tuple(dated)
    may_have_days = settings.day or grain.key
    filters = grain.where or not grain.parents
    missing_days = [MissingDays(inputs=unguarded)] if unguarded and may_have_days and filters else []
    events = {event: None for table in model.inputs for event in upstream[table].calendar.events}
    return replace(
        model,
        checks=(unique, RowCount(grain=grain), Conserved(grain=grain), loss, *missing_days, *profile, *settings.checks),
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
