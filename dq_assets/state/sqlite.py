"""The embedded state: a SQLite file, with lock files and a spare copy beside it."""

import logging
import shutil
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from dq_assets.core.errors import DqError
from dq_assets.state.database import Busy, Database

FILE = "state.sqlite"
SPARE = "state.spare.sqlite"
"""A copy as the last run or decision left it, from which a lost state is restored."""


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
            delete_spare(self.folder / FILE)

    def keep_spare(self) -> None:
        with self.lock("spare", on_wait=lambda: None):
            _write_spare(self._connection, self.folder / FILE)

    def restore_from_spare(self) -> bool:
        """If the state is lost or damaged. This connection is of no further use."""
        with self.lock("writer", on_wait=lambda: None), self._explained():
            self.close()
            return _restore_from_spare(self.folder / FILE)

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
            if _is_damage(error):
                remedy = way_back(self.folder / FILE)
                raise DqError(f"the state at {self.location} is damaged: {error}. {remedy}") from error
            raise DqError(f"the state database could not be used: {error}") from error


def _connect(file: str) -> sqlite3.Connection:
    return sqlite3.connect(file, timeout=60, isolation_level=None, check_same_thread=False)


def _write_spare(connection: sqlite3.Connection, state: Path) -> None:
    """`vacuum into` reads every row, so a damaged state fails here and does not replace a good copy."""
    spare, partial = state.with_name(SPARE), state.with_name(f"{SPARE}.partial")
    partial.unlink(missing_ok=True)
    try:
        connection.execute("vacuum into ?", [str(partial)])
        partial.replace(spare)
    except (sqlite3.DatabaseError, OSError) as error:
        partial.unlink(missing_ok=True)
        logging.getLogger(__name__).warning("No spare copy of the state could be made: %s", error)


def delete_spare(state: Path) -> None:
    for file in (SPARE, f"{SPARE}.partial", f"{state.name}.damaged"):
        state.with_name(file).unlink(missing_ok=True)


def way_back(state: Path) -> str:
    """For a message about a state that is lost or damaged."""
    if _is_usable(state.with_name(SPARE)):
        return "To go back to its spare copy: dq verify --repair"
    return "Restore it from a backup."


def _restore_from_spare(state: Path) -> bool:
    """Only for whoever holds the writer's lock. False, with nothing changed, unless only the copy can be used."""
    spare = state.with_name(SPARE)
    if _is_usable(state) or not _is_usable(spare):
        return False
    shutil.copyfile(spare, partial := state.with_name(f"{SPARE}.partial"))
    if state.exists():
        state.replace(state.with_name(f"{state.name}.damaged"))
    state.with_name(f"{state.name}-journal").unlink(missing_ok=True)
    partial.replace(state)
    return True


def _is_damage(error: sqlite3.DatabaseError) -> bool:
    return getattr(error, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB"))


def _is_usable(file: Path) -> bool:
    if not file.exists():
        return False
    try:
        with closing(sqlite3.connect(file, timeout=60)) as db:
            is_whole = db.execute("pragma quick_check(1)").fetchall() == [("ok",)]
            return is_whole and bool(db.execute("select 1 from sqlite_master where name = 'runs'").fetchall())
    except sqlite3.DatabaseError as error:
        if _is_damage(error):
            return False
        raise
