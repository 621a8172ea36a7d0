"""For each business day: when gold was due, when it was ready, and what has been said about it."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime
from itertools import groupby

from dq_assets.state.database import Part
from dq_assets.state.encoding import moment


@dataclass(frozen=True)
class SlaDay:
    business_day: date
    due_at: datetime | None = None
    """None if the SLA does not apply."""
    ready_at: datetime | None = None
    at_risk: bool = False
    missed: bool = False
    reported: bool = False

    @property
    def met(self) -> bool | None:
        """None until it is known, and on a day with no SLA."""
        if self.due_at and self.ready_at:
            return self.ready_at <= self.due_at
        return False if self.missed else None

    @property
    def month(self) -> str:
        return f"{self.business_day:%Y-%m}"


@dataclass(frozen=True)
class Attainment:
    met: int
    days: int

    @classmethod
    def of(cls, days: Iterable[SlaDay]) -> "Attainment":
        outcomes = [day.met for day in days if day.met is not None]
        return cls(sum(outcomes), len(outcomes))

    @property
    def share(self) -> float | None:
        return self.met / self.days if self.days else None


def last_judged(days: Iterable[SlaDay], most: int = 30) -> list[SlaDay]:
    return [day for day in days if day.met is not None][-most:]


def by_month(days: Iterable[SlaDay]) -> dict[str, Attainment]:
    return {month: Attainment.of(of_month) for month, of_month in groupby(days, lambda day: day.month)}


class SlaDays(Part):
    def save(self, day: SlaDay) -> None:
        self.db.execute(
            "insert into sla_days values (?, ?, ?, ?, ?, ?) on conflict (business_day) do update set"
            " due_at = excluded.due_at, ready_at = excluded.ready_at, at_risk = excluded.at_risk,"
            " missed = excluded.missed, reported = excluded.reported",
            *(day.business_day.isoformat(), day.due_at and moment(day.due_at), day.ready_at and moment(day.ready_at)),
            *(int(day.at_risk), int(day.missed), int(day.reported)),
        )

    def remove_after(self, last: date) -> None:
        self.db.execute("delete from sla_days where business_day > ?", last.isoformat())

    def through(self, last: date = date.max, most: int = 100_000) -> list[SlaDay]:
        """The last days up to this one, oldest first."""
        rows = self.db.execute(
            "select business_day, due_at, ready_at, at_risk, missed, reported from sla_days"
            " where business_day <= ? order by business_day desc limit ?",
            *(last.isoformat(), most),
        )
        parse = datetime.fromisoformat
        return [
            SlaDay(date.fromisoformat(day), due and parse(due), ready and parse(ready), *map(bool, flags))
            for day, due, ready, *flags in reversed(rows)
        ]
