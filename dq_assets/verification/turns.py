"""Which days of a table, and which of its files, have their turn today, as `verify` in dq.yaml sets it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from math import ceil

from dq_assets.core.days import Day
from dq_assets.core.sql import Sql, all_of, any_of, sql
from dq_assets.project.project import Project
from dq_assets.state.verifications import Rotation

SMALL_TABLE = 50_000
"""In rows read. So many cost less than starting dq does, so a table of this size is verified whole every day."""
ROWS_A_DAY_APART = 1_000_000
"""A turn has a fixed cost, such as a pass over every key. Each time this many rows put turns a day further apart."""
FEWEST_TURNS = 12
SMALL_FILES = 8 << 20
"""In bytes. Files of this much in all are checked every day."""
OPENING_A_FILE = 256 << 10
"""In bytes: about as much could be read from a bucket in the time that one request takes."""
USUAL_ROUND = 90
"""The days within which all of a table is verified."""
BILLED = ("bigquery", "snowflake", "databricks")
"""These charge for each scan, so a daily share reads them only if dq.yaml sets `verify.every`."""


@dataclass(frozen=True)
class Span:
    """The days after one and through another. An open end takes in any day, even one that should have no rows."""

    after: date | None = None
    through: date | None = None

    def __contains__(self, day: Day) -> bool:
        if day is None:
            return self.after is None
        return (self.after is None or day > self.after) and (self.through is None or day <= self.through)

    def among(self, days: Iterable[Day]) -> set[Day]:
        return {day for day in days if day in self}

    def condition(self, day: Sql) -> Sql:
        bounds = {"{d} > {bound}": self.after, "{d} <= {bound}": self.through}
        within = all_of(sql(template, d=day, bound=bound) for template, bound in bounds.items() if bound)
        return any_of([within, sql("{d} is null", d=day)]) if self.through and not self.after else within

    def __str__(self) -> str:
        if self.after:
            first = self.after + timedelta(1)
            return f"the days from {first} to {self.through}" if self.through else f"the days from {first} on"
        return f"the days through {self.through}" if self.through else "every row"


WHOLE = Span()


def next_turn(rows: Mapping[Day, int], rotation: Rotation, today: date, every: int) -> tuple[Span | None, Rotation]:
    """Today's span, if the table has a turn, and the rotation after it. `rows` are those read for each day.

    A round of turns is paced to end within `every` days, however the table grows and however many days have no run.
    """
    total, waited = sum(rows.values()), (today - rotation.last_turn_on).days
    if total <= SMALL_TABLE or waited < 0:  # A turn that is on record for a later day was taken by a wrong clock.
        return WHOLE if total <= SMALL_TABLE else None, Rotation(today, today)
    if not any(rows):  # It has no days, so it waits until its daily allowances add up to all of it.
        is_due = waited >= min(every, ceil(total / SMALL_TABLE))
        return (WHOLE, Rotation(today, today)) if is_due else (None, rotation)
    apart = max(1, min(every // FEWEST_TURNS, ceil(total / ROWS_A_DAY_APART)))
    if waited < apart:
        return None, rotation
    remaining = {day: count for day, count in rows.items() if day in Span(rotation.through)}
    days_left = every - apart + 1 - (rotation.last_turn_on - rotation.started_on).days
    share = max(SMALL_TABLE, sum(remaining.values()) * waited / max(days_left, waited))
    span = _first_span(remaining, rotation.through, share)
    return span, Rotation(rotation.started_on if span.through else today, today, span.through)


def in_batches(span: Span, rows: Mapping[Day, int], size: int) -> list[Span]:
    """The span, cut into spans of about so many rows."""
    batches = list[Span]()
    while not batches or batches[-1].through != span.through:
        after = batches[-1].through if batches else span.after
        remaining = {day: count for day, count in rows.items() if day in Span(after, span.through)}
        batches.append(Span(after, _first_span(remaining, after, size).through or span.through))
    return batches


def _first_span(rows: Mapping[Day, int], after: date | None, share: float) -> Span:
    days, taken = sorted(day for day in rows if day), rows.get(None, 0)
    for day in days[:-1]:
        taken += rows[day]
        if taken >= share:
            return Span(after, day)
    return Span(after)


def files_due(sizes: Mapping[str, int], checked_on: Mapping[str, date], today: date, every: int) -> list[str]:
    """A day's share of the files, those that have waited longest first, and any that have waited `every` days."""
    costs = {path: size + OPENING_A_FILE for path, size in sizes.items()}
    room, due = max(SMALL_FILES, sum(costs.values()) / every), []
    waited = {path: abs((today - checked_on[path]).days) if path in checked_on else None for path in sizes}
    for path in sorted(sizes, key=lambda path: -(every if (days := waited[path]) is None else days)):
        if waited[path] != 0 and (room > 0 or (waited[path] or 0) >= every):
            due.append(path)
            room -= costs[path]
    return due


def days_a_round(project: Project) -> int:
    every = project.settings.verify.every
    return max(every.days, 1) if isinstance(every, timedelta) else USUAL_ROUND


def share_may_scan(project: Project, url: str) -> bool:
    return project.settings.verify.every is not None or not url.startswith(BILLED)
