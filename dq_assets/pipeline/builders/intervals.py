"""SQL over rows that each hold from `valid_from` until just before `valid_to`."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from dq_assets.core.names import DAY, DELIVERY
from dq_assets.core.sql import Sql, join, name, names, same, sql, union, where
from dq_assets.core.timeline import VALID_FROM, VALID_TO, Step
from dq_assets.engines.base import Engine
from dq_assets.engines.dialect import expression
from dq_assets.engines.types import TIMESTAMP
from dq_assets.project.source import SourceSettings


@dataclass(frozen=True)
class Intervals:
    source: SourceSettings
    engine: Engine

    @property
    def _values(self) -> Sql:
        return names(self.source.silver_columns)

    def together(self, *relations: Sql) -> Sql:
        return union(relations, [*self.source.silver_columns, VALID_FROM, VALID_TO])

    def joined_up(self, intervals: Sql) -> Sql:
        """Equal rows that follow one another without a gap become one version."""
        window = sql("(partition by {c} order by valid_from)", c=self._values)
        edges = sql(
            "(select *, lag(valid_to) over {w} is distinct from valid_from as dq_first,"
            " not coalesce(lead(valid_from) over {w} = valid_to, false) as dq_last"
            " from {r} qualify dq_first or dq_last)",
            w=window,
            r=intervals,
        )
        return sql(
            "(select {c}, valid_from, dq_end as valid_to from (select *, case when dq_last then valid_to"
            " else lead(valid_to) over {w} end as dq_end from {edges}) where dq_first)",
            c=self._values,
            w=window,
            edges=edges,
        )

    def cut_off(self, intervals: Sql, at: datetime) -> Sql:
        """As they stood just before that moment."""
        query = "(select {c}, valid_from, least(valid_to, {at}) as valid_to from {r} where valid_from < {at})"
        return sql(query, c=self._values, r=intervals, at=at)

    def of_snapshots(self, bronze: Sql, steps: Sequence[Step], until: datetime | None) -> Sql:
        """Each row holds from its snapshot to the next. The last snapshot holds `until`."""
        ends = [*(step.at for step in steps[1:]), until]
        spans = (
            sql("({c}, {at}, {end})", c=content, at=step.at, end=_moment(end))
            for step, end in zip(steps, ends, strict=True)
            for content in step.contents
        )
        query = (
            "(select {c}, valid_from, valid_to from {r} as b"
            " join (values {spans}) as dq_steps(dq_content, valid_from, valid_to) on {d} = dq_content)"
        )
        return sql(query, c=self._values, r=bronze, spans=join(spans), d=name(DELIVERY))

    def of_merge(self, bronze: Sql, steps: Sequence[Step]) -> Sql:
        """At each moment a key has the row that silver's merge would choose, of those that have begun by then."""
        stated = self._stated(bronze, steps)
        if any(step.overtaken_by for step in steps):
            stated = self._without_blocked(self.engine.materialize(stated))
        if any(step.expires or step.lapses for step in steps):
            intervals = self._with_expiry(self.engine.materialize(stated))
        else:
            intervals = self._until_outranked(stated)
        deleted = self.source.deleted_when
        return where(intervals, sql("not coalesce({e}, false)", e=expression(deleted)) if deleted else None)

    def _stated(self, bronze: Sql, steps: Sequence[Step]) -> Sql:
        """Each row once for each time that it was delivered, with its rank among those of its key."""
        by, start, key = self.source.latest_by, Sql("dq_at"), names(self.source.key)
        listed, lapses = (_listed(n, step) for n, step in enumerate(steps)), _lapses(steps)
        rows = sql(
            "(select b.*, dq_step, dq_at, dq_landed, {expires} as dq_expires, dq_id, dq_low, dq_high from {r} as b"
            " join (values {listed}) "
            "as dq_steps(dq_content, dq_step, dq_at, dq_landed, dq_whole, dq_id, dq_low, dq_high)"
            " on {d} = dq_content{lapses})",
            r=bronze,
            listed=join(listed),
            d=name(DELIVERY),
            lapses=lapses,
            expires=Sql("least(dq_whole, dq_lapses)" if lapses else "dq_whole"),
        )
        if by and self.source.stored_columns[by] in ("DATE", TIMESTAMP):
            start = self._start_by(name(by))
        return sql(
            "(select {c}, valid_from, dq_expires, dq_id, dq_low, dq_high,"
            " row_number() over (partition by {k} order by {order}) as dq_rank"
            " from (select *, {start} as valid_from from {r}) where dq_expires is null or valid_from < dq_expires)",
            c=self._values,
            start=start,
            k=key,
            order=join([*([sql("{by} nulls first", by=name(by))] if by else []), Sql("dq_step")]),
            r=rows,
        )

    def _start_by(self, by: Sql) -> Sql:
        """A marker of deletion may carry the time of the record's last update. Then it holds from when it came."""
        updated = sql("coalesce(cast({by} as timestamptz), dq_at)", by=by)
        if not self.source.deleted_when:
            return updated
        return sql(
            "case when {deleted}"
            " and min(case when not {deleted} then dq_step end) over (partition by {k}, {by}) < dq_step"
            " then case when dq_at > {updated} then dq_at else greatest(dq_landed, {updated}) end else {updated} end",
            deleted=sql("coalesce({e}, false)", e=expression(self.source.deleted_when)),
            k=names(self.source.key),
            by=by,
            updated=updated,
        )

    def _without_blocked(self, stated: Sql) -> Sql:
        """Less the rows of a held delivery that were outranked before silver passed again."""
        query = (
            "(select * from {r} where dq_high = 0 union all"
            " select held.* from (select * from {r} where dq_high > 0) as held anti join {r} as later on {same}"
            " and later.dq_rank > held.dq_rank and later.dq_id >= held.dq_low and later.dq_id <= held.dq_high"
            " and (later.dq_expires is null or held.dq_expires is not null))"
        )
        return sql(query, r=stated, same=same(self.source.key, "held", "later"))

    def _until_outranked(self, stated: Sql) -> Sql:
        query = (
            "(select *, min(valid_from) over (partition by {k} order by dq_rank desc"
            " rows between unbounded preceding and 1 preceding) as valid_to"
            " from {r} qualify valid_to is null or valid_from < valid_to)"
        )
        return sql(query, k=names(self.source.key), r=stated)

    def _with_expiry(self, stated: Sql) -> Sql:
        """When a row's file is replaced by one without its key, the key falls back to the files that still count."""
        every = self.engine.materialize(self._until_outranked(stated))
        lasting = self._until_outranked(where(stated, Sql("dq_expires is null")))
        ended = "(select {c}, valid_from, least(valid_to, dq_expires) as valid_to from {r})"
        resumed = sql(
            "(select {own}, greatest(old.valid_from, gap.dq_expires) as valid_from,"
            " least(old.valid_to, gap.valid_to) as valid_to from {lasting} as old join {gaps} as gap on {same})",
            own=join(sql("old.{c}", c=name(column)) for column in self.source.silver_columns),
            lasting=lasting,
            gaps=where(every, Sql("dq_expires is not null and (valid_to is null or dq_expires < valid_to)")),
            same=same(self.source.key, "old", "gap"),
        )
        return self.together(
            sql(ended, c=self._values, r=every),
            where(resumed, Sql("valid_to is null or valid_from < valid_to")),
        )


def _listed(n: int, step: Step) -> Sql:
    moments = step.at, _moment(step.landed), _moment(step.expires)
    return sql("({row})", row=join([*step.contents, n, *moments, step.delivery, *(step.overtaken_by or (0, 0))]))


def _lapses(steps: Sequence[Step]) -> Sql:
    """A join that gives each row the moment at which its day was stated again. Empty if no day was."""
    rows = [sql("({n}, {day}, {at})", n=n, day=day, at=at) for n, step in enumerate(steps) for day, at in step.lapses]
    query = " left join (values {rows}) as dq_days(dq_of, dq_day, dq_lapses) on dq_of = dq_step and dq_day = {day}"
    return sql(query, rows=join(rows), day=name(DAY)) if rows else Sql("")


def _moment(at: datetime | None) -> Sql:
    return sql("cast({at} as timestamptz)", at=at)
