"""All of a project's state, behind one object."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from dq_assets.state.database import Database
from dq_assets.state.decisions import Decisions
from dq_assets.state.deliveries import Deliveries
from dq_assets.state.results import Results
from dq_assets.state.roster import Roster
from dq_assets.state.runs import Runs
from dq_assets.state.schema import migrate
from dq_assets.state.versions import Versions


class Busy(Exception):
    """Another process holds the lock."""


class State:
    def __init__(self, db: Database, folder: Path) -> None:
        migrate(db)
        self.db, self.folder = db, folder
        self.deliveries = Deliveries(db)
        self.versions = Versions(db)
        self.roster = Roster(db)
        self.runs = Runs(db)
        self.results = Results(db)
        self.decisions = Decisions(db)

    @classmethod
    def in_folder(cls, folder: Path) -> "State":
        folder.mkdir(parents=True, exist_ok=True)
        return cls(Database(folder / "state.sqlite"), folder)

    @contextmanager
    def lock(self, name: str, on_wait: Callable[[], None] | None = None) -> Iterator[None]:
        """Held by one process at a time, and freed by its death. With `on_wait` it waits; without, raises Busy.

        "writer" is held by whatever changes tables.
        """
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

    def close(self) -> None:
        self.db.close()
