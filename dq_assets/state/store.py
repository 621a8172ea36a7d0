"""All of a project's state, behind one object."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path

from pydantic import SecretStr

from dq_assets.core.extras import require
from dq_assets.state.bookmarks import Bookmarks
from dq_assets.state.database import Busy, Database
from dq_assets.state.decisions import Decisions
from dq_assets.state.deliveries import Deliveries
from dq_assets.state.history import History
from dq_assets.state.incidents import Incidents
from dq_assets.state.outbox import Outbox
from dq_assets.state.project_tables import ProjectTables
from dq_assets.state.pulls import Pulls
from dq_assets.state.results import Results
from dq_assets.state.runs import Runs
from dq_assets.state.schema import has_history, migrate
from dq_assets.state.screenings import Screenings
from dq_assets.state.sla import SlaDays
from dq_assets.state.sqlite import SQLite
from dq_assets.state.versions import Versions


class State:
    def __init__(self, db: Database) -> None:
        migrate(db)
        self.db = db
        self.deliveries = Deliveries(db)
        self.versions = Versions(db)
        self.project_tables = ProjectTables(db)
        self.runs = Runs(db)
        self.results = Results(db)
        self.decisions = Decisions(db)
        self.pulls = Pulls(db)
        self.screenings = Screenings(db)
        self.history = History(db)
        self.incidents = Incidents(db)
        self.outbox = Outbox(db)
        self.sla_days = SlaDays(db)
        self.bookmarks = Bookmarks(db)
        self.location = db.location
        self._read_only = False

    @classmethod
    def in_folder(cls, folder: Path) -> "State":
        folder.mkdir(parents=True, exist_ok=True)
        return cls(SQLite(folder))

    @classmethod
    def in_postgres(cls, url: SecretStr, project: str, environment: str) -> "State":
        require("psycopg", "postgres", "`state: postgresql://`")
        from dq_assets.state.postgres import Postgres, schema_of

        db = Postgres(url, schema_of(project, environment))
        with ExitStack() as on_failure:
            on_failure.callback(db.close)
            state = cls(db)
            on_failure.pop_all()
        return state

    def lock(self, name: str, on_wait: Callable[[], None] | None = None) -> AbstractContextManager[None]:
        """Held by one process at a time, and freed by its death. With `on_wait` it waits; without, raises Busy.

        "writer" is held by whatever changes tables.
        """
        return self.db.lock(name, on_wait)

    def run_under_way(self) -> bool:
        try:
            with self.lock("writer"):
                return False
        except Busy:
            return True

    def transaction(self) -> AbstractContextManager[None]:
        return self.db.transaction()

    def still_connected(self) -> None:
        """Raises unless the locks that were taken are still held."""
        self.db.still_connected()

    def refuse_writes(self) -> None:
        self.db.refuse_writes()
        self._read_only = True

    def has_history(self) -> bool:
        return has_history(self.db)

    def stand_in_key(self) -> bytes:
        """For hiding values. It is kept, so that a release still names its segment tomorrow."""
        if not (key := self.bookmarks.get("stand-in key")):
            key = os.urandom(16).hex()
            if not self._read_only:
                self.bookmarks.set("stand-in key", key)
        return key.encode()

    def close(self) -> None:
        self.db.close()
