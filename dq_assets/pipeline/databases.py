"""A run's connections to databases, and what it has learned of which are down."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from dq_assets.core.errors import Unreachable
from dq_assets.core.names import TableName
from dq_assets.core.results import TableResult
from dq_assets.engines.databases.settings import Connection
from dq_assets.project.project import Project

if TYPE_CHECKING:
    from dq_assets.engines.databases.runner import DatabaseRunner
    from dq_assets.relations.database import DatabaseRelation


@dataclass
class Outage:
    told_of: TableName
    """The table whose incident it is."""
    total: bool
    """One slow table may only be locked. After a second, or a refusal, the run stops trying."""


@dataclass(eq=False)
class Databases:
    project: Project
    now: datetime
    outages: dict[str, Outage] = field(default_factory=dict)
    relations: dict[TableName, "DatabaseRelation"] = field(default_factory=dict)
    """The watched tables that have been opened."""
    dbt_results: dict[TableName, TableResult] | None = None
    """dbt builds all of its tables when the first is asked for."""
    _runners: dict[str, "DatabaseRunner"] = field(default_factory=dict)

    def runner(self, connection: str) -> "DatabaseRunner":
        from dq_assets.engines.databases.connect import open_runner

        if connection not in self._runners:
            settings = self.project.settings
            how = self.project.connection(connection)
            self._runners[connection] = open_runner(connection, how, self.project.folder, settings.timezone, self.now)
        return self._runners[connection]

    @contextmanager
    def redirected(self, connection: str, to: Connection, folder: Path) -> Iterator[None]:
        """To a staging area. Tables that were opened there are forgotten afterwards."""
        from dq_assets.engines.databases.connect import open_runner

        usual, opened = self._runners.pop(connection, None), self.relations
        self._runners[connection] = open_runner(connection, to, folder, self.project.settings.timezone, self.now)
        self.relations = {}
        try:
            yield
        finally:
            self._runners.pop(connection).session.close()
            self._runners |= {connection: usual} if usual else {}
            self.relations = opened

    def given_up(self, connection: str) -> TableName | None:
        outage = self.outages.get(connection)
        return outage.told_of if outage and outage.total else None

    def note(self, connection: str, table: TableName, error: Unreachable) -> TableName:
        """Returns the table whose incident it is, so that one outage is one incident."""
        outage = self.outages.setdefault(connection, Outage(table, total=False))
        outage.total = outage.told_of != table or not error.slow
        return outage.told_of

    def rest(self) -> None:
        for runner in self._runners.values():
            runner.session.rest()

    def close(self) -> None:
        for runner in self._runners.values():
            runner.session.close()
