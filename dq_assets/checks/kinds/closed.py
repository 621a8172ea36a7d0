"""After `dq close`: no row of a closed day comes, goes or changes, unless someone accepts that as a restatement."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal
from itertools import groupby

from dq_assets.checks.base import Check, Verdict, block
from dq_assets.checks.context import CheckContext
from dq_assets.checks.rows_by_day import RowsByDay
from dq_assets.core import phrases, quoting
from dq_assets.core.results import Finding
from dq_assets.core.settings import fingerprint
from dq_assets.core.sql import Sql, join, name, sql
from dq_assets.engines.types import is_number
from dq_assets.relations.base import Relation

ROWS = "rows"
DIGEST = "dq_digest"
Totals = Mapping[str, Decimal]


@dataclass(frozen=True)
class Measured:
    """One day of one version."""

    digest: object
    totals: Totals


class Closed(Check):
    kind = "closed"
    guarantee = "The rows of closed days are as they were."
    plain_failure = "Figures of a closed period would change"
    restates = True
    reserves_its_name = False
    follows_from = ("unique", "row_count", "conserved", "loss")

    name: str = "closed"
    column: str
    through: date

    def judge(self, context: CheckContext) -> Verdict:
        staged, memory = self._timeline(context.rows), context.memory
        if context.served is None:
            findings = list(self._after_a_loss(context, staged))
        elif served := self._timeline(context.served):
            findings = list(self._changes(context, served, staged))
        else:
            message = f"the table is closed by {self.column}, and no longer has that column"
            finding = block(message, value=f"version {context.origin.served_version}")
            remedy = f"Close it again with `dq close {context.table} --through {self.through}`, or end that with --lift"
            return Verdict((finding,), remedy=remedy)
        if staged and (findings or _shape(staged) not in (memory or {})):
            totals, digest = self._whole(context, staged)
            memory = {total: str(value) for total, value in totals.items()} | {_shape(staged): digest}
        remedy = "Take the change out at its source, or book it on an open day"
        return Verdict(tuple(findings), f"nothing changed through {self.through}", remedy=remedy, memory=memory)

    def _changes(self, context: CheckContext, served: RowsByDay, staged: RowsByDay | None) -> Iterable[Finding]:
        """One finding for each month, so that a release accepts that change to that version and no other."""
        version = f"version {context.origin.served_version}"
        if lost := [column for column in served.rows.columns if not context.rows.has([column])]:
            yield block(f"closed days would lose {phrases.some(lost, separator=', ')}", None, ", ".join(lost), version)
        if not staged:
            return
        written = context.days if served.rows.day_column == staged.rows.day_column else None
        days = {day for side in (served, staged) for day in side.days(written) if day <= self.through}
        compared = _compared(served.rows, staged.rows)
        before, after = (_measure(context, side, days, compared) for side in (served, staged))
        digests = {day: [side[day].digest if day in side else None for side in (before, after)] for day in days}
        changed = sorted(day for day, (old, new) in digests.items() if old != new)
        for month, of_it in groupby(changed, key=lambda day: day.replace(day=1)):
            listed = list(of_it)
            whole = {d for side in (served, staged) for d in side.days() if d.replace(day=1) == month}
            closed = {day for day in whole if day <= self.through}
            old, new = (_summed(_measure(context, side, closed, compared).values()) for side in (served, staged))
            on = phrases.some([str(day) for day in listed], separator=", ")
            partly = f" through {self.through}" if (self.through + timedelta(1)).replace(day=1) == month else ""
            message = f"{month:%B %Y} is closed{partly}, and {_in_words(old, new)}, by a change to {on}"
            yield block(message, listed[0], value=f"{version}: {fingerprint([str(digests[day]) for day in listed])}")

    def _after_a_loss(self, context: CheckContext, staged: RowsByDay | None) -> Iterable[Finding]:
        """The served files are lost, so only the totals and the digest that were remembered can be compared."""
        memory = context.memory or {}
        old = {total: Decimal(value) for total, value in memory.items() if not total.startswith(DIGEST)}
        new, digest = self._whole(context, staged) if staged else ({ROWS: Decimal(0)}, "")
        totals_differ = any(new[total] != old[total] for total in old.keys() & new.keys())
        rows_differ = staged is not None and memory.get(_shape(staged), digest) != digest
        is_unknown = not old and context.origin.served_version and not context.origin.restores
        if totals_differ or rows_differ or is_unknown:
            change = _in_words(old, new) if old else "their files were deleted, so they cannot be compared"
            message = f"the days through {self.through} are closed, and {change}"
            yield block(message, value=f"version {context.origin.served_version}: {fingerprint(str(new), digest)}")

    def _whole(self, context: CheckContext, side: RowsByDay) -> tuple[Totals, str]:
        """The totals of the closed days, and a digest of their rows."""
        days = {day for day in side.days() if day <= self.through}
        measured = _measure(context, side, days, _compared(side.rows, side.rows))
        return _summed(measured.values()), fingerprint([str(measured[day].digest) for day in sorted(measured)])

    def _timeline(self, rows: Relation) -> RowsByDay | None:
        """If the column has been renamed, the table's own days stand in for it."""
        column = self.column if rows.has([self.column]) else rows.day_column
        return RowsByDay(rows, column) if column else None


