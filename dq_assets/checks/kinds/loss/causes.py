"""What can account for rows leaving a table. Rows are read only for days that would otherwise block."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from typing import Self

from dq_assets.checks.context import CheckContext
from dq_assets.core.days import Day
from dq_assets.core.sql import Sql, day_in, name, names, sql, with_keys
from dq_assets.engines.types import TIMESTAMP, is_number
from dq_assets.relations.base import Relation

SMALL_TABLE = 20
"""A table without days that has fewer rows than this may lose most of them, though not all."""
FEW_ROWS = 2
"""This many changed rows of an input are ordinary churn, such as a refund, even where a filter leaves no others."""


@dataclass(frozen=True)
class Loss:
    """The served and the staged version side by side. Without the same days in both, all rows are of the day None."""

    context: CheckContext
    served: Relation
    by_day: bool
    before: Mapping[Day, int]
    after: Mapping[Day, int]
    key: Sequence[str]
    conserved: Sequence[str]
    days_back: int

    @classmethod
    def between(cls, context: CheckContext, key: Sequence[str], conserved: Sequence[str], days_back: int) -> Self:
        assert context.served
        served, rejected = context.served, context.source.rejected
        before = {day: rows - rejected.get(day, 0) for day, rows in served.counts.items()}
        after = context.counts_with_quarantined()
        by_day = bool(served.day_column) and (served.day_column or "").lower() == (context.day_column or "").lower()
        if not by_day:
            before, after = {None: sum(before.values())}, {None: sum(after.values())}
        return cls(context, served, by_day, before, after, key, conserved, days_back)

    def halved(self) -> set[Day]:
        return shrunk(self.before, self.after, self.by_day)

    def served_on(self, days: set[Day]) -> Sql:
        return self.served.on(days) if self.by_day else self.served.all()

    def staged(self) -> Sql:
        return self.context.with_quarantined(set(self.context.days if self.by_day else self.context.rows.counts))

    def count(self, rows: Sql, distinct: Sequence[str]) -> dict[Day, int]:
        """How many different values these columns have on each day of some served rows."""
        day = day_in(self.served.day_column if self.by_day else None)
        query = "select dq_day, count(*) from (select distinct {day} as dq_day, {c} from {rows}) group by 1"
        return dict(self.context.engine.rows(sql(query, day=day, c=names(distinct), rows=rows)))

    @cached_property
    def alike(self) -> dict[str, str]:
        """The columns that have one type in both versions."""
        served = {column.lower(): kind for column, kind in self.served.columns.items()}
        return {c: kind for c, kind in self.context.rows.columns.items() if served.get(c.lower()) == kind}

    def has(self, columns: Sequence[str]) -> bool:
        return bool(columns) and {c.lower() for c in columns} <= {c.lower() for c in self.alike}

    @cached_property
    def inputs(self) -> list[tuple[Relation, Relation]]:
        """Each input of a model that has changed, as it was and as it is."""
        changed = (self.context.others[table] for table in self.context.model.changed_inputs)
        return [(before, other.rows) for other in changed if (before := other.before())]


def shrunk(before: Mapping[Day, int], after: Mapping[Day, int], by_day: bool) -> set[Day]:
    """The days that vanish, or lose most of their rows."""
    days = {day for day, rows in before.items() if after.get(day, 0) * 2 < rows}
    if days and not by_day and before[None] < SMALL_TABLE and after.get(None):
        return set()
    return days


def unexplained(loss: Loss, days: set[Day]) -> set[Day]:
    for cause in (_lost_upstream, _regrained, moved, _churn, _aged):
        days = days - cause(loss, days) if days else days
    return days


def _lost_upstream(loss: Loss, days: set[Day]) -> set[Day]:
    """An input lost them, and its own `loss` was quiet or released."""
    explained: set[Day] = set()
    for before, now in loss.inputs:
        for day in days:
            if loss.by_day and before.day_column:
                reach = [day and day - timedelta(n) for n in range(loss.days_back + 1)]
                sizes = [(before.counts.get(near, 0), now.counts.get(near, 0)) for near in reach]
            else:
                sizes = [(before.row_count, now.row_count)]
            if any(_accounts_for(was, left, loss.before[day], loss.after.get(day, 0)) for was, left in sizes):
                explained.add(day)
    return explained


def _accounts_for(input_before: int, input_after: int, before: int, after: int) -> bool:
    if input_after >= input_before:
        return False
    return input_after * 2 < input_before or after * 2 >= before * input_after / input_before


def _regrained(loss: Loss, days: set[Day]) -> set[Day]:
    """An edit gave the model another grain, and what it served is still there at that grain."""
    if not loss.context.origin.edited or loss.context.model.removed_inputs or not any(loss.after.values()):
        return set()
    if _conserves(loss):
        return days
    if not loss.key:
        grand_total = sum(loss.after.values()) == 1 and loss.served.columns != loss.context.rows.columns
        return days if grand_total else set()
    if not loss.has(loss.key):
        return {day for day in days if loss.after.get(day)}
    keys = loss.count(loss.served_on(days), loss.key)
    return {day for day in days if loss.after.get(day, 0) * 2 >= keys.get(day, 0)}


def _conserves(loss: Loss) -> bool:
    """Its conserved totals are at least as large as those being served."""
    served = {column.lower(): kind for column, kind in loss.served.columns.items()}
    columns = [column for column in loss.conserved if is_number(served.get(column.lower(), ""))]
    for column in columns:
        query = "select coalesce(abs(sum(cast({c} as double))), 0) from {rows}"
        sides = (loss.served.all(), loss.context.rows.all())
        before, after = (loss.context.engine.row(sql(query, c=name(column), rows=rows))[0] for rows in sides)
        if after < before * 0.99:
            return False
    return bool(columns)


def moved(loss: Loss, days: set[Day]) -> set[Day]:
    """The rows are on other days now. They are known by their key, or else by all that is not a time."""
    if not loss.by_day or not days:
        return set()
    explained = _still_in(loss, days, loss.staged(), loss.key) if loss.has(loss.key) else set()
    others = [column for column, kind in loss.alike.items() if kind not in ("DATE", TIMESTAMP)]
    if others and (found := _still_in(loss, days - explained, loss.staged(), others)):
        query = sql("select count(*) from (select distinct {c} from {r})", c=names(others), r=loss.served.all())
        if loss.context.engine.row(query)[0] == loss.served.row_count:
            explained |= found
    return explained


def deleted(loss: Loss, days: set[Day]) -> set[Day]:
    """A source's deliveries still have the keys, so only `deleted_when` can have removed them."""
    delivered = loss.context.source.delivered
    if delivered is None or not days or not loss.has(loss.key):
        return set()
    return _still_in(loss, days, delivered(days if loss.by_day else set(loss.served.counts)), loss.key)


