"""Is new content at a known path a correction of the old, or the next export? Pure."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from dq_assets.core.days import Day
from dq_assets.core.deliveries import Load, Replacement
from dq_assets.load_modes.file_names import day_in_name
from dq_assets.load_modes.same_path.overlap import Overlap, Shared

NAMED_AHEAD = timedelta(days=2)
"""A file that is named after a day may have rows this much later. Past that, the day in its name says nothing."""


def by_name(path: str, old: Load, new: Load) -> bool:
    """A name with a day in it is used once, so what comes to it again is a correction."""
    if not (named := day_in_name(path)):
        return False
    return max(new.stats.days, default=named) <= max([named + NAMED_AHEAD, *old.stats.days])


@dataclass(frozen=True)
class SamePath:
    old: Load
    new: Load
    overlap: Overlap
    merge: bool
    keyed: bool
    before: Sequence[Load]
    """The exports that the path brought before the old one."""

    @property
    def reused(self) -> bool:
        return bool(self.before)

    def verdict(self) -> Replacement | None:
        """None if it could be either."""
        total = self.overlap.total
        if total.both == total.old:
            return self._next_export() if self.merge else self._correction()
        if self.overlap.reaches_later or self._is_about_other_days():
            return self._next_export()
        if days := self._oldest_days_gone():
            return self._window_or_late_rows(days)
        if self.new.landed < self.old.landed:  # The next export is never older than the last.
            return self._correction()
        return self._of_the_same_records(total) if total.both * 2 >= total.old else self._of_other_records(total)

    def _of_the_same_records(self, total: Shared) -> Replacement | None:
        """Some of the old records are missing."""
        if self.merge and total.identical * 2 < total.both:
            return self._next_export() if self.reused else None  # It may be the changes since the last.
        sliding = total.new > total.both and not self.old.stats.days and not self.overlap.by_whole_row
        return None if sliding else self._correction()

    def _of_other_records(self, total: Shared) -> Replacement | None:
        if self.merge and total.both:
            return self._next_export() if total.identical < total.new else None
        alike = total.old <= 2 * total.new and total.new <= 2 * total.old
        if self.keyed and not total.both and alike and self.old.stats.days and not self.reused:
            return None  # The same days again, under other keys.
        return self._next_export()

    def _is_about_other_days(self) -> bool:
        ours, theirs = self.old.stats.days.keys(), self.new.stats.days.keys()
        return bool(ours) and ours.isdisjoint(theirs) and not self.overlap.total.both

    def _oldest_days_gone(self) -> set[date]:
        """If they are all that it lacks."""
        first = min(self.new.stats.days, default=date.min)
        short = {day for day, shared in self.overlap.days.items() if shared.both < shared.old}
        oldest = {day for day in short if day and day < first}
        return oldest if oldest == short and self.overlap.total.both else set()

    def _window_or_late_rows(self, days: set[date]) -> Replacement | None:
        """A window has moved on over a day with no rows, or a correction has dropped a few late rows."""
        stated = sum(max((load.stats.days.get(day, 0) for load in self.before), default=0) for day in days)
        gone = sum(self.old.stats.days[day] for day in days)
        if not stated:
            return self._correction() if gone * 10 <= self.old.stats.rows and len(self.new.stats.days) == 1 else None
        return self._next_export() if gone * 2 >= stated else self._correction()

    def _correction(self) -> Replacement:
        return Replacement(self.old.content, self.new.content, whole=True)

    def _next_export(self) -> Replacement | None:
        """Appended rows would count twice on a day that it states again."""
        restated: list[Day] = []
        days = self.overlap.days or {None: self.overlap.total}
        for day, shared in () if self.merge else days.items():
            if shared.both * 2 >= shared.old > 0 and not self._begins_within(day, shared):
                restated.append(day)
            elif shared.old and shared.new and not self._adds_to(shared):
                return None
        return Replacement(self.old.content, self.new.content, days=tuple(sorted(restated, key=str)))

    def _begins_within(self, day: Day, shared: Shared) -> bool:
        """A window of hours has only the end of its first day, and the rest of that day is not withdrawn."""
        first = day == min(self.new.stats.days, default=None)
        return first and shared.identical == shared.both and shared.new < shared.old

    def _adds_to(self, shared: Shared) -> bool:
        if self.overlap.starts_later and not (self.keyed and shared.both):
            return True
        if shared.both:
            return self.overlap.by_whole_row and shared.new * 10 <= shared.old
        return self.keyed or shared.new * 2 < shared.old
