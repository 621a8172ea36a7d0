"""What one check would have raised over a table's history, and the setting which that history suggests."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from math import ceil

from dq_assets.core.names import TableName
from dq_assets.core.results import Outcome

QUIET = 0.98
"""A suggested setting would have been quiet on this share of days."""
FEWEST_DAYS = 14
"""To suggest anything from."""


@dataclass(frozen=True)
class Alarm:
    day: date
    outcome: Outcome
    message: str


@dataclass(frozen=True)
class Backtest:
    table: TableName
    check: str
    judged: int = 0
    """Days, or deliveries."""
    alarms: tuple[Alarm, ...] = ()
    """The worst finding of each on which the check would have fired, oldest first."""
    smallest_loss: float | None = None
    """For volume: the share of a typical day's rows that must be lost for the band to see it."""
    halves_caught: float | None = None
    """For volume: the share of days on which it would have seen half of the rows missing."""
    suggestion: str = ""
    problem: str = ""
    """Why it could not be replayed."""


def quantile(values: Iterable[float], share: float) -> float:
    ordered = sorted(values)
    return ordered[ceil(share * len(ordered)) - 1]
