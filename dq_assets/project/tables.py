"""The tables that a project's sources and models give, each with every check that it gets."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from dq_assets.checks.base import Check
from dq_assets.checks.rows import RowCheck
from dq_assets.core.calendar import Calendar
from dq_assets.core.deadlines import Feed
from dq_assets.core.names import TableName
from dq_assets.engines.dialect import Query
from dq_assets.project.model import ModelSettings
from dq_assets.project.source import SourceSettings
from dq_assets.project.yaml_file import YamlFile


@dataclass(frozen=True, eq=False)
class Table:
    name: TableName
    file: YamlFile
    owner: str
    description: str
    calendar: Calendar
    inputs: tuple[TableName, ...]
    """The tables that it is built from."""
    checks: tuple[Check, ...]
    key: tuple[str, ...]
    day_column: str | None
    """None if it is built whole."""
    fingerprint: str
    """Of everything in the project that decides its rows."""

    @cached_property
    def depends_on(self) -> tuple[TableName, ...]:
        """Its inputs, and the tables that its checks name."""
        named = (table for check in self.checks for table in check.tables() if table != self.name)
        return tuple(dict.fromkeys([*self.inputs, *named]))

    @property
    def quarantines(self) -> list[RowCheck]:
        return [check for check in self.checks if isinstance(check, RowCheck) and check.quarantines]


@dataclass(frozen=True, eq=False)
class SourceTable(Table):
    source: SourceSettings

    @property
    def feed(self) -> Feed:
        return Feed(self.source.arrives, self.calendar, self.source.event_time is not None)


@dataclass(frozen=True, eq=False)
class Bronze(SourceTable):
    """Every row delivered."""


@dataclass(frozen=True, eq=False)
class Silver(SourceTable):
    """Each of a source's records, once."""


@dataclass(frozen=True, eq=False)
class Model(Table):
    settings: ModelSettings
    path: Path
    code: str
    query: Query | None
    """None for a pandas model."""
    by_day: dict[TableName, str]
    """The inputs that are read for the days being built only, each with its day column."""

    @property
    def shown_path(self) -> str:
        return f"models/{self.name.layer}/{self.path.name}"
