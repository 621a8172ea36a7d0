"""The embedded state: a SQLite file, with lock files beside it."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from dq_assets.core.errors import DqError
from dq_assets.state import spare_copy
from dq_assets.state.database import Busy, Database

FILE = "state.sqlite"


class SQLite(Database):
    serial = "integer primary key autoincrement"

    def __init__(self, folder: Path) -> None:
        self.folder, self.location = folder, str(folder / FILE)
        folder.mkdir(parents=True, exist_ok=True)
        with self._explained():
            self._connection = _connect(self.location)

    def execute(self, statement: str, *parameters: object) -> list[tuple[Any, ...]]:
        with self._explained():
            return list(self._connection.execute(statement, parameters))

    def execute_many(self, statement: str, rows: Iterable[Sequence[object]]) -> None:
        with self.transaction(), self._explained():
            self._connection.executemany(statement, rows)

    def has_table(self, table: str) -> bool:
        return bool(self.execute("select 1 from sqlite_master where name = ?", table))

    @contextmanager
    def lock(self, name: str, on_wait: Callable[[], None] | None) -> Iterator[None]:
        from filelock import FileLock, Timeout

        lock = FileLock(self.folder / f"{name}.lock", thread_local=False)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            if on_wait is None:
                raise Busy(name) from None
            on_wait()
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    def refuse_writes(self) -> None:
        self.execute("pragma query_only = on")

    def switch_to_copy(self) -> None:
        with self._explained(), closing(self._connection) as original:
            self._connection = _connect("")  # SQLite keeps it in a temporary file, and deletes that.
            original.backup(self._connection)

    def compact(self, tables: Sequence[str]) -> None:
        self.execute("vacuum")
        with self.lock("spare", on_wait=lambda: None):
            spare_copy.delete_spare(self.folder / FILE)

    def keep_spare(self) -> None:
        with self.lock("spare", on_wait=lambda: None):
            spare_copy.keep_spare(self._connection, self.folder / FILE)

    def restore_from_spare(self) -> bool:
        """If the state is lost or damaged. This connection is of no further use."""
        with self.lock("writer", on_wait=lambda: None), self._explained():
            self.close()
            return spare_copy.restore_from_spare(self.folder / FILE)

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
            if spare_copy.is_damage(error):
                way_back = spare_copy.way_back(self.folder / FILE)
                raise DqError(f"the state at {self.location} is damaged: {error}. {way_back}") from error
            raise DqError(f"the state database could not be used: {error}") from error


def _connect(file: str) -> sqlite3.Connection:
    return sqlite3.connect(file, timeout=60, isolation_level=None, check_same_thread=False)
