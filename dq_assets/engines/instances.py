"""New in-memory DuckDB databases. Each takes tens of milliseconds to start, during which Python is free to go on."""

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor

import duckdb

_started: deque[Future[duckdb.DuckDBPyConnection]] = deque()


def start_ahead(count: int) -> None:
    """For a short process that knows how many it will need."""
    pool = ThreadPoolExecutor(1)
    _started.extend(pool.submit(duckdb.connect) for _ in range(count - len(_started)))
    pool.shutdown(wait=False)


def new_instance() -> duckdb.DuckDBPyConnection:
    try:
        return _started.popleft().result()
    except IndexError:
        return duckdb.connect()
