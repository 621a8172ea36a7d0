"""A read-only connection to a database, in which no statement outlasts the time-out."""

import os
import socket
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from dq_assets.core import phrases, urls
from dq_assets.core.errors import DqError, QueryError, Unreachable
from dq_assets.core.sql import Sql
from dq_assets.engines.databases.columns import DatabaseColumn
from dq_assets.engines.databases.dialect import Dialect
from dq_assets.engines.databases.settings import Connection
from dq_assets.engines.queries import QueryRunner

ROWS_AT_ONCE = 5000
GRACE = 2
"""Seconds past the time-out, after which a server that has not ended the statement itself is cut off."""

Batch = Sequence[Sequence[Any]]


@dataclass(frozen=True)
class Constraints:
    """What a table declares of itself."""

    keys: list[tuple[str, ...]] = field(default_factory=list)
    references: list[tuple[tuple[str, ...], str, tuple[str, ...]]] = field(default_factory=list)
    """Its columns, a table of the same schema, and that table's columns."""


class Session(ABC):
    """Until `rest`, its statements see the database as of one moment."""

    def __init__(self, name: str, connection: Connection, dialect: Dialect, folder: Path, zone: str) -> None:
        self.name, self.connection, self.folder, self.zone = name, connection, folder, zone
        self.dialect = dialect
        self.connected = False

    def rows(self, query: str) -> tuple[list[str], list[tuple[Any, ...]]]:
        """With the names of the columns."""
        with self._statement():
            return self._rows(query)

    def batches(self, query: str) -> Iterator[Batch]:
        with self._statement():
            yield from self._batches(query)

    def columns(self, schema: str | None, table: str) -> dict[str, DatabaseColumn]:
        """Empty if there is no such table."""
        with self._statement():
            return self._columns(schema, table)

    def tables(self, schema: str | None) -> list[tuple[str, str]]:
        """With no schema, those of every schema but the database's own."""
        with self._statement():
            return self._tables(schema)

    def constraints(self, schema: str, table: str) -> Constraints:
        with self._statement():
            return self._constraints(schema, table)

    def keep(self, query: str) -> tuple[QueryRunner, Sql] | None:
        """Its answer as a table in memory, if that can be had without fetching the rows."""
        return None

    @abstractmethod
    def rest(self) -> None:
        """Gives up its locks, so that the tables' owners can change them."""

    @abstractmethod
    def close(self) -> None: ...

    @contextmanager
    def _statement(self) -> Iterator[None]:
        timeout, started = self.connection.timeout.total_seconds(), time.monotonic()
        watchdog = threading.Timer(timeout + GRACE, self._cut_off)
        watchdog.daemon = True
        watchdog.start()
        try:
            self._begin()
            yield
        except DqError:
            raise
        except Exception as error:  # Drivers share no base class.
            cause = urls.scrubbed(getattr(error, "orig", None) or error, self.connection.url)
            lost = not self.connected or getattr(error, "connection_invalidated", False)
            with suppress(Exception):
                self.rest()
            if self.connected and time.monotonic() - started >= timeout:
                limit = phrases.duration(self.connection.timeout) if timeout >= 60 else f"{timeout:g}s"
                raise Unreachable(f"the database `{self.name}` gave no answer in {limit}", slow=True) from None
            if lost:
                raise Unreachable(f"the database `{self.name}` cannot be reached: {cause}") from None
            raise QueryError(cause) from None
        finally:
            watchdog.cancel()

    @abstractmethod
    def _begin(self) -> None:
        """Connects and starts a transaction, unless it has."""

    @abstractmethod
    def _cut_off(self) -> None:
        """Called from another thread."""

    @abstractmethod
    def _rows(self, query: str) -> tuple[list[str], list[tuple[Any, ...]]]: ...

    @abstractmethod
    def _batches(self, query: str) -> Iterator[Batch]: ...

    @abstractmethod
    def _columns(self, schema: str | None, table: str) -> dict[str, DatabaseColumn]: ...

    @abstractmethod
    def _tables(self, schema: str | None) -> list[tuple[str, str]]: ...

    @abstractmethod
    def _constraints(self, schema: str, table: str) -> Constraints: ...


def hang_up(connection: Any) -> None:
    """Ends the wait of a thread that is reading from a driver's connection, if the driver shows its socket."""
    with suppress(Exception), socket.socket(fileno=os.dup(connection.fileno())) as line:
        line.shutdown(socket.SHUT_RDWR)
