"""What a load mode is. To add one, write one module in this package with a subclass of `LoadMode`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import cache, cached_property
from typing import ClassVar

from dq_assets.core.days import Day
from dq_assets.core.deliveries import Ambiguity, Load, LoadTraits, Replacement
from dq_assets.core.kinds import kinds_of
from dq_assets.core.names import DAY, DELIVERY
from dq_assets.core.sql import Sql, all_of, any_of, name, one_of, sql, where
from dq_assets.engines.queries import Columns
from dq_assets.relations.parquet import ParquetRelation
from dq_assets.state.versions import Provenance


@dataclass(frozen=True)
class LoadSettings:
    """Those of a source's settings that decide which rows it has."""

    traits: LoadTraits
    columns: Columns
    key: tuple[str, ...]
    event_time: str | None
    latest_by: str | None
    deleted_when: str | None
    same_path: str | None
    same_day: str | None
    key_window: timedelta | None
    parts: int
    """How many files make one delivery."""


@dataclass(frozen=True)
class LoadHistory:
    """Everything that a source has delivered, and what the served version made of it."""

    bronze: ParquetRelation
    loads: tuple[Load, ...]
    """In the order they rank."""
    served: Provenance
    afresh: bool
    """What was concluded for the served version may not hold, as after an edit."""
    today: date


@dataclass(frozen=True)
class ActiveLoads:
    """The deliveries that count, and for which days."""

    loads: tuple[Load, ...]
    """In the order they rank."""
    replaced_days: Mapping[str, set[Day]] = field(default_factory=dict)
    """For some of those, the days on which a later one counts instead."""
    replacements: tuple[Replacement, ...] = ()
    ambiguities: tuple[Ambiguity, ...] = ()
    left_out: Load | None = None
    """A delivery that looks like another part of the one that counts."""
    rebuild: bool = False
    """Others count than for the served version, in a way that the new deliveries' days do not cover."""


@dataclass(frozen=True)
class DeliveredRows:
    """The bronze rows that count."""

    bronze: ParquetRelation
    loads: tuple[Load, ...]
    active: ActiveLoads

    @cached_property
    def by_day(self) -> dict[Day, dict[str, int]]:
        """How many rows each content has on each day."""
        found: dict[Day, dict[str, int]] = {}
        for load in self.active.loads:
            for day, rows in load.stats.by_day.items():
                if day not in self.active.replaced_days.get(load.content, ()):
                    found.setdefault(day, {})[load.content] = rows
        return found

    def on(self, days: Collection[Day]) -> Sql:
        contents = {content for day in days for content in self.by_day.get(day, ())}
        conditions = [one_of(name(DAY), sorted(days, key=str))]
        for content in sorted(contents & self.active.replaced_days.keys()):
            gone = one_of(name(DAY), sorted(self.active.replaced_days[content], key=str))
            conditions.append(any_of([sql("{d} <> {c}", d=name(DELIVERY), c=content), sql("not {gone}", gone=gone)]))
        return where(self.bronze.of_slices(contents), all_of(conditions))


RowsOn = Callable[[Collection[Day]], Sql]


@dataclass(frozen=True)
class Upsert:
    """The served rows that have one of `keys` go, and `rows` come."""

    keys: Sql
    rows: Sql


@dataclass(frozen=True)
class Rewrite:
    days: Collection[Day] | None
    """None for the whole table."""
    rows_on: RowsOn
    """The table's rows for some of those days."""
    upsert: Upsert | None = None
    """The same change, if it can be told by key."""


@dataclass(frozen=True)
class LoadMode(ABC):
    kind: ClassVar[str]
    merges_keys: ClassVar[bool] = False
    whole_table: ClassVar[bool] = False
    """See `LoadTraits` for these two."""
    takes: ClassVar[tuple[str, ...]] = ()
    """The settings that it allows, of those that only some modes do."""

    source: LoadSettings

    @classmethod
    def traits(cls) -> LoadTraits:
        return LoadTraits(cls.kind, cls.merges_keys, cls.whole_table)

    @abstractmethod
    def active_loads(self, history: LoadHistory) -> ActiveLoads: ...

    def rebuild(self, delivered: DeliveredRows, days: Collection[Day] | None) -> Rewrite:
        """These days, or all, from the deliveries alone."""
        return Rewrite(days, delivered.on)

    def add(self, delivered: DeliveredRows, fresh: Sequence[Load], served: RowsOn) -> Rewrite:
        """What the fresh deliveries change. It must leave the table as rebuilding all of it would."""
        return self.rebuild(delivered, None)


@cache
def load_modes() -> dict[str, type[LoadMode]]:
    return kinds_of(LoadMode, "dq_assets.load_modes")  # type: ignore[type-abstract]
