"""The awkward situations that a model's inputs were in. A property that met none has shown little."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import date, datetime, time
from functools import cached_property
from itertools import permutations

from dq_assets.core.names import TableName
from dq_assets.project.project import Project
from dq_assets.project.tables import Model
from dq_assets.testkit.generator.candidates import clock_changes
from dq_assets.testkit.generator.code import joined_by, words
from dq_assets.testkit.generator.hints import Hints
from dq_assets.testkit.rows import Rows

Tables = Mapping[TableName, Rows]

SITUATIONS = (
    "null join keys",
    "other nulls",
    "duplicates",
    "unmatched rows",
    "empty days",
    "midnight",
    "daylight saving",
)


@dataclass(frozen=True)
class Situations:
    project: Project
    model: Model
    hints: Hints

    def met_in(self, tables: Tables) -> set[str]:
        inputs = {table: tables[table] for table in self.model.inputs}
        joined, read = list(self._columns(inputs, self._joined.__contains__)), list(self._columns(inputs, self._reads))
        zone = self.project.calendar.zone
        cells = [cell for _, _, values in self._columns(inputs, lambda column: True) for cell in values]
        moments = [cell.astimezone(zone) for cell in cells if isinstance(cell, datetime)]
        days = {moment.date() for moment in moments} | {cell for cell in cells if type(cell) is date}
        met = (
            any(None in values for _, _, values in joined),
            any(None in values for _, column, values in read if column not in self._joined),
            any(len(set(map(repr, values))) < len(values) for _, _, values in joined or read),
            any(
                one != other and theirs in self.hints.kin(ours) and any(v not in [*found, None] for v in values)
                for (one, ours, values), (other, theirs, found) in permutations(joined, 2)
            ),
            self._has_an_empty_day(inputs),
            any(moment.time() == time() for moment in moments),
            not days.isdisjoint(change.astimezone(zone).date() for change in clock_changes(zone)),
        )
        return {situation for situation, happened in zip(SITUATIONS, met, strict=True) if happened}

    def _has_an_empty_day(self, inputs: Tables) -> bool:
        dated = {table: column for table in inputs if (column := self.project.tables[table].day_column)}
        days = [set(filter(None, inputs[table].values(column))) for table, column in dated.items()]
        every = set().union(*days)
        return bool(every) and any(len(own) <= (max(every) - min(every)).days for own in days)

    def _columns(self, inputs: Tables, chosen: Callable[[str], bool]) -> Iterator[tuple[TableName, str, list[object]]]:
        for table, rows in inputs.items():
            for column in filter(chosen, map(str.lower, rows.columns)):
                yield table, column, rows.values(column)

    def _reads(self, column: str) -> bool:
        return column in self._words or not self.model.query or self._has_a_star

    @cached_property
    def _has_a_star(self) -> bool:
        return "*" in self.model.code.replace("(*)", "")

    @cached_property
    def _words(self) -> set[str]:
        return words(self.model.code)

    @cached_property
    def _joined(self) -> set[str]:
        return joined_by(self.model)
