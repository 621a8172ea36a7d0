"""DuckDB's threads for reading ahead are kept for storage that is far away."""

from contextlib import closing

from fsspec.implementations.memory import MemoryFileSystem

from dq_assets.core.sql import sql
from dq_assets.engines.duck import DuckDBEngine
from dq_assets.storage.folder import LocalFolder

THREADS = sql("select current_setting('async_threads')")


def test_only_a_file_system_of_its_own_turns_them_on(tmp_path):
    with closing(DuckDBEngine("UTC")) as engine:
        engine.attach_storage(LocalFolder(tmp_path).connect)
        assert engine.row(THREADS) == (0,)

        engine.attach_storage(lambda db: db.register_filesystem(MemoryFileSystem()))
        assert engine.row(THREADS)[0] > 0
