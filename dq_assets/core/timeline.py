"""A source's deliveries as steps in time, from which its history table is built."""

from dataclasses import dataclass
from datetime import date, datetime

VALID_FROM = "valid_from"
VALID_TO = "valid_to"


@dataclass(frozen=True)
class Step:
    """What a source stated at one moment: a snapshot, or one delivery to a merge."""

    at: datetime
    contents: tuple[str, ...]
    """Several for a snapshot that comes in parts."""
    delivery: int = 0
    """Merge: the id of its delivery."""
    expires: datetime | None = None
    """Merge: when other content took its place, and its rows stopped counting."""
    overtaken_by: tuple[int, int] | None = None
    """Merge, if it held silver: the first and last id of the deliveries that came before silver passed again."""
    lapses: tuple[tuple[date, datetime], ...] = ()
    """Merge: each day that a later delivery states in its place, and from when."""
    landed: datetime | None = None
    """Merge with deletions: when it landed, which is later than `at` if its name has a date."""


@dataclass(frozen=True)
class Hold:
    """Deliveries, by id, for which a source's silver table was held."""

    deliveries: tuple[int, ...]
    newest: int
    """The newest delivery that silver had been offered by then."""
    terms: str
    """A fingerprint of the settings and the releases under which they were judged."""
    passed_with: int | None = None
    """The newest delivery when silver next passed. None while it is held."""

    @property
    def overtaken_by(self) -> tuple[int, int] | None:
        """Whatever these deliveries superseded, silver never served."""
        return (self.newest + 1, self.passed_with) if self.passed_with and self.passed_with > self.newest else None
