"""Turn one source's or model's files into tables."""

import ast
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from dq_assets.checks.arrival import Arrival
from dq_assets.checks.base import Check
from dq_assets.checks.conserved import Conserved
from dq_assets.checks.freshness import Freshness
from dq_assets.checks.row_count import RowCount
from dq_assets.checks.schema import Schema
from dq_assets.checks.unique import Unique
from dq_assets.checks.unique_source import SourceUnique
from dq_assets.checks.volume import Volume
from dq_assets.core.calendar import Calendar
from dq_assets.core.errors import UsageError, suggest
from dq_assets.core.names import DAY, TableName
from dq_assets.core.settings import fingerprint
from dq_assets.engines.dialect import BadSql, Query
from dq_assets.project.meaning import of_python, of_sql
from dq_assets.project.model import ModelSettings
from dq_assets.project.settings import ProjectSettings
from dq_assets.project.source import SourceSettings, TableSettings
from dq_assets.project.tables import Bronze, Model, Silver, Table
from dq_assets.project.yaml_file import YamlFile, read_text

BUILT_IN = ("schema", "arrival", "freshness", "volume", "unique", "row_count", "conserved", "rollback", "build")


@dataclass(frozen=True)
class Definer:
    folder: Path
    settings: ProjectSettings
    calendar: Calendar

    def source(self, name: TableName, file: YamlFile) -> tuple[Bronze, Silver]:
        source = file.settings(SourceSettings)
        file.refuse(source.problems())
        if "holidays" in source.closed and not self.calendar.holidays:
            raise file.error(("closed",), "say whose holidays in dq.yaml: `calendar: {holidays: US}`")
        owner, dated = self._owner(file, source), source.event_time is not None
        events = tuple(e for e in self.settings.calendar.events if not e.sources or name.name in e.sources)
        calendar = replace(self.calendar, events=events, closed=source.closed)
        unique = SourceUnique(
            key=source.key,
            nullable_key=source.nullable_key,
            key_window=source.key_window,
            load=source.load,
            latest_by=source.latest_by,
        )
        at_the_door = (Schema(), Arrival(arrives=source.arrives, files=source.origin, dated=dated))
        standard = (
            Freshness(arrives=source.arrives, event_time=source.event_time),
            Volume(settings=source.volume, load=source.load, dated=dated, on_fail=source.volume.on_fail),
            unique,
        )
        columns = {c: column.model_copy(update={"description": ""}) for c, column in source.columns.items()}
        keys = source.key, source.nullable_key, source.latest_by, source.load
        read = fingerprint(
            source.contract.model_copy(update={"columns": columns}), source.event_time, keys, self.settings.timezone
        )
        merged = fingerprint(read, source.deleted_when, _quarantining(source))
        about = file, owner, source.description, calendar
        return (
            Bronze(name, *about, (), at_the_door, (), None, read, source),
            Silver(
                name.in_layer("silver"),
                *about,
                (name,),
                (*standard, *source.checks),
                source.key,
                DAY if dated else None,
                merged,
                source,
            ),
        )

    def model(self, name: TableName, path: Path, file: YamlFile) -> Model:
        """Not yet linked to the tables that it reads."""
        settings, shown = file.settings(ModelSettings), path.relative_to(self.folder).as_posix()
        code, query = read_text(path, shown), None
        if path.suffix.lower() == ".py":
            inputs, meaning = (
                tuple(dict.fromkeys(settings.inputs.values())),
                _python_meaning(code, shown, settings, file),
            )
        else:
            if settings.inputs:
                raise file.error(
                    ("inputs",), "`inputs` is for pandas models; those of a SQL model are read from its SQL"
                )
            try:
                query = Query.parse(code)
                inputs, meaning = tuple(query.tables), of_sql(code)
            except BadSql as error:
                raise UsageError(f"{shown}, line {error.line}: {error}") from None
        file.refuse(settings.problems(set(inputs)))
        rows = (
            settings.inputs,
            settings.day,
            settings.days_back,
            settings.aligned,
            settings.columns,
            settings.grain.parents,
        )
        built = fingerprint(meaning, rows, _quarantining(settings), self.settings.timezone)
        about = file, self._owner(file, settings), settings.description, self.calendar
        return Model(
            name,
            *about,
            inputs,
            settings.checks,
            settings.grain.key,
            settings.day,
            built,
            settings,
            path,
            code,
            query,
            {},
        )

    def link(self, model: Model, upstream: Mapping[TableName, Table]) -> Model:
        """Complete a model with what follows from the tables that it reads."""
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

    def _owner(self, file: YamlFile, table: TableSettings) -> str:
        taken = set(BUILT_IN)
        for n, check in enumerate(table.checks):
            if check.name in taken:
                raise file.error(("checks", n), f"there is already a check called `{check.name}`")
            taken.add(check.name)
        owners = self.settings.owners
        if table.owner is None and len(owners) == 1:
            return next(iter(owners))
        if table.owner is None or table.owner not in owners:
            problem = f"dq.yaml has no owner `{table.owner}`." if table.owner else "`owner` is required."
            raise file.error(("owner",), f"{problem} {suggest(table.owner or '', owners)}")
        return table.owner


def _quarantining(table: TableSettings) -> Iterable[Check]:
    """What of its checks decides which rows the table has."""
    chosen = (check for check in table.checks if str(check.on_fail) == "quarantine")
    return [check.model_copy(update={"tolerate": None, "description": ""}) for check in chosen]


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


def _python_meaning(code: str, shown: str, settings: ModelSettings, file: YamlFile) -> object:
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
    return of_python(tree)
