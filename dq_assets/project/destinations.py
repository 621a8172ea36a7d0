"""Each entry of `publish:` in dq.yaml, as a table that depends on those that it carries."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property

from dq_assets.core.calendar import Calendar
from dq_assets.core.errors import suggest
from dq_assets.core.names import TableName
from dq_assets.project.settings import ProjectSettings
from dq_assets.project.tables import Table
from dq_assets.project.yaml_file import YamlFile


@dataclass(frozen=True, eq=False)
class Destination(Table):
    connection: str
    schema: str
    carries: tuple[TableName, ...]

    @cached_property
    def depends_on(self) -> tuple[TableName, ...]:
        return self.carries

    @property
    def summary(self) -> list[str]:
        return [f"Copies of the checked tables, in the schema {self.schema} of `{self.connection}`."]


def destinations(
    file: YamlFile, project: ProjectSettings, calendar: Calendar, tables: Collection[TableName]
) -> Iterator[Destination]:
    stored = [table for table in tables if table.is_stored]
    for name, settings in project.publish.items():
        place = ("publish", name)
        connection = project.connection_named(settings.connection, file, (*place, "connection"))
        if (backend := project.connections[connection].backend) not in ("postgresql", "duckdb"):
            raise file.error((*place, "connection"), f"dq publishes to Postgres and to a DuckDB file, not to {backend}")
        carried: dict[str, TableName | None] = {"dq_tables": None}
        for pattern in settings.tables:
            if not (matches := [table for table in stored if fnmatchcase(table, pattern.lower())]):
                raise file.error((*place, "tables"), f"no table matches `{pattern}`. {suggest(pattern, stored)}")
            for table in matches:
                if (other := carried.setdefault(table.name, table)) != table:
                    both = f"{table} and {other or 'the table of statuses'}"
                    raise file.error((*place, "tables"), f"{both} would both be {settings.schema_name}.{table.name}")
        owner = project.owner_named(settings.owner, file, (*place, "owner"))
        yield Destination(
            name=TableName(f"publish.{name}"),
            file=file,
            owner=owner,
            description="",
            calendar=calendar,
            inputs=(),
            checks=(),
            key=(),
            day_column=None,
            fingerprint="",
            was=None,
            connection=connection,
            schema=settings.schema_name,
            carries=tuple(filter(None, carried.values())),
        )
