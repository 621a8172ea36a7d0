"""The record of days that a version gets when it passes the gate: the last one's, with what this run found."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from datetime import date

from dq_assets.checks.base import Check
from dq_assets.core.day_record import DayFindings, Mark, Remark, days_marked
from dq_assets.core.days import Day
from dq_assets.core.names import TableName
from dq_assets.core.results import TableResult
from dq_assets.state.days import missing_days
from dq_assets.state.versions import Version

Marks = dict[tuple[Mark, str, TableName | None], set[Day]]
"""The days of each remark, by its mark, its check and the upstream table that it comes from."""


def with_its_days(
    version: Version,
    served: Version,
    checks: Sequence[Check],
    found: Sequence[DayFindings],
    inputs: Collection[Version] = (),
) -> Version:
    """`version` is about to take the place of `served`, and is built from `inputs`."""
    marks = _own_marks(served.provenance.days or (), checks, found)
    for check in checks:
        if check.judges_completeness:
            compared = next((one.compared for one in found if one.check == check.name), frozenset())
            marks[Mark.UNCHECKED, "", None] = (
                _unchecked(version, served, compared) | marks[Mark.UNJUDGED, check.name, None]
            )
    marks |= _inherited(inputs)
    if not version.is_dated:
        marks[Mark.MISSING, "", None] = _missing_from(inputs)
    remarks = []
    for (mark, check_name, upstream), days in marks.items():
        if kept := _still_in(version, mark, days):
            remarks.append(Remark.about(mark, check_name, kept, upstream))
    remarks.sort(key=lambda remark: (remark.label, remark.mark))
    return replace(version, provenance=replace(version.provenance, days=tuple(remarks)))


def _own_marks(before: Iterable[Remark], checks: Sequence[Check], found: Sequence[DayFindings]) -> Marks:
    """A remark stands until its check has looked at that day again, or has left the project."""
    names, looked_at = {check.name for check in checks}, {one.check: one.looked_at for one in found}
    marks: Marks = defaultdict(set)
    for remark in before:
        again = looked_at.get(remark.check, frozenset())
        if remark.upstream is None and remark.check in names and again is not None:
            marks[remark.mark, remark.check, None] |= remark.days - again
    for one in found:
        for mark, days in one.marked.items():
            marks[mark, one.check, None] |= days
    return marks


def _unchecked(version: Version, served: Version, compared: frozenset[date]) -> set[Day]:
    """A day is unchecked from when it first has rows until it has been compared with a baseline."""
    record, with_rows = served.provenance.days, version.rows_by_day.keys()
    if record is None:  # A first load: all but its newest day is history.
        return {day for day in with_rows if day != version.newest_day or day not in compared}
    before = days_marked((remark for remark in record if not remark.check and not remark.upstream), Mark.UNCHECKED)
    return (before | (with_rows - served.rows_by_day.keys())) - compared


def _inherited(inputs: Iterable[Version]) -> Marks:
    """What is said of a day of an input is said of the same day of whatever is built from it."""
    marks: Marks = defaultdict(set)
    for version in inputs:
        for remark in version.provenance.days or ():
            if remark.mark is not Mark.MISSING:
                marks[remark.mark, remark.check, remark.upstream or version.table] |= remark.days
    return marks


def _missing_from(inputs: Collection[Version]) -> set[Day]:
    """A table with no days has no rows to show that a day is missing. It lacks the days that its inputs lack."""
    if dated := [set[Day](missing_days(version)) for version in inputs if version.is_dated]:
        return set.intersection(*dated)
    return set[Day]().union(*map(missing_days, inputs))


def _still_in(version: Version, mark: Mark, days: set[Day]) -> set[Day]:
    """A failure may be about a day with no rows. Days before the table's first have left it for good."""
    if not version.is_dated:
        return days
    with_rows = version.rows_by_day
    if mark in (Mark.UNCHECKED, Mark.UNJUDGED):
        return {day for day in days if day is None or day in with_rows}
    first = min(with_rows, default=date.min)
    return {day for day in days if day is None or day >= first}


def with_held_days(result: TableResult, before: TableResult | None, business_day: date) -> TableResult:
    """For a table that is not up to date. The gate names the days that it kept back, where the rows have days.

    Otherwise what was held stays held, and a table that needs a person adds the business day.
    """
    if result.held_days or result.is_watched:
        return result
    days = before.held_days if before else frozenset()
    is_for_its_rows = any(check.blocks and not check.waits for check in result.checks) and not result.suspect
    return replace(result, held_days=days | {business_day} if is_for_its_rows else days)
