"""Which earlier counts a count is compared with.

Counts stand at whole-numbered positions: a day's ordinal, or a delivery's turn. A count's peers are those one
`step`, two steps and so on before it, which for days are the same weekday.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from itertools import islice
from math import log
from statistics import median

TOTAL = ""
"""The segment that stands for all rows."""
PEERS = 4
LOOKBACK = 12
"""In steps."""
SPREAD_OVER = 56
"""In positions."""

Counts = dict[str, dict[int, int]]
"""Segment, position, rows. Zeros are left out."""


class DayOutcome(StrEnum):
    WARNED = "warned"
    BLOCKED = "blocked"
    SHIFTED = "shifted"
    """It passed by being near a run of alarms, whose level is the baseline from then on."""
    PEAKED = "peaked"
    """It passed as the peak of its month, and so says nothing of its weekday."""


ALARMS = (DayOutcome.WARNED, DayOutcome.BLOCKED)


@dataclass
class Baselines:
    counts: Counts
    step: int
    learned: bool
    is_ordinary: Callable[[int], bool] = lambda _: True
    marks: dict[tuple[str, int], DayOutcome] = field(default_factory=dict)
    new_normals: Sequence[tuple[str, int]] = ()

    def __post_init__(self) -> None:
        self._blocks = Counter(at for (_, at), mark in self.marks.items() if mark is DayOutcome.BLOCKED)
        self._deviations: dict[tuple[str, int], float | None] = {}

    @cached_property
    def first(self) -> Mapping[str, int]:
        return {segment: min(counts) for segment, counts in self.counts.items() if counts}

    @cached_property
    def segments_from(self) -> int | None:
        return min((at for segment, at in self.first.items() if segment != TOTAL), default=None)

    @property
    def patience(self) -> int:
        """How many alarms in a row make a new level. A stated band is slower to give way."""
        return 2 if self.learned else PEERS

    def rows(self, segment: str, at: int) -> int:
        return self.counts[segment].get(at, 0)

    def mark(self, segment: str, at: int, mark: DayOutcome | None) -> None:
        self._blocks[at] += (mark is DayOutcome.BLOCKED) - (self.marks.pop((segment, at), None) is DayOutcome.BLOCKED)
        if mark:
            self.marks[segment, at] = mark

    def restart(self, segment: str, at: int) -> int | None:
        """The latest new normal before this position. A segment's changes the total too."""
        return max((day for of, day in self.new_normals if day < at and segment in (of, TOTAL)), default=None)

    def of(self, segment: str, at: int, step: int | None = None) -> list[int]:
        """The counts of the latest clean peers."""
        restart, peers = self.restart(segment, at), self._peers(segment, at, step or self.step)
        clean: list[int] = []
        for peer in peers:
            if peer == restart or not (self._alarmed(segment, peer) or self._peaked(segment, peer)):
                clean.append(peer)
            if self.marks.get((segment, peer)) is DayOutcome.SHIFTED:
                return [self.rows(segment, p) for p in [*clean, *islice(peers, self.patience)][:PEERS]]
            if len(clean) == PEERS + 2:
                break
        # A block in one segment spoils the day for all, but one wayward segment must not starve the others.
        unspoiled = [peer for peer in clean if peer == restart or not self._blocks[peer]]
        return [self.rows(segment, peer) for peer in (unspoiled if len(unspoiled) >= PEERS - 1 else clean)[:PEERS]]

    def recent(self, segment: str, at: int) -> dict[int, int]:
        """The counts just before this one that did not block, newest first."""
        peers = (peer for peer in self._peers(segment, at, 1) if not self.is_blocked(segment, peer))
        return {peer: rows for peer in peers if (rows := self.rows(segment, peer))}

    def is_blocked(self, segment: str, at: int) -> bool:
        return self.marks.get((segment, at)) is DayOutcome.BLOCKED

    def shift(self, segment: str, at: int, expected: float) -> list[int]:
        """The counts of the latest peers, if they all raised an alarm on the same side of `expected`."""
        peers = list(islice(self._peers(segment, at, self.step), self.patience))
        counts = [self.rows(segment, peer) for peer in peers if self._alarmed(segment, peer)]
        one_way = len({rows > expected for rows in counts}) == 1
        return counts if len(counts) == self.patience and one_way and all(counts) else []

    def deviations(self, segment: str, at: int) -> list[float]:
        """How far the counts before this one were from their own baselines, as logarithms."""
        found = (self.deviation(segment, earlier) for earlier in range(at - SPREAD_OVER, at))
        return [deviation for deviation in found if deviation is not None]

    def deviation(self, segment: str, at: int) -> float | None:
        if (segment, at) not in self._deviations:
            rows = self.rows(segment, at)
            baseline = self.of(segment, at) if rows and self.is_ordinary(at) else []
            self._deviations[segment, at] = log(rows / median(baseline)) if baseline and all(baseline) else None
        return self._deviations[segment, at]

    def _peers(self, segment: str, at: int, step: int) -> Iterator[int]:
        start = self.first.get(segment, at)
        if segment != TOTAL and start != self.segments_from and self.step > 1:
            start += 1  # A segment's first day is seldom a whole one.
        start = max(start, at - LOOKBACK * step, self.restart(segment, at) or 0)
        return (p for p in range(at - step, start - 1, -step) if p in self.counts[TOTAL] and self.is_ordinary(p))

    def _peaked(self, segment: str, at: int) -> bool:
        return self.marks.get((segment, at)) is DayOutcome.PEAKED

    def _alarmed(self, segment: str, at: int) -> bool:
        mark = self.marks.get((segment, at))
        return mark is DayOutcome.BLOCKED or (mark is DayOutcome.WARNED and self.learned)
