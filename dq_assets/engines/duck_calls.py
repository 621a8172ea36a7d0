"""The few ways in which dq opens a DuckDB connection and talks to it."""

import re
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import duckdb

from dq_assets.core.errors import DqError, QueryError
from dq_assets.core.sql import Sql, join, name, sql
from dq_assets.engines.types import Written

_started: deque[Future[duckdb.DuckDBPyConnection]] = deque()
PARQUET_OPTIONS = Sql("format parquet, write_bloom_filter false, dictionary_size_limit 1024")
"""A larger dictionary takes a third longer to write, for files that are 7% smaller."""
# DuckDB passes on what a registered file system raises as the text of a traceback.
_FROM_STORAGE = re.compile(r"^(?:DqError|FileNotFoundError): (s3://.*)", re.MULTILINE)


def start_ahead(count: int) -> None:
    """For a short process that knows how many databases it will need.

    Each takes tens of milliseconds to start, during which Python is free to go on.
    """
    pool = ThreadPoolExecutor(1)
    _started.extend(pool.submit(duckdb.connect) for _ in range(count - len(_started)))
    pool.shutdown(wait=False)


def open_duckdb(timezone: str | None = None, settings: Mapping[str, object] | None = None) -> duckdb.DuckDBPyConnection:
    """A new database in memory. With a time zone it is configured to read rows; without, it has DuckDB's defaults."""
    try:
        db = _started.popleft().result()
    except IndexError:
        db = duckdb.connect()
    if timezone:
        configure(db, timezone, settings)
    return db


def configure(db: duckdb.DuckDBPyConnection, timezone: str, settings: Mapping[str, object] | None = None) -> None:
    always = {
        "timezone": timezone,
        "calendar": "gregorian",
        "autoinstall_known_extensions": False,
        "enable_external_file_cache": False,
        "preserve_insertion_order": False,
    }
    with explained():
        changes = (always | dict(settings or {})).items()
        db.execute(join((sql("set global {k} = {v}", k=name(k), v=v) for k, v in changes), "; "))
        db.execute("set enable_progress_bar = false; set python_enable_replacements = false")


def parquet(paths: Sequence[str], path_as: str = "") -> Sql:
    """A folder's name is not data, and a bracket in a path is not a pattern. `path_as` names a column for the path."""
    plain = re.sub(r"[*?\[]", r"[\g<0>]", "\0".join(paths)).split("\0")
    # DuckDB parses one long text ten times as fast as a long list. No escaped path has two stars in a row.
    files = sql("string_split({p}, '**')", p="**".join(plain)) if len(plain) > 20 else sql("[{p}]", p=join(plain))
    more = sql(", filename = {column}", column=path_as) if path_as else Sql("")
    return sql("read_parquet({files}, hive_partitioning = false{more})", files=files, more=more)


def copy(db: duckdb.DuckDBPyConnection, relation: Sql, path: str) -> Written | None:
    query = sql("copy (select * from {r}) to {p} ({o}, return_stats)", r=relation, p=path, o=PARQUET_OPTIONS)
    [(_, rows, size, *_)] = db.execute(query).fetchall()
    if rows:
        return Written(path, size, rows)
    Path(path).unlink(missing_ok=True)
    return None


@contextmanager
def explained() -> Iterator[None]:
    """DuckDB's message, less its excerpt of SQL that the user never wrote."""
    try:
        yield
    except duckdb.Error as error:
        if from_storage := _FROM_STORAGE.search(str(error)):
            raise DqError(from_storage[1]) from error
        raise QueryError(" ".join(str(error).partition("\nLINE ")[0].split())[:1000]) from error
