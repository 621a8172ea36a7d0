"""How many rows a source's table usually loses in a night. Pure."""

from collections.abc import Sequence
from dataclasses import dataclass

NIGHTS_REMEMBERED = 40
"""More than a month, so that a monthly purge can be seen twice."""
FEW = 10
"""So many rows may leave any table in a night."""
MARGIN = 2
"""A night may lose this many times the usual."""


@dataclass(frozen=True)
class UsualLoss:
    nights: Sequence[int]
    """The rows that left on each night that changed the table, the newest last."""

    @property
    def rows(self) -> int:
        """The most that it has lost twice. One loss that was released makes no habit."""
        return sorted(self.nights)[-2] if len(self.nights) > 1 else 0

    def is_habit(self, lost: int) -> bool:
        return 0 < lost <= self.rows * MARGIN

    def allows(self, lost: int) -> bool:
        return lost <= FEW or self.is_habit(lost)

    def after(self, lost: int) -> list[int]:
        return [*self.nights, lost][-NIGHTS_REMEMBERED:]
