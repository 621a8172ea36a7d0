"""`load: merge`: the table has the latest version of each key, unless that is deleted."""

from collections.abc import Collection, Iterable, Sequence

from dq_assets.core.days import Day
from dq_assets.core.deliveries import Load
from dq_assets.core.names import DAY, DELIVERY
from dq_assets.core.sql import Sql, join, name, names, one_of, sql, union, where, with_keys, without_keys
from dq_assets.engines.dialect import expression
from dq_assets.load_modes.base import ActiveLoads, DeliveredRows, LoadHistory, LoadMode, Rewrite, RowsOn, Upsert
from dq_assets.load_modes.same_path import follow_paths

LARGE_DELIVERY = 1_000_000
"""In rows. If more than this and half of bronze come at once, rebuilding is quicker than looking their keys up."""


class Merge(LoadMode):
    kind = "merge"
    merges_keys = True
    takes = ("latest_by", "deleted_when", "same_path", "key_window")

    def active_loads(self, history: LoadHistory) -> ActiveLoads:
        return follow_paths(self.source, history)

    def rebuild(self, delivered: DeliveredRows, days: Collection[Day] | None) -> Rewrite:
        bronze, key = delivered.bronze, self.source.key
        versions = bronze.engine.materialize(bronze.contested(key))

        def untouched(days: Collection[Day]) -> Sql:
            return without_keys(delivered.on(days), key, where(versions, one_of(name(DAY), days)))

        return Rewrite(days, self._merged(untouched, self._winners(delivered, versions, delivered.loads)))

    def add(self, delivered: DeliveredRows, fresh: Sequence[Load], served: RowsOn) -> Rewrite:
        """Old versions of the fresh keys come from bronze, so that a deleted key cannot return by a stale row."""
        bronze, key = delivered.bronze, self.source.key
        if sum(load.stats.rows for load in fresh) > max(bronze.row_count // 2, LARGE_DELIVERY):
            return self.rebuild(delivered, None)

        keys = sql("(select {k} from {r})", k=names(key), r=bronze.of_slices(_contents(fresh)))
        rivals = self._within_the_window(delivered.loads, fresh)
        files = bronze.near(key, keys, bronze.snapshot.holding(_contents(rivals)))
        near = {content for file in files for content in file.slices}
        rivals = [load for load in rivals if load.content in near]
        versions = bronze.engine.materialize(with_keys(bronze.of_slices(_contents(rivals), files), key, keys))
        days = {day for (day,) in bronze.engine.rows(sql("select distinct {d} from {v}", d=name(DAY), v=versions))}

        def untouched(days: Collection[Day]) -> Sql:
            return without_keys(served(days), key, versions)

        winners = self._winners(delivered, versions, rivals)
        return Rewrite(days, self._merged(untouched, winners), Upsert(versions, where(winners, self._alive)))

    def _within_the_window(self, loads: Sequence[Load], fresh: Sequence[Load]) -> Sequence[Load]:
        start = min((day for load in fresh for day in load.stats.days), default=None)
        if not self.source.key_window or not start:
            return loads
        since = start - self.source.key_window
        return [load for load in loads if load in fresh or max(load.stats.days, default=start) >= since]

    def _merged(self, untouched: RowsOn, winners: Sql) -> RowsOn:
        def rows_on(days: Collection[Day]) -> Sql:
            return where(union([untouched(days), where(winners, one_of(name(DAY), days))], self._columns), self._alive)

        return rows_on

    def _winners(self, delivered: DeliveredRows, versions: Sql, loads: Sequence[Load]) -> Sql:
        """For each key the latest of its `versions` that counts, deleted or not."""
        active = _contents(delivered.active.loads)
        latest = self._latest(versions, [load for load in loads if load.content in active])
        return delivered.bronze.engine.materialize(latest)

    def _latest(self, versions: Sql, loads: Sequence[Load]) -> Sql:
        ranks = [sql("({c}, {n})", c=load.content, n=n) for n, load in enumerate(loads)]
        latest_first = [sql("{c} desc nulls last", c=name(self.source.latest_by))] if self.source.latest_by else []
        return sql(
            "(select {c} from {versions} as v join (values {ranks}) as ranks(dq_content, dq_rank) on {d} = dq_content"
            " qualify row_number() over (partition by {k} order by {order}) = 1)",
            c=names(self._columns),
            versions=versions,
            ranks=join(ranks or [Sql("('', 0)")]),
            d=name(DELIVERY),
            k=names(self.source.key),
            order=join([*latest_first, Sql("dq_rank desc")]),
        )

    @property
    def _alive(self) -> Sql | None:
        deleted = self.source.deleted_when
        return sql("not coalesce({e}, false)", e=expression(deleted)) if deleted else None

    @property
    def _columns(self) -> list[str]:
        return [*self.source.columns, DAY]


def _contents(loads: Iterable[Load]) -> set[str]:
    return {load.content for load in loads}
