"""Run one test case of a model, on the rows that the case gives."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache

from dq_assets.core import phrases
from dq_assets.core.errors import DqError, QueryError, suggest
from dq_assets.core.names import DAY, TableName
from dq_assets.core.sql import empty
from dq_assets.engines.base import Engine
from dq_assets.engines.queries import Columns
from dq_assets.project.project import Project
from dq_assets.project.tables import Model
from dq_assets.project.yaml_file import Place
from dq_assets.testkit.cases.reading import Case, Written
from dq_assets.testkit.generator.code import words
from dq_assets.testkit.generator.generator import Admitted, Generator
from dq_assets.testkit.generator.guarantees import Refusal, screen
from dq_assets.testkit.properties.laws import Trial, judge, laws_for
from dq_assets.testkit.results import Breach, CaseResult, Grade, mismatches
from dq_assets.testkit.rows import Row, Rows, run_model
from dq_assets.testkit.values import parse


@dataclass(frozen=True)
class Fixture:
    """A case's rows, fitted to their table's columns. It notices where the two have drifted apart."""

    project: Project
    case: Case
    drift: list[str] = field(default_factory=list)

    def given(self, table: TableName, columns: Columns) -> Rows:
        rows = self.typed(self.case.settings.given.get(table, ()), columns, ("given", table), table)
        if not (event_time := self.project.tables[table].source_event_time):
            return rows
        days = [self.project.calendar.day_of(t) if isinstance(t, datetime) else t for t in rows.values(event_time)]
        return rows.having({DAY: day, **row} for row, day in zip(rows.records, days, strict=True))

    def typed(self, written: Written, columns: Columns, place: Place, table: TableName) -> Rows:
        rows = Rows(columns)
        return rows.having([dict(self._cells(row, rows, (*place, n), table)) for n, row in enumerate(written)])

    def complain(self, place: Place, message: str) -> None:
        if not any(known.endswith(message) for known in self.drift):
            self.drift.append(self.case.at(place, message))

    def _cells(self, row: Row, shape: Rows, place: Place, table: TableName) -> Iterator[tuple[str, object]]:
        for name, written in row.items():
            if (column := shape.spelled(name)) is None:
                self.complain((*place, name), f"{table} has no column `{name}`. {suggest(name, shape.columns)}")
            elif sum(other.lower() == name.lower() for other in row) > 1:
                self.complain((*place, name), f"{column} is given twice")
            else:
                try:
                    yield column, parse(written, shape.columns[column], self.project.calendar.zone)
                except ValueError as error:
                    self.complain((*place, name), f"{table}.{column}: {error}")


def reads(model: Model, engine: Engine, shapes: Mapping[TableName, Columns], table: TableName, column: str) -> bool:
    """For SQL, whether the query would be wrong without the column; for pandas, whether the code names it."""
    if column.lower() not in words(model.code):
        return False
    if not model.query:
        return True
    without = {(f"dq_{c}" if c == column else c): kind for c, kind in shapes[table].items()}
    try:
        engine.columns(model.query.over({name: empty(without if name == table else c) for name, c in shapes.items()}))
    except QueryError:
        return True
    return False


@dataclass(eq=False)
class CaseRunner:
    engine: Engine
    """The project's own."""
    generator: Generator
    shapes: Mapping[TableName, Columns]
    """The columns that are known without running anything."""

    def __post_init__(self) -> None:
        self._possible = cache(self._possible_inputs)

    def run(self, case: Case) -> CaseResult:
        fixture = Fixture(self.generator.project, case)
        tables = self._given(fixture)
        try:
            breaches = [] if fixture.drift else self._breaches(fixture, tables)
        except DqError as error:
            breaches = [Breach(f"the model failed: {error}")]
        verdict = Grade.DRIFTED if fixture.drift else Grade.FAIL if breaches else Grade.PASS
        found = tuple(map(Breach, fixture.drift)) or tuple(breaches)
        return CaseResult(case.settings.name, case.model.name, case.place, verdict, found)

    def _given(self, fixture: Fixture) -> dict[TableName, Rows]:
        model, tables = fixture.case.model, {}
        for table in fixture.case.settings.given:
            if table not in model.inputs:
                fixture.complain(("given", table), f"{model.name} reads {', '.join(model.inputs)}, and not {table}")
        for table in model.inputs:
            columns = self.shapes.get(table) or next(
                (t[table].columns for t in self._possible(model) if t[table]), None
            )
            if columns:
                tables[table] = fixture.given(table, columns)
            else:
                fixture.complain(("given", table), f"the columns of {table} are unknown: pin them with `columns`")
        if not fixture.drift:
            for table in tables:
                self._find_gaps(fixture, tables, table)
        return tables

    def _find_gaps(self, fixture: Fixture, tables: Mapping[TableName, Rows], table: TableName) -> None:
        model, rows = fixture.case.model, tables[table]
        shapes = {name: given.columns for name, given in tables.items()}
        gaps = [
            column
            for column in rows.columns
            if None in rows.values(column)
            and reads(model, self.generator.engine, shapes, table, column)
            and self._never_null(model, table, column)
        ]
        if gaps:
            first = min(rows.values(column).index(None) for column in gaps)
            message = f"no value for {', '.join(gaps)}, which the model reads and which is never NULL in {table}"
            fixture.complain(("given", table, first), message)

    def _never_null(self, model: Model, table: TableName, column: str) -> bool:
        """The generator tries NULL wherever it is allowed, so it knows this through any number of models."""
        values = [value for tables in self._possible(model) for value in tables[table].values(column)]
        return bool(values) and None not in values

    def _possible_inputs(self, model: Model) -> list[Mapping[TableName, Rows]]:
        admitted = (
            self.generator.admit(world, model, own_checks=False) for world in self.generator.worlds(model, 0, 0)
        )
        return [found.tables for found in admitted if isinstance(found, Admitted)]

    def _breaches(self, fixture: Fixture, tables: Mapping[TableName, Rows]) -> list[Breach]:
        project, model, written = fixture.project, fixture.case.model, fixture.case.settings.expect
        output = run_model(model, self.engine, tables)
        if written is None:
            if isinstance(kept := screen(project, self.engine, model, output, tables), Refusal):
                return []  # Its own check is there to catch these rows.
            trial = Trial(project, self.engine, model, tables, output, kept)
            judged = {name: judge(law, trial) for name, law in laws_for(model).items()}
            return [
                Breach(f"{name}: {found.message}", found.difference, found.sides)
                for name, found in judged.items()
                if isinstance(found, Breach) and not found.only_a_note
            ]
        expected = fixture.typed(written, self._comparable(model, output), ("expect",), model.name)
        if not (difference := mismatches(expected.records, output.records)):
            return []
        named = {column for row in expected.records for column in row} or set(output.columns)
        shown = [{c: v for c, v in row.items() if c in named or c in model.key} for row in output.records]
        message = f"expected {phrases.count(len(expected), 'row')} and got {len(output):,}"
        if len(expected) == len(output):
            message = f"{phrases.count(len(difference), 'row differs', 'rows differ')}, of {len(output):,}"
        return [Breach(message, tuple(mismatches(expected.records, shown)))]

    def _comparable(self, model: Model, output: Rows) -> Columns:
        """A pandas column that holds no value has no type to speak of, and anything expected of it just differs."""
        if model.query or model.settings.columns:
            return output.columns
        return {
            c: kind if any(v is not None for v in output.values(c)) else "VARCHAR" for c, kind in output.columns.items()
        }
