"""The connection to the state database, and the SQL that every kind of it understands."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dq_assets.core.errors import DqError


class Database:
    """SQLite. Statements mark their parameters with `?`, and keep to what Postgres also accepts."""

    serial = "integer primary key autoincrement"

    def __init__(self, file: Path | None) -> None:
        """With no file, the state lasts as long as this object."""
        self._depth = 0
        with self._explained():
            self._connection: Any = sqlite3.connect(
                file or ":memory:", timeout=60, isolation_level=None, check_same_thread=False
            )

    def execute(self, statement: str, *parameters: object) -> list[tuple[Any, ...]]:
        with self._explained():
            return list(self._connection.execute(statement, parameters))

    def execute_many(self, statement: str, rows: Iterable[Sequence[object]]) -> None:
        with self.transaction(), self._explained():
            self._connection.executemany(statement, rows)

    def has_table(self, table: str) -> bool:
        return bool(self.execute("select 1 from sqlite_master where name = ?", table))

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All or nothing, and one at a time. An inner one is part of the outer."""
        if not self._depth:
            self._begin()
        self._depth += 1
        try:
            yield
            if self._depth == 1:
                self.execute("commit")
        except BaseException:
            if self._depth == 1:
                self._roll_back()
            raise
        finally:
            self._depth -= 1

    def close(self) -> None:
        self._connection.close()

    def _begin(self) -> None:
        self.execute("begin immediate")

    def _roll_back(self) -> None:
        self._connection.rollback()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            raise DqError(f"the state database could not be used: {error}") from error
