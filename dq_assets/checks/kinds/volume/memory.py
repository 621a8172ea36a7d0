"""What `volume` keeps from run to run, so that a night counts only the days that it wrote."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Any

from dq_assets.checks.context import CheckContext
from dq_assets.checks.kinds.volume.baselines import TOTAL, Counts, DayOutcome
from dq_assets.core import phrases
from dq_assets.core.days import Day
from dq_assets.core.errors import QueryError
from dq_assets.core.sql import Sql, names, sql
from dq_assets.engines.queries import QueryRunner

MOST_SEGMENTS = 5000
MOST_COUNTS = 200 * MOST_SEGMENTS


def count_segments(
    engine: QueryRunner, rows: Sql, by: Sequence[str], day: str | None = None
) -> dict[Day, Counter[str]]:
    grouped = names([day, *by] if day else by)
    groups = engine.rows(sql("select {g}, count(*) from {r} group by {g} limit {n}", g=grouped, r=rows, n=MOST_COUNTS))
    if len(groups) == MOST_COUNTS or len({group[-len(by) - 1 : -1] for group in groups}) > MOST_SEGMENTS:
        raise QueryError(f"`by: [{', '.join(by)}]` gives over {MOST_SEGMENTS:,} segments. Choose coarser columns.")
    counts: dict[Day, Counter[str]] = defaultdict(Counter)
    for *values, count in groups:
        counts[values[0] if day else None][phrases.segment(by, values[-len(by) :])] += count
    return counts


def segments_by_day(context: CheckContext, by: Sequence[str], days: Collection[int]) -> Counts:
    counts: Counts = defaultdict(dict)
    if by and days:
        rows = context.with_quarantined({date.fromordinal(at) for at in days})
        for day, segments in count_segments(context.engine, rows, by, context.day_column).items():
            for segment, count in segments.items():
                counts[segment].update({day.toordinal(): count} if day else {})
    return counts


@dataclass(frozen=True)
class Remembered:
    """Days are ordinals."""

    start: int
    through: int
    """The days from `start` to this one have been through the gate."""
    counts: Counts = field(default_factory=dict)
    marks: dict[tuple[str, int], DayOutcome] = field(default_factory=dict)
    counted_from: int = 0
    alarmed_at: dict[tuple[str, int], int] = field(default_factory=dict)

    @classmethod
    def read(cls, memory: Any) -> "Remembered":
        since = memory["counted_from"]
        counts = {s: {at: n for at, n in enumerate(rows, since) if n} for s, rows in memory["counts"].items()}
        marks = {(segment, at): DayOutcome(mark) for segment, at, mark in memory["marks"]}
        alarmed_at = {(segment, at): rows for segment, at, rows in memory.get("alarmed_at", ())}
        return cls(memory["start"], memory["through"], counts, marks, since, alarmed_at)

    def write(self, since: int) -> Any:
        days = range(since, self.through + 1)
        counts = {segment: [rows.get(at, 0) for at in days] for segment, rows in sorted(self.counts.items())}
        marks = [
            [s, at, str(mark)] for (s, at), mark in self.marks.items() if at in days or (s == TOTAL and at < since)
        ]
        return {
            "start": min(self.start, self.through + 1),
            "through": self.through,
            "counted_from": since,
            "counts": {segment: rows for segment, rows in counts.items() if any(rows)},
            "marks": sorted(marks),
            "alarmed_at": sorted([s, at, rows] for (s, at), rows in self.alarmed_at.items() if (s, at) in self.marks),
        }

    def segments_now(self, context: CheckContext, by: Sequence[str], totals: Mapping[int, int], days: range) -> Counts:
        """The rows per segment on these days, counted afresh where they may have changed."""
        written, before = {day.toordinal() for day in context.days if day}, self.counts.get(TOTAL, {})
        unchanged = {at for at in days if at not in written and totals.get(at) == before.get(at)}
        counts = segments_by_day(context, by, [at for at in days if at in totals and at not in unchanged])
        for segment in self.counts.keys() - {TOTAL}:
            counts[segment].update((at, rows) for at, rows in self.counts[segment].items() if at in unchanged)
        return dict(sorted(counts.items()))

    def counts_before(self, context: CheckContext, days: Collection[int]) -> Counts:
        """As the last run left them. Totals too old to be remembered are those of the version being served."""
        totals = dict(self.counts.get(TOTAL, {}))
        for at in (at for at in days if at < self.counted_from):
            day = date.fromordinal(at)
            totals[at] = sum(rows.counts.get(day, 0) for rows in (context.served, context.quarantined) if rows)
        return self.counts | {TOTAL: totals}
