"""When a source's files landed, and which days they held."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime


@dataclass(frozen=True)
class Arrival:
    landed: datetime
    days: Collection[date]
    """The days of which it holds rows."""
    content: str = ""
    path: str = ""
    rows: Mapping[date, int] = field(default_factory=dict)
    """How many it has on each day, if it has been read."""


class Landings:
    """Answers when enough different files had landed."""

    def __init__(self, arrivals: Sequence[Arrival], files: int) -> None:
        self.files = files
        self.arrivals = sorted(arrivals, key=lambda arrival: arrival.landed)
        self.by_day: dict[date, list[Arrival]] = defaultdict(list)
        for arrival in self.arrivals:
            for day in arrival.days:
                self.by_day[day].append(arrival)

    def holding(self, day: date, since: datetime) -> datetime | None:
        return self._enough(arrival for arrival in self.by_day[day] if arrival.landed >= since)

    def after(self, moment: datetime) -> datetime | None:
        first = bisect_right(self.arrivals, moment, key=lambda arrival: arrival.landed)
        return self._enough(self.arrivals[n] for n in range(first, len(self.arrivals)))

    def latest(self) -> datetime | None:
        """The last moment since which enough have landed."""
        return self._enough(reversed(self.arrivals))

    def _enough(self, arrivals: Iterator[Arrival]) -> datetime | None:
        contents: set[object] = set()
        for arrival in arrivals:
            contents.add(arrival.content or id(arrival))
            if len(contents) >= self.files:
                return arrival.landed
        return None
