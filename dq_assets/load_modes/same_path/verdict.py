"""What new content at a known path takes over from the old, if their records prove it. Pure.

There are three proofs. The new file has every record of the old, or of one of its days. It covers the old one's time,
and has most of its records. Or its records are others. Whatever else happens is a question for the owner.
"""

from dataclasses import dataclass

from dq_assets.core.days import Day
from dq_assets.core.deliveries import Load, Replacement
from dq_assets.load_modes.overlap import Overlap, Shared

FEW = 0.2
"""The share of its records that a correction ordinarily takes out. More may be a file that was cut off."""
BY_CHANCE = 0.1
"""With nothing to know a record by, up to this share of a day may come late and happen to equal earlier rows."""


@dataclass(frozen=True)
class Succession:
    old: Load
    new: Load
    overlap: Overlap
    merge: bool
    named_once: bool
    """Its path has a date in it, so it is unlikely to be used for the next export."""

    def verdict(self) -> Replacement | None:
        """None if the evidence fits more than one reading."""
        overlap, total = self.overlap, self.overlap.total
        if self.merge and total.stale * 2 > total.both and not self.named_once:
            return self._both_count()
        if self._may_be_changes():
            return None if self._may_be_a_correction() else self._both_count()
        if not total.lacking:
            could_be_next = not (self.merge or self.named_once or self.old.stats.days or total.mostly_identical)
            return None if could_be_next else self._whole()
        was_doubled = overlap.by_whole_row and total.both == total.lacking == self.new.stats.rows
        if (total.has_most or was_doubled) and total.dropped == total.lacking:
            return self._whole() if self._is_a_correction() else None
        if not (total.has_most or overlap.reaches_later or overlap.apart) and self._may_be_another_try():
            return None
        takes_over = {day: self._takes_over(day, shared) for day, shared in overlap.days.items()}
        if None in takes_over.values():
            return None
        days = sorted((day for day, taken in takes_over.items() if taken), key=str)
        repeated = sum(overlap.days[day].both for day in days)
        return Replacement(self.old.content, self.new.content, days=tuple(days), repeated=repeated)

    def _may_be_changes(self) -> bool:
        """A feed of changes has a record again only when it has changed, and what it leaves out still stands."""
        total = self.overlap.total
        if not self.merge or not total.both or (self.named_once and not self.overlap.reaches_later):
            return False
        return not total.mostly_identical if total.lacking else not total.identical

    def _may_be_a_correction(self) -> bool:
        total = self.overlap.total
        if self.overlap.reaches_later:
            return 0 < total.dropped == total.lacking <= total.old * FEW and len(self.old.stats.days) > 1
        return total.has_most and total.dropped > 0

    def _is_a_correction(self) -> bool:
        """It lacks records whose time it covers. A window that slides, or a file that is cut off, would do so too."""
        overlap, total = self.overlap, self.overlap.total
        has_others = self.new.stats.rows > total.both
        if not (self.named_once or has_others) and total.before == total.lacking:
            return False  # A window of hours moves on while nothing happens, too.
        if not self.old.stats.days:
            only_shrinks = total.identical == total.both and total.lacking > max(total.old * FEW, 1)
            return self.named_once or overlap.by_whole_row or not (has_others or only_shrinks)
        if total.lacking <= total.old * FEW:
            return True
        return not overlap.reaches_later and (has_others or not overlap.ends_earlier)

    def _may_be_another_try(self) -> bool:
        """It has few of the old records. Then it may be the same export under other keys, or what is left of it."""
        overlap, rows = self.overlap, self.new.stats.rows
        if overlap.total.identical == rows and not overlap.by_whole_row:
            return overlap.total.dropped > 0 or overlap.ends_earlier
        alike = self.old.stats.rows <= 2 * rows and rows <= 2 * self.old.stats.rows
        if self.named_once:
            return alike and (overlap.interleaved or overlap.by_whole_row or overlap.total.both > 0)
        return alike and not overlap.total.both and bool(self.old.stats.days.keys() & self.new.stats.days.keys())

    def _takes_over(self, day: Day, shared: Shared) -> bool | None:
        """Whether the old rows of this day stop counting. None if that cannot be told."""
        overlap, brought = self.overlap, self.new.stats.by_day.get(day, 0)
        if not shared.lacking:
            return not self.merge or (shared.identical > 0 and day is not None)
        if not shared.both and overlap.total.has_most and not overlap.reaches_later:
            return False if self._has_left_the_window(day, shared) else None
        if shared.has_most and shared.dropped:
            # The first day of a merge's window may hold only the records that changed since.
            is_inside = day is not None and (not self.merge or day > min(self.new.stats.days, default=day))
            return (overlap.total.has_most and shared.lacking <= shared.old * FEW and is_inside) or None
        if self.merge or not brought or (overlap.apart and not shared.both):
            return False
        if not overlap.by_whole_row:
            return None if shared.both else False
        return False if brought <= shared.old * BY_CHANCE or (not shared.both and brought * 2 < shared.old) else None

    def _has_left_the_window(self, day: Day, shared: Shared) -> bool:
        """A window moves on over a day with no rows too. A correction that drops a few late rows looks much alike."""
        days = self.new.stats.days
        if self.named_once or not day or not days:
            return False
        return day < min(days) and (len(days) > 1 or shared.old * 2 >= self.new.stats.rows)

    def _whole(self) -> Replacement:
        return Replacement(self.old.content, self.new.content, whole=True, repeated=self.overlap.total.both)

    def _both_count(self) -> Replacement:
        return Replacement(self.old.content, self.new.content)


def dropped_days(overlap: Overlap) -> list[Day]:
    """Between two paths nothing is proved, but these days look stated in full again, less a few of their records."""
    return [
        day
        for day, shared in overlap.days.items()
        if 0 < shared.dropped == shared.lacking <= shared.old * FEW
        and (shared.mostly_identical or not overlap.reaches_later)
    ]
