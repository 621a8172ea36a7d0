"""What a watched table was like when it last passed its checks."""

from dataclasses import dataclass
from datetime import date, datetime

from dq_assets.core.days import Day, parse_day
from dq_assets.core.deliveries import Load
from dq_assets.engines.databases.columns import DatabaseColumn


@dataclass(frozen=True)
class Rhythm:
    event_time: str
    closed: tuple[str, ...] = ()
    """The weekdays that have no rows."""
    regular: bool = True
    """Every other day has some."""


@dataclass(frozen=True)
class Observed:
    at: datetime
    first_seen: date
    columns: dict[str, DatabaseColumn]
    rows_by_day: dict[str, int]
    advances: tuple[tuple[datetime, date], ...] = ()
    """The last few times that it was seen to reach a later day, from which its rhythm is learned."""
    looks: tuple[Load, ...] = ()
    """For a table without days, each day's last look stands for a snapshot."""

    event_time: str | None = None
    rhythm: Rhythm | None = None
    """For a dbt table, what its rows showed."""

    @property
    def counts(self) -> dict[Day, int]:
        return {parse_day(day): rows for day, rows in self.rows_by_day.items()}
