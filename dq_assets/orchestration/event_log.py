"""Dagster's SQLite event log, with its connections kept open. The files, and what a commit means, are the same.

Dagster's own class makes an engine and compiles its SQL afresh for every statement, and closing the connection then
checkpoints the file. With two events for each check, that costs a night more than its checks do.
"""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from threading import RLock
from typing import Any, Self

import dagster as dg
import sqlalchemy as sa
from dagster._core.storage.event_log import SqliteEventLogStorage
from sqlalchemy.exc import OperationalError

INDEX = "index"
"""The file that has every run's asset events. Each run has a file of its own as well."""
BUSY_TIMEOUT = 30
"""Seconds to wait for another process's write."""


class PooledEventLog(SqliteEventLogStorage):
    """For `event_log_storage` in dagster.yaml. It has no path to set, so that an instance's folder can be moved."""

    def __init__(self, inst_data: Any = None) -> None:
        self._configured_as = inst_data
        self._engines: dict[str, sa.Engine] = {}
        self._tables_found: set[str] = set()
        self._turn = RLock()

    @classmethod
    def config_type(cls) -> dict[str, Any]:
        return {}

    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Any) -> Self:
        return cls(inst_data)

    def register_instance(self, instance: dg.DagsterInstance) -> None:
        super().__init__(str(Path(instance.root_directory, "history", "runs")), self._configured_as)
        super().register_instance(instance)

    def run_connection(self, run_id: str | None = None) -> AbstractContextManager[sa.Connection]:
        assert run_id is not None
        return self._transaction(run_id)

    def index_connection(self) -> AbstractContextManager[sa.Connection]:
        return self._transaction(INDEX)

    def has_table(self, table_name: str) -> bool:
        """Asked before each check's event. A migration may add a table, so only a yes is remembered."""
        if table_name not in self._tables_found and super().has_table(table_name):
            self._tables_found.add(table_name)
        return table_name in self._tables_found

    def store_event(self, event: dg.EventLogEntry) -> None:
        super().store_event(event)
        # The UI follows a run by watching its file, and the event has only reached SQLite's log beside that.
        with suppress(FileNotFoundError):
            os.utime(self.path_for_shard(event.run_id))

    def wipe(self) -> None:
        self._close()
        super().wipe()

    def upgrade(self) -> None:
        super().upgrade()
        self._tables_found.clear()

    def dispose(self) -> None:
        super().dispose()
        self._close()

    @contextmanager
    def _transaction(self, shard: str) -> Iterator[sa.Connection]:
        with self._turn, self._engine(shard).begin() as connection:
            yield connection

    def _engine(self, shard: str) -> sa.Engine:
        """Only the index and one run stay open, since a webserver reads any number of runs."""
        if shard not in self._engines:
            if shard != INDEX:
                self._close(but=INDEX)
            options = {"timeout": BUSY_TIMEOUT, "check_same_thread": False}
            engine = sa.create_engine(self.conn_string_for_shard(shard), connect_args=options)
            if not _has_its_tables(engine):
                with super().run_connection(shard):  # Makes them.
                    pass
            self._engines[shard] = engine
        return self._engines[shard]

    def _close(self, but: str | None = None) -> None:
        with self._turn:
            for shard in self._engines.keys() - {but}:
                self._engines.pop(shard).dispose()


def _has_its_tables(engine: sa.Engine) -> bool:
    """Dagster notes their version last. Its own way to ask this loads all of its migrations."""
    with suppress(OperationalError), engine.connect() as connection:
        connection.exec_driver_sql("pragma journal_mode = wal")  # Dagster sets it only after making them.
        return connection.exec_driver_sql("select 1 from alembic_version").first() is not None
    return False
