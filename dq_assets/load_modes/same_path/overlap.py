"""Measure what two deliveries have in common."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from dq_assets.core.days import Day
from dq_assets.core.deliveries import Load
from dq_assets.core.names import DAY
from dq_assets.core.sql import Sql, name, names, sql
from dq_assets.engines.types import TIMESTAMP, is_number
from dq_assets.load_modes.base import LoadSettings
from dq_assets.relations.parquet import ParquetRelation


@dataclass(frozen=True)
class Shared:
    """Counts of records."""

    old: int = 0
    new: int = 0
    both: int = 0
    identical: int = 0
    """Of those in both, the ones in which no value differs."""


@dataclass(frozen=True)
class Overlap:
    total: Shared
    days: Mapping[Day, Shared]
    by_whole_row: bool
    """Nothing tells which record a row is, so one whose amount was corrected looks like another."""
    reaches_later: bool
    """The new one's last event, or last update, is later than the old one's."""
    starts_later: bool
    """All of its events are."""


def measure(source: LoadSettings, bronze: ParquetRelation, old: Load, new: Load) -> Overlap:
    engine, sides = bronze.engine, [bronze.of_slices({load.content}) for load in (old, new)]
    columns = list(source.columns)
    identity = list(source.key) or _likely_key(source, bronze, sides) or columns

    def counted(by: Sequence[str], day: Sql) -> dict[Day, tuple[int, ...]]:
        rows = "select {day} as d, hash({by}) as h, 1 as o, 0 as n from {old} union all"
        rows += " select {day}, hash({by}), 0, 1 from {new}"
        records = f"select d, least(sum(o), {{most}}) as o, least(sum(n), {{most}}) as n from ({rows}) group by d, h"
        query = f"select d, sum(o), sum(n), sum(least(o, n)) from ({records}) group by d"
        most = 1 if source.key else 2**31  # Without a key, two identical rows are two records.
        found = engine.rows(sql(query, day=day, by=names(by), old=sides[0], new=sides[1], most=most))
        return {day: tuple(map(int, counts)) for day, *counts in found}

    def shared(day: Sql) -> dict[Day, Shared]:
        records, rows = counted(identity, day), counted(columns, day)
        return {day: Shared(old, new, both, identical=rows[day][2]) for day, (old, new, both) in records.items()}

    times = [c for c in (source.event_time, source.latest_by) if c]
    spans = [[engine.row(sql("select min({c}), max({c}) from {r}", c=name(c), r=r)) for r in sides] for c in times]
    known = [(before, after) for before, after in spans if before[1] is not None and after[1] is not None]
    return Overlap(
        shared(Sql("cast(null as date)")).get(None, Shared()),
        shared(name(DAY)) if source.event_time else {},
        by_whole_row=identity is columns,
        reaches_later=any(after[1] > before[1] for before, after in known),
        starts_later=any(after[0] > before[1] for before, after in known),
    )


def shares_a_key(source: LoadSettings, bronze: ParquetRelation, one: Load, other: Load) -> bool:
    """Whatever the day or time in the key, which each snapshot may have afresh. True if that cannot be told."""
    key = [column for column in source.key if source.columns[column] not in ("DATE", TIMESTAMP)]
    sides = {side: bronze.of_slices({load.content}) for side, load in (("a", one), ("b", other))}
    query = "select 1 from (select {k} from {a} intersect select {k} from {b}) limit 1"
    return not key or bool(bronze.engine.rows(sql(query, k=names(key), **sides)))


def _likely_key(source: LoadSettings, bronze: ParquetRelation, sides: Sequence[Sql]) -> list[str]:
    """All that is not an amount, if that tells each delivery's rows apart. A first column may be a numeric id."""
    columns = source.columns
    labels = [column for column, kind in columns.items() if not is_number(kind)]
    first = [column for column, kind in list(columns.items())[:1] if kind == "BIGINT"]
    for key in ([*first, *labels], labels):
        query = "select count(*) = count(distinct hash({k})) from {r}"
        if key and key != list(columns) and all(bronze.engine.row(sql(query, k=names(key), r=r))[0] for r in sides):
            return key
    return []
