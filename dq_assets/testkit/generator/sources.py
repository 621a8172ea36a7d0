"""From a world's deliveries to its sources' tables."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, time, timedelta
from functools import cached_property

from dq_assets.core.deliveries import Step
from dq_assets.core.names import DELIVERY, LOADED_AT, SOURCE_FILE, TableName
from dq_assets.core.sql import sql
from dq_assets.engines.base import Engine
from dq_assets.pipeline.builders.history import Intervals
from dq_assets.project.project import Project
from dq_assets.testkit.generator.code import Filter
from dq_assets.testkit.generator.domain import FIRST_DAY, Candidates, Domain, candidates
from dq_assets.testkit.generator.hints import Hints
from dq_assets.testkit.generator.rules import Rules
from dq_assets.testkit.rows import Row, Rows

FIRST_LOAD = datetime(2025, 7, 1, tzinfo=UTC)


class Sources:
    def __init__(self, project: Project, engine: Engine, known: Mapping[TableName, Sequence[Row]]) -> None:
        """`known` are the rows that the project's cases give for each source."""
        self.project, self._known = project, known
        silver = filter(None, map(project.source_silver, project.tables))
        self._rules = {table.name: Rules(project, engine, table) for table in silver}
        self._domains: dict[tuple[TableName, tuple[Filter, ...]], Domain] = {}
        self.hints = Hints()
        for table in project.tables.values():
            self.hints.read(table)
        for column, value in (cell for rows in known.values() for row in rows for cell in row.items()):
            if isinstance(value, str):
                self.hints.seen(column, value)

    def domain(self, source: TableName, filters: Sequence[Filter]) -> Domain:
        """Its plainest row gets through these filters, if it can."""
        rules = self._rules[source]
        kin = {other for column in rules.table.source.columns for other in self.hints.kin(column)}
        key = source, tuple(dict.fromkeys(filter_ for filter_ in filters if filter_.column in kin))
        if key not in self._domains:
            offered = {column: self._joinable_first(source, column, key[1]) for column in rules.table.source.columns}
            self._domains[key] = Domain.of(rules, offered, self._known.get(source, ()))
        return self._domains[key]

    def dated(self, source: TableName, row: Row) -> Row:
        return self._rules[source].dated(row)

    def bronze(self, source: TableName, delivered: Sequence[Row]) -> Rows:
        """Each row is a delivery of its own, so that any two versions of a key can be ordered."""
        rules = self._rules[source]
        stamps = (
            {SOURCE_FILE: f"{n}.csv", DELIVERY: str(n), LOADED_AT: FIRST_LOAD + timedelta(hours=n)}
            for n in range(len(delivered))
        )
        records = ({**rules.dated(row), **stamp} for row, stamp in zip(delivered, stamps, strict=True))
        return Rows(rules.table.source.bronze_columns, tuple(records))

    def silver(self, source: TableName, delivered: Sequence[Row]) -> Rows:
        """Before its checks."""
        rules = self._rules[source]
        settings, records = rules.table.source, list(map(rules.dated, delivered))
        if settings.key:
            if by := settings.latest_by:
                records.sort(key=lambda row: (row[by] is not None, row[by] if row[by] is not None else 0))
            records = list({tuple(row[column] for column in settings.key): row for row in records}.values())
        return rules.alive(Rows(settings.silver_columns, tuple(records)))

    def history(self, source: TableName, delivered: Sequence[Row]) -> Rows:
        """Before its checks. A row is delivered at each noon, which is where other tables' made-up times fall."""
        rules = self._rules[source]
        settings, first = rules.table.source, datetime.combine(FIRST_DAY, time(12), rules.table.calendar.zone)
        if not delivered:
            return Rows(settings.history_columns)
        steps = [Step(first + timedelta(n), (str(n),)) for n in range(len(delivered))]
        intervals = Intervals(settings, rules.engine)
        versions = intervals.joined_up(intervals.of_merge(self.bronze(source, delivered).relation, steps))
        return Rows.fetch(rules.engine, sql("(from {r} order by all)", r=versions), settings.history_columns)

    def _joinable_first(self, source: TableName, column: str, filters: Sequence[Filter]) -> Candidates:
        """A column's values, led by those that pass the filters and that the columns it joins to may also have."""
        own, kin, rules = self._allowed[source, column], self.hints.kin(column), self._rules[source]
        values, kind = own.ordinary + own.edges, rules.table.source.stored_columns[column]
        wanted = [c.ordinary + c.edges for (_, other), c in self._allowed.items() if other.lower() in kin]
        wanted += [filter_.passing(rules.engine, kind, values) for filter_ in filters if filter_.column in kin]
        ordinary = sorted(values, key=lambda value: sum(value not in some for some in wanted))
        plainest = own.ordinary[:1]  # It stays among those that are drawn, wherever it was sorted.
        return Candidates(ordinary, plainest + own.edges)

    @cached_property
    def _allowed(self) -> dict[tuple[TableName, str], Candidates]:
        windows = sorted({model.settings.days_back for model in self.project.models} - {0})
        found = {}
        for source, rules in self._rules.items():
            for column, kind in rules.table.source.stored_columns.items():
                offered = candidates(column, kind, self.hints, self.project.calendar.zone, windows)
                allowed = rules.allowed(column, list(dict.fromkeys(offered.ordinary + offered.edges)))
                ordinary, edges = (
                    [v for v in dict.fromkeys(vs) if v in allowed] for vs in (offered.ordinary, offered.edges)
                )
                found[source, column] = Candidates(ordinary, edges)
        return found
