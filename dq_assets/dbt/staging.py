"""Where dbt builds before dq has checked, and how that is then published."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager

from dq_assets.dbt.manifest import Node
from dq_assets.engines.databases.settings import Connection


class Staging(ABC):
    connection: Connection
    """Through which the staged tables are read."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        """Each after those that it is built from."""
        self.nodes = [node for node in nodes if not node.is_source]

    @abstractmethod
    def prepare(self) -> None:
        """Afresh from what is published, so that nothing of a held or killed run is built upon."""

    def seal(self) -> None:  # noqa: B027
        """Once dbt has ended: keep readers out, whatever its hooks have granted."""

    def schema_of(self, node: Node) -> str:
        return node.schema

    @abstractmethod
    def publishing(self, passed: Sequence[Node]) -> AbstractContextManager[str]:
        """All of these at once, and no other. It yields the id of the transaction, and then commits that."""

    @abstractmethod
    def close(self) -> None: ...
