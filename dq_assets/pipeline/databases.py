"""A run's connections to databases, and what it has learned of which are down."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from dq_assets.core.errors import DqError, Unreachable
from dq_assets.core.names import TableName
from dq_assets.engines.databases.settings import Connection
from dq_assets.project.project import Project

if TYPE_CHECKING:
    from dq_assets.engines.databases.runner import DatabaseRunner
    from dq_assets.relations.database import DatabaseRelation


@dataclass
class Outage:
    failed_for: TableName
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
    redirected: Mapping[str, tuple[Connection, Path]] = field(default_factory=dict)
    """For a connection that is read from a staging area: how to reach that, and the folder that its paths start in."""
    _runners: dict[str, "DatabaseRunner"] = field(default_factory=dict)

    def runner(self, connection: str) -> "DatabaseRunner":
        from dq_assets.adapters import adapter_for

        if connection not in self._runners:
            how, folder = self.redirected.get(connection) or (self.project.connection(connection), self.project.folder)
            adapter = adapter_for(connection, how, folder)
            self._runners[connection] = adapter.runner(self.project.settings.timezone, self.now)
        return self._runners[connection]

    def given_up(self, connection: str) -> TableName | None:
        outage = self.outages.get(connection)
        return outage.failed_for if outage and outage.total else None

    def note(self, connection: str, table: TableName, error: Unreachable) -> TableName:
        """Returns the table whose incident it is, so that one outage is one incident."""
        outage = self.outages.setdefault(connection, Outage(table, total=False))
        outage.total = outage.failed_for != table or not error.slow
        return outage.failed_for

    def rest(self) -> None:
        for runner in self._runners.values():
            runner.session.rest()

    def close(self) -> None:
        for runner in self._runners.values():
            runner.session.close()


def was_committed(publish_id: str, project: Project) -> bool:
    """For an id that is a connection's name and its transaction. False if the database cannot say.

    That is safe, since the next run publishes from what it finds there.
    """
    from dq_assets.adapters import adapter_for

    called, _, transaction = publish_id.rpartition(" ")
    try:
        return adapter_for(called, project.connection(called), project.folder).was_committed(transaction)
    except (DqError, OSError, KeyError):
        return False
