"""What dq must know of a DuckDB file, to read one or to put a changed copy in its place."""

from pathlib import Path
from typing import TYPE_CHECKING

from dq_assets.core.errors import Unreachable
from dq_assets.core.sql import Sql, name, sql

if TYPE_CHECKING:
    import duckdb

FILE_OPTIONS = Sql("storage_version 'v1.0.0'")
"""For a new one. Dashboards bring their own DuckDB, which is often older than dq's."""


def wal_of(database: Path) -> Path:
    return database.with_name(f"{database.name}.wal")


def identity_of(database: Path) -> str:
    """It survives a rename, so it shows whether a changed copy has been put in place."""
    stat = database.stat()
    return f"{stat.st_ino}-{stat.st_mtime_ns}"


def catalog_name(database: Path) -> str:
    """As DuckDB names it, and so as its views do."""
    return database.name.partition(".")[0]


def attach_to_read(db: "duckdb.DuckDBPyConnection", database: Path, alias: str, shown: str) -> None:
    """Its lock keeps writers out until `db` is closed."""
    import duckdb

    try:
        db.execute(sql("attach {f} as {a} (type duckdb, read_only)", f=str(database), a=name(alias)))
    except duckdb.IOException as error:
        raise Unreachable(f"{shown} cannot be opened: {str(error).partition('. See')[0]}") from None
