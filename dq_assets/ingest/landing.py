"""Where a source's deliveries come from. `origins.landing_of` gives each source its own."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime

from dq_assets.core.landings import Arrival
from dq_assets.project.tables import Bronze
from dq_assets.state.store import State
from dq_assets.storage.folder import Entry, Folder
from dq_assets.storage.warehouse import Warehouse


@dataclass(frozen=True)
class Intake:
    """The terms on which a run takes deliveries in."""

    now: datetime
    everything: bool = False
    """Disregard a cursor."""
    distrusts_cursor: bool = False
    """Disregard it too, unless a row could then count twice."""
    refused: Collection[str] = ()
    """Content that cannot be published as it is. A database is asked for those rows again."""


@dataclass(frozen=True)
class Landing(ABC):
    """Where a source's deliveries come from."""

    table: Bronze
    folder: Folder

    @abstractmethod
    def files(self) -> list[Entry]: ...

    @abstractmethod
    def unseen(self, state: State) -> list[Entry]:
        """What has landed, and no run has taken in."""

    @abstractmethod
    def take_in(self, state: State, warehouse: Warehouse, intake: Intake) -> set[str]:
        """Record every new delivery. Returns the paths that are still there."""

    def presumed(self, state: State, now: datetime) -> list[Entry]:
        """What the monitor takes on trust until a run has read it."""
        return self.unseen(state)

    def pull_is_due(self, state: State, now: datetime) -> bool:
        """A run is needed to find out whether there is anything new."""
        return False

    def credited(self, arrivals: Sequence[Arrival]) -> tuple[Arrival, ...]:
        """What these deliveries count for against deadlines."""
        return tuple(arrivals)