def _still_in(loss: Loss, days: set[Day], rows: Sql, identity: Sequence[str]) -> set[Day]:
    if not days:
        return set()
    found = loss.count(with_keys(loss.served_on(days), identity, rows), identity)
    # A day that has only shrunk still has half of its rows, so half of those that it lost must be found too.
    return {day for day in days if found.get(day, 0) * 2 >= loss.before[day] + _kept(loss, day)}


def _kept(loss: Loss, day: Day) -> int:
    after = loss.after.get(day, 0)
    return after if after * 2 >= loss.before[day] else 0


def _aged(loss: Loss, days: set[Day]) -> set[Day]:
    """The model reads the clock, and would still give the rows if that had stood still."""
    if not (without_the_clock := loss.context.model.without_the_clock):
        return set()
    counts = without_the_clock()
    counts = counts if loss.by_day else {None: sum(counts.values())}
    return {day for day in days if counts.get(day, 0) * 2 >= loss.before[day]}


def _churn(loss: Loss, days: set[Day]) -> set[Day]:
    """A row or two of an input changed among many, and were all that the model had on their day."""
    context = loss.context
    if context.origin.edited or len(days) > FEW_ROWS or len(context.model.changed_inputs) != 1 or not loss.inputs:
        return set()
    [(before, now)] = loss.inputs
    if not loss.by_day or not before.day_column or not before.same_shape(now):
        return set()
    query = "select {day}, count(*) from (select * from {a} except all select * from {b}) group by 1"
    day_column = name(before.day_column)
    changed = dict(loss.context.engine.rows(sql(query, day=day_column, a=before.on(days), b=now.on(days))))
    return {day for day, rows in changed.items() if rows <= FEW_ROWS and rows * 2 < before.counts[day]}


def left_the_window(
    before: Mapping[Day, int], after: Mapping[Day, int], shrunk: set[Day], today: date, days_passed: int
) -> set[Day]:
    """Those of the `shrunk` days that went no faster than the window moved on."""
    old = sorted(day for day in before if day)
    new = sorted(day for day, rows in after.items() if day and rows)
    if not old or not new or len(new) * 2 < len(old):
        return set()
    gone = [day for day in old if day < new[0]]
    gained = [day for day in new if day > old[-1]]
    moved = max((new[-1] - old[-1]).days, days_passed)
    if gone and not (len(gone) <= len(gained) or _within_reach(gone, new[0], max(new[-1], today), moved)):
        return set()
    cut_in_two = {new[0]} if moved > 0 else set()  # A window of hours begins inside its first day.
    return shrunk & {*gone, *cut_in_two}


def _within_reach(gone: list[date], first: date, last: date, moved: int) -> bool:
    """A window of whole weeks or months lets one go at once, on the night that the next begins."""
    span = (gone[-1] - gone[0]).days + 1
    if span <= moved:
        return True
    entered = [last + timedelta(1 - n) for n in range(moved + 1)] if moved > 0 else []
    if any(day.day == 1 for day in entered) and _month(gone[0]) == _month(gone[-1]) != _month(first):
        return True
    return any(day.weekday() == 0 for day in entered) and _week(gone[0]) == _week(gone[-1]) != _week(first)


def _month(day: date) -> tuple[int, int]:
    return day.year, day.month


def _week(day: date) -> tuple[int, int]:
    return day.isocalendar()[:2]
