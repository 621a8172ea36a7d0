"""Watched table: no key is NULL or repeated. Its SQL is of the plain kind that every database plans well."""

from dataclasses import replace

from dq_assets.checks.base import Verdict
from dq_assets.checks.context import CheckContext
from dq_assets.checks.kinds.unique import Unique, repeats_among
from dq_assets.core.deliveries import Fault
from dq_assets.core.sql import Sql, all_of, any_of, name, one_of, sql, where


class WatchedUnique(Unique):
    def judge(self, context: CheckContext) -> Verdict:
        if not self.key:
            return Verdict.skip("no key is declared")
        engine, judged = context.engine, context.written()
        rows, nulls = engine.row(sql("select count(*), count_if({null}) from {r}", null=self._null(), r=judged))
        if not rows:
            return Verdict.skip("no row is recent")
        if nulls:
            return self._null_keys(engine, judged, nulls, rows)
        fault, keys = repeats_among(engine, self._sharing_a_key(context), self.key, context.day_column)
        if fault:
            each = (all_of(one_of(name(c), [value]) for c, value in zip(self.key, key, strict=True)) for key in keys)
            return self._failure(replace(fault, sample=engine.sample(where(context.rows.all(), any_of(each)))), rows)
        return self._success(rows)

    def _sharing_a_key(self, context: CheckContext) -> Sql:
        """The rows being judged, and any older one that may have one of their keys."""
        days, key = set(context.rows.counts), [column.lower() for column in self.key]
        if days <= context.days or (context.day_column or "").lower() in key:
            return context.written()
        among = context.rows.on(self._within_window(days, context)) if self.key_window else context.rows.all()
        never_null = (name(column) for column in self.key if column not in self.nullable_key)
        same = all_of(sql("dq_new.{c} = dq_old.{c}", c=column) for column in never_null)
        query = "(select * from {among} as dq_old where exists (select 1 from {new} as dq_new where {same}))"
        return sql(query, among=among, new=context.written(), same=same)

    def _failure(self, fault: Fault, rows: int) -> Verdict:
        remedy = "Have the table's owner remove the copies, or declare the key that it really has"
        return replace(super()._failure(fault, rows), remedy=remedy)
