"""From a connection's settings to what runs queries there."""

from datetime import datetime
from pathlib import Path

from dq_assets.engines.databases.runner import DatabaseRunner
from dq_assets.engines.databases.settings import Connection


def open_runner(name: str, connection: Connection, folder: Path, zone: str, now: datetime) -> DatabaseRunner:
    """It connects when it is first used. Its maker closes its `session`."""
    if connection.backend == "duckdb":
        from dq_assets.engines.databases.duckdb_file import FileSession

        return DatabaseRunner(FileSession(name, connection, folder, zone), now)
    from dq_assets.engines.databases.server import ServerSession

    return DatabaseRunner(ServerSession(name, connection, folder, zone), now)
