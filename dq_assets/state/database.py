"""The connection to the state database, and the SQL that every kind of it understands."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any


class Busy(Exception):
    """Another process holds the lock."""


class Database(ABC):
    """Statements mark their parameters with `?`, and keep to what both SQLite and Postgres accept."""

    serial: str
    """The type of a primary key that counts up."""
    location: str
    """Where it is, in words fit for a message."""
    _depth = 0

    @abstractmethod
    def execute(self, statement: str, *parameters: object) -> list[tuple[Any, ...]]: ...

    @abstractmethod
    def execute_many(self, statement: str, rows: Iterable[Sequence[object]]) -> None: ...

    @abstractmethod
    def has_table(self, table: str) -> bool: ...

    @abstractmethod
    def lock(self, name: str, on_wait: Callable[[], None] | None) -> AbstractContextManager[None]: ...

    @abstractmethod
    def refuse_writes(self) -> None: ...

    @abstractmethod
    def switch_to_copy(self) -> None:
        """From now on, statements go to a private copy that lasts until `close`. Locks are still the original's."""

    @abstractmethod
    def compact(self, tables: Sequence[str]) -> None:
        """Leave no trace on disk of what was deleted from them."""

    def keep_spare(self) -> None:  # noqa: B027
        """Make a copy to restore from, unless this is a server, which has its own backups."""

    def still_connected(self) -> None:
        """Raises unless the locks that were taken are still held."""
        self.execute("select 1")

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All or nothing, and one at a time. An inner one is part of the outer."""
        self._depth += 1
        try:
            if self._depth == 1:
                self._begin()
            yield
            if self._depth == 1:
                self._commit()
        except BaseException:
            if self._depth == 1:
                self._roll_back()
            raise
        finally:
            self._depth -= 1

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _begin(self) -> None: ...

    def _commit(self) -> None:
        self.execute("commit")

    @abstractmethod
    def _roll_back(self) -> None: ...


class Part:
    """The base of each class that reads and writes one part of the state."""

    def __init__(self, db: Database) -> None:
        self.db = db
