"""The days that were being served, and that a later delivery has changed."""

from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import Any

from dq_assets.core import phrases
from dq_assets.core.accounts import Restatement
from dq_assets.core.names import TableName
from dq_assets.oncall.context import OnCallContext
from dq_assets.project.sensitive import Sensitivity


@dataclass(frozen=True)
class RestatedDay:
    table: TableName
    change: Restatement

    def __str__(self) -> str:
        change, (before, after) = self.change, self.change.rows
        moves = [f"{before:,} rows to {after:,}"] if before != after else []
        moves += [
            f"{column} {phrases.number(old)} to {phrases.number(new)} ({new - old:+,.2f})"
            for column, (old, new) in change.totals.items()
            if old != new
        ]
        cause = f"by {phrases.some(change.files, separator=', ')}" if change.files else "by no new delivery"
        return f"{self.table}, {change.day}: {', '.join(moves) or 'values changed'}, {cause}"

    def as_json(self) -> dict[str, Any]:
        change, sides = self.change, ("before", "after")
        return {
            "table": self.table,
            "day": change.day.isoformat(),
            "rows": dict(zip(sides, change.rows, strict=True)),
            "totals": {column: dict(zip(sides, sums, strict=True)) for column, sums in change.totals.items()},
            "files": list(change.files),
        }


def restated_since(oncall: OnCallContext, since: datetime) -> list[RestatedDay]:
    """The newest day first. Several changes to one day are told as one."""
    versions, changes = oncall.state.versions, dict[tuple[TableName, date], Restatement]()
    sources = {source.name.in_layer("silver") for source in oncall.project.sources}
    for table, published in versions.published().items():
        for number in (n for n, at in published.items() if table in sources and since < at <= oncall.now):
            version = versions.get(table, number)
            for change in version.provenance.silver.restated if version else ():
                if change.version == number:  # A rollback serves an old version's notes again, under a new number.
                    earlier = changes.get((table, change.day))
                    changes[table, change.day] = _both(earlier, change) if earlier else change
    in_order = sorted(changes.items(), key=lambda item: item[0][1], reverse=True)
    sensitivity = Sensitivity(oncall.project.tables, lambda model: None)
    return [RestatedDay(table, _fit_to_quote(change, table, sensitivity)) for (table, _), change in in_order]


def _fit_to_quote(change: Restatement, table: TableName, sensitivity: Sensitivity) -> Restatement:
    """A column may have been marked sensitive, or have gone, since its sums were noted."""
    columns = sensitivity.columns(table) or {}
    totals = {c: sums for c, sums in change.totals.items() if c in columns and not sensitivity.reason(table, c)}
    return replace(change, totals=totals)


def _both(first: Restatement, then: Restatement) -> Restatement:
    totals = first.totals | {c: (first.totals.get(c, sums)[0], sums[1]) for c, sums in then.totals.items()}
    files = tuple(dict.fromkeys([*first.files, *then.files]))
    return Restatement(then.version, then.day, (first.rows[0], then.rows[1]), files, totals)
