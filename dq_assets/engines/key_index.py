"""A cache of each data file's key hashes, so that the pass over old keys reads eight bytes a row."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import duckdb

from dq_assets.core.sql import Sql, names, sql
from dq_assets.engines.base import Engine
from dq_assets.engines.duck_calls import parquet


class KeyIndex:
    """A hash only chooses which files to look at. Data files never change, so an entry is never stale."""

    def __init__(self, folder: Path, engine: Engine) -> None:
        self.folder = folder
        self.engine = engine

    def files_holding(self, paths: Sequence[str], key: Sequence[str], keys: Sql) -> list[str]:
        if not paths:
            return []
        query = sql(
            "select distinct file_index from {index} where h in (select hash({key}) from {keys})",
            index=parquet(self.build(paths, key)),
            key=names(key),
            keys=keys,
        )
        return [paths[file] for (file,) in sorted(self.engine.rows(query))]

    def build(self, paths: Sequence[str], key: Sequence[str]) -> list[str]:
        """The entry of each file, written if it is missing."""

        def write(db: duckdb.DuckDBPyConnection, path: str) -> None:
            partial = self.folder / f"{entries[path]}.partial"
            options = Sql("format parquet, compression uncompressed, dictionary_size_limit 0")
            hashes = sql("select hash({key}) as h from {file}", key=names(key), file=parquet([path]))
            db.execute(sql("copy ({hashes}) to {to} ({options})", hashes=hashes, to=str(partial), options=options))
            partial.replace(self.folder / entries[path])

        # DuckDB does not promise the same hash() in another version.
        tag = hashlib.sha256(repr((duckdb.__version__, tuple(key))).encode()).hexdigest()[:8]
        entries = {path: f"{path.rpartition('/')[2]}.{tag}" for path in paths}
        self.folder.mkdir(parents=True, exist_ok=True)
        present = {entry.name for entry in self.folder.iterdir()}
        list(self.engine.each(write, [path for path in paths if entries[path] not in present]))
        return [f"{self.folder}/{entries[path]}" for path in paths]