def _shape(side: RowsByDay) -> str:
    """The name under which a digest is remembered. It says nothing of rows that have other columns."""
    return f"{DIGEST} {fingerprint(list(side.rows.columns.items()))}"


def _compared(served: Relation, staged: Relation) -> dict[str, tuple[Sql, bool]]:
    """For each column of both: its value in a form that they share, and whether it is a number."""
    kinds = {column.lower(): kind for column, kind in staged.columns.items()}
    compared = {}
    for column, old in served.columns.items():
        if new := kinds.get(column.lower()):
            value, number = name(column), is_number(old) and is_number(new)
            if number and (old != new or old == "DOUBLE"):
                # Floats are summed in no fixed order, so their last digits differ from build to build.
                rounded = "case when abs({v}) < 1e6 then round({v}, 6) else round({v}, 2) end"
                value = sql(rounded, v=sql("cast({c} as double)", c=value))
            elif old != new:
                value = sql("cast({c} as varchar)", c=value)
            compared[column] = value, number
    return compared


def _measure(
    context: CheckContext, side: RowsByDay, days: Collection[date], compared: Mapping[str, tuple[Sql, bool]]
) -> dict[date, Measured]:
    if not days:
        return {}
    key, sensitive = {column.lower() for column in context.key}, quoting.current().sensitive
    amounts = [c for c, (_, number) in compared.items() if number and c.lower() not in key and not sensitive(c)]
    amounts = [column for column in amounts if not column.lower().endswith("_id")]
    values = join(sql("{v} as {c}", v=value, c=name(column)) for column, (value, _) in compared.items())
    sums = [sql("sum({c})", c=name(column)) for column in amounts]
    query = sql(
        "select dq_day, {measures} from (select {day} as dq_day, {values} from {rows}) group by 1",
        measures=join([context.engine.lasting_digest(list(compared)), Sql("count(*)"), *sums]),
        day=side.day,
        values=values,
        rows=side.on(days),
    )
    return {
        day: Measured((digest, found[0]), dict(zip([ROWS, *amounts], map(_exact, found), strict=True)))
        for day, digest, *found in context.engine.rows(query)
    }


def _exact(total: float | Decimal | None) -> Decimal:
    exact = Decimal(f"{total:.13g}" if isinstance(total, float) else total or 0)
    return exact if exact.is_finite() else Decimal(0)


def _summed(days: Iterable[Measured]) -> Totals:
    totals = {ROWS: Decimal(0)}
    for day in days:
        for total, value in day.totals.items():
            totals[total] = totals.get(total, Decimal(0)) + value
    return totals


def _in_words(old: Totals, new: Totals) -> str:
    pairs = {total: (old.get(total, Decimal(0)), new.get(total, Decimal(0))) for total in [*old, *new]}
    moved = [
        f"{total} from {phrases.number(before)} to {phrases.number(after)}"
        for total, (before, after) in sorted(pairs.items(), key=lambda pair: pair[0] == ROWS)
        if before != after
    ]
    if not moved:
        return f"its {phrases.count(int(old[ROWS]), 'row')} would differ, with the same totals"
    return f"this would take {phrases.some(moved, most=6, separator=', ')}"
