"""All of a project's state, behind one object."""

from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path

from pydantic import SecretStr

from dq_assets.core.extras import require
from dq_assets.state.database import Busy, Database
from dq_assets.state.decisions import Decisions
from dq_assets.state.deliveries import Deliveries
from dq_assets.state.results import Results
from dq_assets.state.roster import Roster
from dq_assets.state.runs import Runs
from dq_assets.state.schema import migrate
from dq_assets.state.sqlite import SQLite
from dq_assets.state.versions import Versions

__all__ = ["Busy", "State"]


class State:
    def __init__(self, db: Database) -> None:
        migrate(db)
        self.db = db
        self.deliveries = Deliveries(db)
        self.versions = Versions(db)
        self.roster = Roster(db)
        self.runs = Runs(db)
        self.results = Results(db)
        self.decisions = Decisions(db)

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

    def close(self) -> None:
        self.db.close()
