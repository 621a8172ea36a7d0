"""Fit the rows that a case writes to the columns of their table, and notice where the two have drifted apart."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime

from dq_assets.core.errors import QueryError, suggest
from dq_assets.core.names import DAY, TableName
from dq_assets.core.sql import empty
from dq_assets.engines.base import Engine
from dq_assets.engines.queries import Columns
from dq_assets.project.project import Project
from dq_assets.project.tables import Model
from dq_assets.project.yaml_file import Place
from dq_assets.testkit.cases.reading import Case, Written
from dq_assets.testkit.generator.code import words
from dq_assets.testkit.rows import Row, Rows
from dq_assets.testkit.values import parse


@dataclass(frozen=True)
class Fixture:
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
