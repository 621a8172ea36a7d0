"""Each entry of `publish:` in dq.yaml, as a table that depends on those that it carries."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from fnmatch import fnmatchcase
from functools import cached_property

from dq_assets.adapters import adapter_class, backends
from dq_assets.core.errors import suggest
from dq_assets.core.names import TableName
from dq_assets.core.results import Status
from dq_assets.project.loading import MODELS_RANK, Loader
from dq_assets.project.tables import RETRY, Table
from dq_assets.state.results import Recorded

RANK = MODELS_RANK + 1
RETRIED = (Status.WAITING, Status.FAILED)


@dataclass(frozen=True, eq=False)
class Destination(Table):
    schema: str

    @cached_property
    def depends_on(self) -> tuple[TableName, ...]:
        return self.carries

    def is_due(self, last: Recorded | None, now: datetime) -> bool:
        return last is not None and last.result.status in RETRIED and now - last.at >= RETRY

    @property
    def dry_run(self) -> tuple[str, str]:
        return "copy what changed", f"to {self.schema} in `{self.connection}`"

    @property
    def summary(self) -> list[str]:
        return [f"Copies of the checked tables, in the schema {self.schema} of `{self.connection}`."]


def load(loader: Loader) -> None:
    if not loader.lacks_tables:  # Or else a pattern might match nothing only because a table's file has a fault.
        with loader.collecting_errors(of_readable_tables=False):
            for destination in list(_destinations(loader)):
                loader.add(destination)


def _destinations(loader: Loader) -> Iterator[Destination]:
    file, project, calendar = loader.file, loader.settings, loader.calendar
    stored = [table for table in loader.tables if table.is_stored]
    for name, settings in project.publish.items():
        place = ("publish", name)
        connection = project.connection_named(settings.connection, file, (*place, "connection"))
        backend = project.connections[connection].backend
        if backend not in backends() or not adapter_class(backend).can_write:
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
