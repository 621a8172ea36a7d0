"""Note which of the days that a source's table was serving its new version changes, by how much and by which file."""

from dq_assets.core import column_names, quoting
from dq_assets.core.accounts import Restatement
from dq_assets.core.days import parse_day
from dq_assets.core.names import DAY
from dq_assets.core.sql import name, sql
from dq_assets.pipeline.builders.staged import StagedVersion
from dq_assets.pipeline.planning.silver import SilverPlan

DAYS_TOTALLED = 62
"""Only the newest restated days get the sum of an amount, so that a rebuild does not read the table twice more."""


def restated_days(plan: SilverPlan, staged: StagedVersion) -> tuple[Restatement, ...]:
    context, finished = staged.context, plan.served.provenance.watermarks.finished
    if not context.served or plan.from_scratch or not context.served.same_shape(context.rows):
        return ()
    before, after = context.served, context.rows
    days = sorted(day for day in map(parse_day, staged.changed) if day and day in before.counts)
    days = [day for day in days if finished and day <= finished]  # A day that is still coming in is not restated.
    amount = next((c for c, kind in after.columns.items() if _is_an_amount(c, kind)), None)
    sums: list[dict[object, float]] = [{}, {}]
    if amount and days:
        query = "select {d}, cast(sum({c}) as double) from {r} group by 1"
        sides = (side.on(days[-DAYS_TOTALLED:]) for side in (before, after))
        sums = [dict(context.engine.rows(sql(query, d=name(DAY), c=name(amount), r=rows))) for rows in sides]
    causes = [*plan.fresh, *plan.withdrawn_loads]
    return tuple(
        Restatement(
            plan.served.number + 1,
            day,
            (before.counts[day], after.counts.get(day, 0)),
            tuple(dict.fromkeys(load.path for load in [x for x in causes if day in x.stats.days] or causes)),
            {amount: (sums[0][day] or 0, sums[1].get(day) or 0)} if amount and day in sums[0] else {},
        )
        for day in days
    )


def _is_an_amount(column: str, kind: str) -> bool:
    is_money = kind.startswith("DECIMAL") or (kind == "BIGINT" and column_names.MONEY(column))
    return bool(is_money) and not quoting.current().sensitive(column)
