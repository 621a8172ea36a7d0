"""Work out each table's columns, and try its checks, on tables with no rows."""

from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime

from dq_assets.checks.base import Declared
from dq_assets.checks.context import CheckContext, Upstream
from dq_assets.core.errors import DqError, UsageError, suggest
from dq_assets.core.names import TableName
from dq_assets.core.sql import empty, sql
from dq_assets.core.watermarks import Watermarks
from dq_assets.engines.base import Engine
from dq_assets.engines.dialect import expression
from dq_assets.engines.queries import Columns
from dq_assets.pipeline.evaluate import evaluate
from dq_assets.project.contract import stored_as
from dq_assets.project.project import Project
from dq_assets.project.tables import Model, Table
from dq_assets.relations.base import QueryRelation, Relation


class InferredSchemas:
    """A pandas model's columns are known only if it pins them; nor, then, are those of what is built from it."""

    def __init__(self, project: Project, engine: Engine) -> None:
        self.project, self.engine = project, engine
        self.columns: dict[TableName, Columns] = {}
        self.errors: list[str] = []
        for table in project.tables.values():
            try:
                if columns := self._columns(table):
                    self.columns[table.name] = columns
            except DqError as error:
                self.errors.append(f"{table.shown_path}: {error}")

    def problems(self) -> list[str]:
        """Everything that would fail whatever the data, each with its file."""
        known = [t for t in self.project.tables.values() if self.columns.keys() >= {t.name, *_named_by(t)}]
        return self.errors + [problem for table in known for problem in self._problems(table)]

    def _columns(self, table: Table) -> Columns | None:
        if not (model := self.project.model(table.name)):
            return table.contract_columns
        if model.query and self.columns.keys() >= set(model.inputs):
            return evaluate(model, self.engine, [{name: empty(self.columns[name]) for name in model.inputs}]).columns
        return {column: stored_as(kind) for column, kind in model.settings.columns.items()}

    def _problems(self, table: Table) -> Iterator[str]:
        others = {
            name: Upstream(self._empty(name), Watermarks(), self.project.tables[name].key) for name in _named_by(table)
        }
        context = CheckContext(
            table.name, self.engine, datetime.now(UTC), table.calendar, self._empty(table.name), others=others
        )
        if model := self.project.model(table.name):
            yield from self._grain_problems(model, context)
        elif (silver := self.project.source_silver(table.name)) and (deleted := silver.source.deleted_when):
            try:
                self.engine.columns(sql("(select not {e} from {r})", e=expression(deleted), r=context.rows.all()))
            except DqError as error:
                yield str(table.file.error(("deleted_when",), str(error)))
        for n, check in enumerate(check for check in table.checks if isinstance(check, Declared)):
            try:
                if not check.reads_a_database():
                    check.try_out(context)
            except DqError as error:
                yield str(table.file.error(("checks", n), f"{check.name}: {error}"))

    def _grain_problems(self, model: Model, context: CheckContext) -> Iterator[str]:
        grain = model.settings.grain
        named = [
            (("grain", "key"), context.rows, grain.key),
            (("grain", "conserve"), context.rows, tuple(grain.conserve)),
        ]
        named += [
            (("lookups", table), context.others[table].rows, key) for table, key in model.settings.lookups.items()
        ]
        missing = [
            (place, rows, column) for place, rows, columns in named for column in columns if not rows.has([column])
        ]
        for place, rows, column in missing:
            yield str(model.file.error(place, f"there is no column `{column}`. {suggest(column, rows.columns)}"))
        for check in (check for check in model.checks if check.kind in ("row_count", "conserved") and not missing):
            try:
                check.try_out(context)
            except DqError as error:
                yield str(model.file.error(("grain",), str(error)))
                break

    def _empty(self, name: TableName) -> Relation:
        columns, day = self.columns[name], (self.project.tables[name].day_column or "").lower()
        day_column = next((column for column in columns if column.lower() == day), None)
        return QueryRelation(self.engine, empty(columns), day_column, columns, counts={})


def _named_by(table: Table) -> set[TableName]:
    named = {name for check in table.checks for name in check.tables() if name.is_stored}
    return {*table.stored_dependencies, *named} - {table.name}


def infer_schemas(project: Project) -> dict[TableName, Columns]:
    """The columns of each table for which they can be known without data."""
    with closing(project.settings.engine.rehearse(project.settings.timezone)) as engine:
        return InferredSchemas(project, engine).columns


def validated_columns(project: Project) -> dict[TableName, Columns]:
    """As `infer_schemas`, but it raises every fault that can be found."""
    with closing(project.settings.engine.rehearse(project.settings.timezone)) as engine:
        schemas = InferredSchemas(project, engine)
        if problems := schemas.problems():
            raise UsageError("\n".join(problems))
    return schemas.columns
