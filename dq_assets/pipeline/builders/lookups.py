"""`lookups`: when a table that a model looks keys up in changes, find the days that hold the changed keys."""

from dq_assets.core.days import Day
from dq_assets.core.names import TableName
from dq_assets.core.sql import names, sql
from dq_assets.pipeline.builders.build import Build
from dq_assets.project.tables import Model


def days_holding_changed_keys(model: Model, build: Build, lookup: TableName) -> set[Day] | None:
    """None if that cannot be told."""
    key, now = model.settings.lookups[lookup], build.others[lookup].rows
    holders = [build.others[table].rows for table in model.by_day if build.others[table].rows.has(key)]
    before = build.others[lookup].before() if holders else None
    if before is None or not before.same_shape(now):
        return None
    keys = sql(
        "(select distinct {k} from ((select * from {a} except all select * from {b})"
        " union all (select * from {b} except all select * from {a})))",
        k=names(key),
        a=before.all(),
        b=now.all(),
    )
    return {day for rows in holders for day in rows.days_holding(key, keys)}
