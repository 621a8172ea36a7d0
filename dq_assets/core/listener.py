"""How a front end hears of a long operation while it is under way."""

from dq_assets.core.names import TableName
from dq_assets.core.results import TableResult


class Listener:
    """Hears how a run is getting on."""

    def waiting_for_turn(self) -> None: ...

    def working(self, table: TableName, doing: str, done: int = 0, total: int = 0) -> None: ...

    def finished(self, result: TableResult) -> None: ...
