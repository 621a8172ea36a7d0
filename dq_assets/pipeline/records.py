"""A source's records, from the deliveries that count."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from dq_assets.core.deliveries import Load
from dq_assets.core.names import DAY, DELIVERY
from dq_assets.core.sql import (
    Sql,
    all_of,
    any_of,
    join,
    name,
    names,
    one_of,
    sql,
    union,
    where,
    with_keys,
    without_keys,
)
from dq_assets.engines.dialect import expression
from dq_assets.pipeline.change import Change
from dq_assets.pipeline.counting import ActiveLoads
from dq_assets.pipeline.draft import BuiltRows
from dq_assets.project.tables import Silver
from dq_assets.relations.parquet import ParquetRelation
from dq_assets.storage.snapshot import Day, Snapshot, day_of, slice_of
from dq_assets.storage.stage import batches


@dataclass(frozen=True)
class Records:
    table: Silver
    change: Change
    bronze: ParquetRelation
    loads: tuple[Load, ...]
    counting: ActiveLoads

    def from_bronze(self, days: Collection[Day] | None) -> BuiltRows:
        """These days, or all, from the deliveries alone."""
        if self.table.source.load != "merge":
            return self._write(days, self.delivered)
        self.change.working("finding keys with several versions")
        key = self.table.key
        versions = self.bronze.engine.materialize(self.bronze.contested(key))

        def untouched(days: Collection[Day]) -> Sql:
            return without_keys(self.delivered(days), key, where(versions, one_of(name(DAY), days)))

        return self._merged(days, untouched, versions, self.loads)

    def with_fresh(self, fresh: Sequence[Load]) -> BuiltRows:
        """Only the days that these loads can change."""
        days = {day for load in fresh for day in load.stats.by_day}
        if self.table.source.load == "snapshot":
            return self.from_bronze(None)
        if self.table.source.load == "append":
            return self.from_bronze(days | {None})
        if sum(load.stats.rows for load in fresh) > max(self.bronze.snapshot.rows // 2, 1_000_000):
            return self.from_bronze(None)
        engine, key, window = self.bronze.engine, self.table.key, self.table.source.key_window
        contents = {load.content for load in fresh}
        keys = sql("(select {k} from {r})", k=names(key), r=self.bronze.of_slices(contents))
        rivals = self.loads
        if window and (start := min(filter(None, days), default=None)):
            rivals = tuple(x for x in rivals if x in fresh or max(x.stats.days, default=start) >= start - window)
        files = self.bronze.near(key, keys, self.bronze.snapshot.holding({load.content for load in rivals}))
        near = {content for file in files for content in file.slices}
        rivals = tuple(load for load in rivals if load.content in near)
        versions = engine.materialize(with_keys(self.bronze.of_slices({x.content for x in rivals}, files), key, keys))
        days = {day for (day,) in engine.rows(sql("select distinct {d} from {v}", d=name(DAY), v=versions))}
        served = self.change.context(
            self.change.served.snapshots, frozenset(), self.change.served.provenance.watermarks
        )
        return self._merged(
            days, lambda days: without_keys(served.with_quarantined(set(days)), key, versions), versions, rivals
        )

    def delivered(self, days: Collection[Day]) -> Sql:
        """The bronze rows of these days that count."""
        contents = {content for day in days for content in self._by_day.get(day, ())}
        conditions = [one_of(name(DAY), sorted(days, key=str))]
        for content in sorted(contents & self.counting.replaced_days.keys()):
            gone = one_of(name(DAY), sorted(self.counting.replaced_days[content], key=str))
            conditions.append(any_of([sql("{d} <> {c}", d=name(DELIVERY), c=content), sql("not {gone}", gone=gone)]))
        return where(self.bronze.of_slices(contents), all_of(conditions))

    def _merged(
        self,
        days: Collection[Day] | None,
        untouched: Callable[[Collection[Day]], Sql],
        versions: Sql,
        loads: Sequence[Load],
    ) -> BuiltRows:
        """The `untouched` rows, and for each other key the latest of its `versions`."""
        source, columns = self.table.source, names(self._columns)
        counting = {load.content for load in self.counting.loads}
        loads = [load for load in loads if load.content in counting]
        ranks = join([sql("({c}, {n})", c=load.content, n=n) for n, load in enumerate(loads)] or [Sql("('', 0)")])
        latest_first = [sql("{c} desc nulls last", c=name(source.latest_by))] if source.latest_by else []
        winners = sql(
            "(select {c} from {versions} as v join (values {ranks}) as ranks(dq_content, dq_rank) on {d} = dq_content"
            " qualify row_number() over (partition by {k} order by {order}) = 1)",
            c=columns,
            versions=versions,
            ranks=ranks,
            d=name(DELIVERY),
            k=names(source.key),
            order=join([*latest_first, Sql("dq_rank desc")]),
        )
        winners = self.bronze.engine.materialize(winners)
        alive = sql("not coalesce({e}, false)", e=expression(source.deleted_when)) if source.deleted_when else None

        def rows_on(days: Collection[Day]) -> Sql:
            return where(union([untouched(days), where(winners, one_of(name(DAY), days))], self._columns), alive)

        return self._write(days, rows_on)

    def _write(self, days: Collection[Day] | None, rows_on: Callable[[Collection[Day]], Sql]) -> BuiltRows:
        sizes: Counter[str] = Counter()
        for day in self._by_day if days is None else days:
            sizes[slice_of(day)] = sum(self._by_day.get(day, {}).values())
        groups = batches(dict(sorted(sizes.items())))
        relations: Iterable[Sql] = (union([rows_on([day_of(s) for s in group])], self._columns) for group in groups)
        files = self.change.stage.write(relations, self.table.day_column, self.change.working)
        return BuiltRows(Snapshot(self._columns, self.table.day_column, tuple(files)), set(sizes), whole=days is None)

    @cached_property
    def _columns(self) -> dict[str, str]:
        return self.table.source.silver_columns

    @cached_property
    def _by_day(self) -> dict[Day, dict[str, int]]:
        """How many rows each load that counts has on each day."""
        found: dict[Day, dict[str, int]] = {}
        for load in self.counting.loads:
            for day, rows in load.stats.by_day.items():
                if day not in self.counting.replaced_days.get(load.content, ()):
                    found.setdefault(day, {})[load.content] = rows
        return found
