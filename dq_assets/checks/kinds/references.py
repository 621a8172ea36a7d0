"""`references: {columns: [sku], table: silver.products}`"""

from collections.abc import Iterable, Sequence
from typing import Self

from pydantic import Field, model_validator

from dq_assets.checks.context import CheckContext
from dq_assets.checks.row_checks import ROW, RowCheck
from dq_assets.core.days import Day
from dq_assets.core.errors import QueryError
from dq_assets.core.names import TableName
from dq_assets.core.results import Sample
from dq_assets.core.settings import Names, Settings
from dq_assets.core.sql import Sql, all_of, day_in, join, name, names, sql, where
from dq_assets.engines.queries import as_sample
from dq_assets.relations.base import Relation
from dq_assets.relations.keys import as_key

ORPHANS_KEPT = 1000
MOST_LISTED = 10_000
"""Of keys in one query, when the target is in another database."""


class Target(Settings):
    columns: Names = Field(min_length=1)
    table: TableName
    to: Names = ()
    """The columns' names in that table, if they differ."""

    @model_validator(mode="after")
    def _pairs_up(self) -> Self:
        if self.to and len(self.to) != len(self.columns):
            raise ValueError("`to` needs as many names as `columns`")
        return self


class References(RowCheck):
    kind = "references"
    plain_failure = "Some rows refer to something unknown"

    references: Target

    def tables(self) -> Iterable[TableName]:
        return [self.references.table]

    def passes(self, context: CheckContext) -> Sql:
        columns = self.references.columns
        if self._is_elsewhere(context):
            return self._matched(context, context.with_quarantined(context.days or set(context.rows.counts)))
        exists = self._exists(context)
        if context.engine.is_remote:  # A database joins for `where not exists`, and may loop for any other.
            query = "select distinct {c} from {r} as {row} where {whole} and not {exists} limit {n}"
            parts = {"c": names(columns), "r": context.written(), "row": ROW, "whole": self._whole(), "exists": exists}
            if len(orphans := context.engine.rows(sql(query, **parts, n=MOST_LISTED + 1))) <= MOST_LISTED:
                return self._listed(orphans, are_orphans=True)
        return exists

    def revisits(self, context: CheckContext) -> Iterable[Day]:
        """Days with a row whose target went away, or with a quarantined row whose target has come."""
        if not self._other(context):
            return context.counts_with_quarantined() if context.days else ()
        target = context.others[self.references.table]
        if self._is_elsewhere(context):
            return self._days_out_of_step(context)
        if context.engine.is_remote:
            query = "select distinct {d} from {r} as {row} where {applies} and not {exists}"
            parts = {"applies": self.applies(context.engine), "exists": self._exists(context), "row": ROW}
            found = context.engine.rows(sql(query, d=day_in(context.day_column), r=context.rows.all(), **parts))
            return {day for (day,) in found}
        if not target.changed:
            return ()
        if (then := target.before()) is None or not then.has(self.references.to or self.references.columns):
            return context.counts_with_quarantined()
        before, now = self._keys(then), self._keys(target.rows)
        days = context.rows.days_holding(self.references.columns, _except(before, now))
        if self.quarantines and context.quarantined:
            days |= context.quarantined.days_holding(self.references.columns, _except(now, before))
        return days

    def complaint(self) -> str:
        return f"have no match in {self.references.table}"

    def culprits(self) -> Sequence[str]:
        return self.references.columns

    def sample(self, context: CheckContext, failing: Sql) -> Sample:
        """Each unmatched key with its number of rows: the catalog's `dq_orphans`."""
        columns = self.references.columns
        query = "select {c}, count(*) from {f} group by {c} order by count(*) desc, {c} limit {n}"
        found = context.engine.rows(sql(query, c=names(columns), f=failing, n=ORPHANS_KEPT))
        return as_sample([*columns, "_rows"], found)

    def _other(self, context: CheckContext) -> bool:
        return self.references.table != context.table

    def _exists(self, context: CheckContext) -> Sql:
        match = all_of(sql("dq_target.{c} = {row}.{c}", c=name(column), row=ROW) for column in self.references.columns)
        targets = self._keys(context.others[self.references.table].rows if self._other(context) else context.rows)
        return sql("exists (select 1 from {targets} as dq_target where {match})", targets=targets, match=match)

    def _is_elsewhere(self, context: CheckContext) -> bool:
        return self._other(context) and context.others[self.references.table].rows.engine is not context.engine

    def _matched(self, context: CheckContext, rows: Sql) -> Sql:
        """A condition that holds for those of the rows that have a match. The target's keys stream past theirs."""
        columns, target = self.references.columns, context.others[self.references.table].rows
        own = context.engine.stream(sql("select distinct {c} from {r}", c=names(columns), r=where(rows, self._whole())))
        orphans, matched = {tuple(map(as_key, key)): key for key in own}, list[Sequence[object]]()
        theirs = sql("select {c} from {t}", c=names(self.references.to or columns), t=target.all())
        for key in target.engine.stream(theirs) if orphans else ():
            if (found := orphans.pop(tuple(map(as_key, key)), None)) and len(matched) <= MOST_LISTED:
                matched.append(found)
        listed, are_orphans = (list(orphans.values()), True) if len(orphans) <= len(matched) else (matched, False)
        if len(listed) > MOST_LISTED:
            raise QueryError(f"{len(orphans):,} keys have no match in {self.references.table}, too many to list")
        return self._listed(listed, are_orphans)

    def _listed(self, keys: Sequence[Sequence[object]], are_orphans: bool) -> Sql:
        values = join(sql("({k})", k=join(key)) for key in keys)
        among = sql("({c}) in ({values})", c=names(self.references.columns), values=values) if keys else Sql("false")
        return all_of([self._whole(), sql("not ({c})", c=among) if are_orphans else among])

    def _whole(self) -> Sql:
        return all_of(sql("{c} is not null", c=name(column)) for column in self.references.columns)

    def _days_out_of_step(self, context: CheckContext) -> set[Day]:
        """Nobody knows what the target was like before, so every day's keys are looked up."""
        days = set[Day]()
        for rows, out_of_step in ((context.rows, False), (context.quarantined if self.quarantines else None, True)):
            if rows and rows.row_count:
                found = sql(
                    "select distinct {d} from {r} where {applies} and ({matched}) = {out}",
                    d=day_in(rows.day_column),
                    r=rows.all(),
                    applies=self.applies(context.engine),
                    matched=self._matched(context, rows.all()),
                    out=out_of_step,
                )
                days |= {day for (day,) in context.engine.rows(found)}
        return days

    def _keys(self, target: Relation) -> Sql:
        pairs = zip(self.references.to or self.references.columns, self.references.columns, strict=True)
        chosen = join(sql("dq_keys.{theirs} as {ours}", theirs=name(theirs), ours=name(ours)) for theirs, ours in pairs)
        return sql("(select {chosen} from {t} as dq_keys)", chosen=chosen, t=target.all())


def _except(left: Sql, right: Sql) -> Sql:
    return sql("(select * from {a} except select * from {b})", a=left, b=right)
