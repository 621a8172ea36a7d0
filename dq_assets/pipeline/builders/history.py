"""Stage a source's history table: each version of each key, from the deliveries that silver has taken in.

Each of its rows holds from `valid_from` until just before `valid_to`.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from dq_assets.core.deliveries import VALID_FROM, VALID_TO, Step
from dq_assets.core.names import DAY, DELIVERY
from dq_assets.core.sql import Sql, empty, join, name, names, same, sql, union, where, with_keys, without_keys
from dq_assets.engines.base import Engine
from dq_assets.engines.dialect import expression
from dq_assets.engines.types import TIMESTAMP
from dq_assets.pipeline.builders.build import Build
from dq_assets.pipeline.builders.recheck_days import days_to_revisit
from dq_assets.pipeline.builders.staged import BuiltRows, StagedVersion, assemble
from dq_assets.pipeline.planning.history import HistoryPlan
from dq_assets.project.source import SourceSettings
from dq_assets.relations.parquet import ParquetRelation
from dq_assets.state.versions import SilverProvenance
from dq_assets.storage.snapshot import Snapshot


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


ROWS_AT_ONCE = 10_000_000
"""Of snapshots. A long run of them is taken in a few at a time."""


def stage_history(plan: HistoryPlan, build: Build) -> StagedVersion:
    built = None
    if rows := history_rows(plan, build):
        files = build.staging.rows.write([rows], None, build.working)
        built = BuiltRows(Snapshot(plan.table.source.history_columns, None, tuple(files)), {""}, whole=True)
    source = plan.silver.provenance
    taken_in = SilverProvenance(source.silver.taken_in)
    provenance = replace(plan.served.provenance, timeline=plan.steps, silver=taken_in, watermarks=source.watermarks)
    return assemble(build, built, provenance)


def history_rows(plan: HistoryPlan, build: Build) -> Sql | None:
    """All of them, before any go to quarantine. None if they are as they were."""
    source = plan.table.source
    served = None if plan.rebuilds else build.served_context().with_quarantined({None})
    if served and not plan.differing:
        return served if days_to_revisit(build) or plan.clock_moved(plan.table.clock) else None
    if not plan.steps:
        return empty(source.history_columns)
    if not served:
        build.working("going through all deliveries")
    bronze = build.run.relation(plan.table.bronze, plan.bronze.snapshots.rows)
    follow = _follow_snapshots if source.load_traits.whole_table else _follow_merge
    return follow(plan, Intervals(source, build.engine), bronze, served)


def _follow_snapshots(plan: HistoryPlan, intervals: Intervals, bronze: ParquetRelation, served: Sql | None) -> Sql:
    """The served versions stand up to the first step that differs, so only the snapshots from there on are read."""
    since = min(step.at for step in (plan.differing if served else plan.steps))
    before, steps = [s for s in plan.steps if s.at < since], [s for s in plan.steps if s.at >= since]
    if before and (not steps or steps[0].at > since):  # A snapshot has gone, and the one before it lasts longer.
        steps.insert(0, replace(before[-1], at=since))
    since = steps[0].at
    versions = intervals.cut_off(served if served and before else empty(plan.table.source.history_columns), since)
    ended = []
    for batch, until in _batches(steps, bronze):
        start = batch[0].at
        ended.append(where(versions, sql("valid_to < {at}", at=start)))
        stated = intervals.of_snapshots(bronze.of_slices(_contents(batch)), batch, until)
        versions = intervals.joined_up(intervals.together(where(versions, sql("valid_to = {at}", at=start)), stated))
        versions = bronze.engine.materialize(versions) if until else versions
    return intervals.together(*ended, versions)


def _batches(steps: Sequence[Step], bronze: ParquetRelation) -> Iterator[tuple[list[Step], datetime | None]]:
    """Each with the moment at which the next begins."""
    batch, rows = list[Step](), 0
    for step in steps:
        if rows >= ROWS_AT_ONCE:
            yield batch, step.at
            batch, rows = [], 0
        batch.append(step)
        rows += sum(bronze.snapshot.slices.get(content, 0) for content in step.contents)
    yield batch, None


def _follow_merge(plan: HistoryPlan, intervals: Intervals, bronze: ParquetRelation, served: Sql | None) -> Sql:
    """The keys of the steps that differ are looked up in bronze, and their versions worked out afresh."""
    if not served:
        return intervals.joined_up(intervals.of_merge(bronze.all(), plan.steps))
    key, contents = plan.table.source.key, _contents(plan.steps)
    keys = sql("(select {k} from {r})", k=names(key), r=bronze.of_slices(_contents(plan.differing)))
    files = bronze.near(key, keys, bronze.snapshot.holding(contents))
    near = {content for file in files for content in file.slices}
    steps = [step for step in plan.steps if near.intersection(step.contents)]
    untouched = without_keys(served, key, keys)
    if not steps:
        return untouched
    stated = intervals.of_merge(with_keys(bronze.of_files(files), key, keys), steps)
    return intervals.together(untouched, intervals.joined_up(stated))


def _contents(steps: Iterable[Step]) -> set[str]:
    return {content for step in steps for content in step.contents}
