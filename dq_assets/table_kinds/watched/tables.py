"""watched/<name>.yaml, and the table that it gives."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import TypeVar

from pydantic import Field

from dq_assets.adapters import adapter_class
from dq_assets.checks.base import IN_A_DATABASE, Check
from dq_assets.checks.kinds.volume import Volume
from dq_assets.checks.kinds.volume.bands import VolumeSettings
from dq_assets.checks.kinds.watched import WatchedFreshness, WatchedLoss, WatchedSchema, WatchedUnique
from dq_assets.core.calendar import Calendar, Closed
from dq_assets.core.cron import ticks
from dq_assets.core.deadlines import Arrives, Feed
from dq_assets.core.deliveries import LoadTraits
from dq_assets.core.errors import UsageError
from dq_assets.core.names import TableName
from dq_assets.core.results import Status
from dq_assets.core.settings import Duration, Names, fingerprint
from dq_assets.project.loading import Loader
from dq_assets.project.settings import ProjectSettings
from dq_assets.project.table_settings import TableSettings, closed_on
from dq_assets.project.tables import RETRY, Table
from dq_assets.project.yaml_file import Problems, YamlFile
from dq_assets.state.results import Recorded

RANK = 1
RETRY_WHILE_FAILING = timedelta(hours=1)
"""A table that fails is measured in full, which is a burden on its database."""


class MeasuredSettings(TableSettings):
    """For any table that dq measures in a database."""

    key: Names = ()
    nullable_key: Names = ()
    event_time: str | None = None
    arrives: Arrives | None = None
    closed: Closed = ()
    volume: VolumeSettings = VolumeSettings()
    window: Duration = Field(timedelta(days=7), description="The recent days that each run judges again.")
    sensitive: dict[str, bool] = Field(default_factory=dict)

    def problems(self) -> Problems:
        yield from self.clashing_checks()
        for n, check in enumerate(self.checks):
            if str(check.on_fail) == "quarantine":
                yield ("checks", n), "dq cannot take rows out of a table that is not its own, so it cannot quarantine"
        if self.was:
            yield ("was",), "`was` is for sources and models. To follow a table that was renamed, change `table`"
        if not set(self.nullable_key) < set(self.key) and self.nullable_key:
            yield ("nullable_key",), "`nullable_key` must be some, and not all, of the columns of `key`"
        for setting in ("arrives", "key_window"):
            if getattr(self, setting) and not self.event_time:
                yield (setting,), f"`{setting}` needs an `event_time`, since only its rows show when a table was loaded"
        if self.arrives and self.arrives.files > 1:
            yield ("arrives", "files"), "`files` is not for a table in a database"
        if self.window < timedelta(days=1):
            yield ("window",), "`window` must be a day or more"

    def all_checks(self) -> tuple[Check, ...]:
        dated = self.event_time is not None
        load = LoadTraits("watched", whole_table=not dated)
        return (
            WatchedSchema(),
            WatchedFreshness(arrives=self.arrives, event_time=self.event_time),
            Volume(
                settings=self.volume,
                load=load,
                dated=dated,
                on_fail=self.volume.on_fail,
                event_time=self.event_time,
                flows=bool(self.arrives and self.arrives.every),
            ),
            WatchedUnique(key=self.key, nullable_key=self.nullable_key, key_window=self.key_window),
            WatchedLoss(key=self.key, may_roll=True, on_fail=self.loss.on_fail),
            self.profile_check(event_time=self.event_time, by_delivery=not dated, whole_table=not dated),
            *self.checks,
        )


class WatchedSettings(MeasuredSettings):
    connection: str | None = Field(None, description="One of dq.yaml's. Default: the only one.")
    table: str = Field(min_length=1, description='A table or a view: mart.orders, or "my.mart".orders.')


SETTINGS = WatchedSettings


@dataclass(frozen=True, eq=False)
class Watched(Table):
    """Someone else's table, which dq measures where it is."""

    settings: MeasuredSettings
    table: str

    @property
    def is_gated(self) -> bool:
        return False

    @property
    def stored_zone(self) -> str | None:
        """Of an event time that has none, if it is not the connection's."""
        return None

    def is_due(self, last: Recorded | None, now: datetime) -> bool:
        """At each deadline, and again while it is not well."""
        if last is None:
            return self.arrives is not None
        status, since = last.result.status, now - last.at
        if status in (Status.WAITING, Status.FAILED):
            return since >= RETRY
        if status is Status.FAILING:
            return since >= RETRY_WHILE_FAILING
        if self.arrives and self.arrives.by:
            return last.at < next(ticks(self.arrives.by, self.calendar.zone, now + timedelta(seconds=1), reverse=True))
        return bool(self.arrives and self.arrives.every and since >= self.arrives.every)

    @property
    def arrives(self) -> Arrives | None:
        return self.settings.arrives

    @property
    def declared_sensitive(self) -> dict[str, bool | None]:
        return dict(self.settings.sensitive)

    @property
    def feed(self) -> Feed:
        settings = self.settings
        return Feed(
            settings.arrives, self.calendar, settings.event_time is not None, settings.volume.on_fail == "report"
        )

    @property
    def summary(self) -> list[str]:
        return [
            f"Watched, not gated: dq measures {self.table} in `{self.connection}`, and cannot hold it.",
            *super().summary,
        ]


S = TypeVar("S", bound=MeasuredSettings)


def measured_settings(file: YamlFile, kind: type[S]) -> S:
    before = IN_A_DATABASE.set(True)
    try:
        settings = file.settings(kind)
    finally:
        IN_A_DATABASE.reset(before)
    file.refuse(settings.problems())
    return settings


def load(loader: Loader) -> None:
    for path in loader.yaml_files("watched"):
        with loader.collecting_errors():
            loader.add(watched_table(*loader.read("watched", path), loader.settings, loader.calendar))


def watched_table(name: TableName, file: YamlFile, project: ProjectSettings, calendar: Calendar) -> Watched:
    settings = measured_settings(file, WatchedSettings)
    connection = project.connection_named(settings.connection, file, ("connection",))
    try:
        adapter_class(project.connections[connection].backend)
    except UsageError as error:
        raise file.error(("connection",), str(error)) from None
    return Watched(
        name=name,
        file=file,
        owner=settings.owner_among(project.owners, file),
        description=settings.description,
        calendar=closed_on(settings.closed, calendar, file),
        inputs=(),
        checks=settings.all_checks(),
        key=settings.key,
        day_column=settings.event_time,
        fingerprint=fingerprint(settings.table, project.connections[connection].timezone),
        was=None,
        settings=settings,
        connection=connection,
        table=settings.table,
    )


def measured_in(connection: str, tables: Iterable[Table]) -> set[object]:
    """The database's names for those of the tables that dq measures through this connection."""
    return {table.table for table in tables if isinstance(table, Watched) and table.connection == connection}
