"""Note which of the days that a source's table was serving its new version changes, by how much and by which file."""

from collections.abc import Sequence
from datetime import date

from dq_assets.core import column_names, quoting
from dq_assets.core.accounts import Restatement
from dq_assets.core.days import parse_day
from dq_assets.core.names import DAY
from dq_assets.core.sql import join, name, sql
from dq_assets.pipeline.builders.staged import StagedVersion
from dq_assets.pipeline.planning.silver import SilverPlan
from dq_assets.relations.base import Relation

DAYS_TOTALLED = 62
"""Only the newest restated days get the sum of an amount, so that a rebuild does not read the table twice more."""
AMOUNTS_TOTALLED = 3
"""The last of its columns that are amounts, since a row's total usually follows its parts."""


def restated_days(plan: SilverPlan, staged: StagedVersion) -> tuple[Restatement, ...]:
    context, finished = staged.context, plan.served.provenance.watermarks.finished
    if not context.served or plan.from_scratch or not context.served.same_shape(context.rows):
        return ()
    before, after = context.served, context.rows
    days = sorted(day for day in map(parse_day, staged.changed) if day and day in before.counts)
    days = [day for day in days if finished and day <= finished]  # A day that is still coming in is not restated.
    amounts = [column for column, kind in after.columns.items() if _is_an_amount(column, kind)][-AMOUNTS_TOTALLED:]
    old, new = (_sums(side, days[-DAYS_TOTALLED:], amounts) for side in (before, after))
    causes = [*plan.fresh, *plan.withdrawn_loads]
    return tuple(
        Restatement(
            plan.served.number + 1,
            day,
            (before.counts[day], after.counts.get(day, 0)),
            tuple(dict.fromkeys(load.path for load in [x for x in causes if day in x.stats.days] or causes)),
            {c: (was, now) for c, was in old.get(day, {}).items() if (now := new.get(day, {}).get(c, 0)) != was},
        )
        for day in days
    )


def _sums(rows: Relation, days: Sequence[date], amounts: Sequence[str]) -> dict[date, dict[str, float]]:
    if not days or not amounts:
        return {}
    sums = join(sql("cast(coalesce(sum({c}), 0) as double)", c=name(column)) for column in amounts)
    found = rows.engine.rows(sql("select {d}, {sums} from {r} group by 1", d=name(DAY), sums=sums, r=rows.on(days)))
    return {day: dict(zip(amounts, values, strict=True)) for day, *values in found}


def _is_an_amount(column: str, kind: str) -> bool:
    is_money = kind.startswith("DECIMAL") or (kind == "BIGINT" and column_names.MONEY(column))
    return bool(is_money) and not quoting.current().sensitive(column)
