"""Keep a keyed table that has no days in many files, so that a night rewrites only those that hold its keys.

Delta's first reader version cannot delete a row from a file, so changing one row costs its whole piece.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from dq_assets.core.sql import Sql, names, sql, with_keys
from dq_assets.engines.duck_calls import PARQUET_OPTIONS, parquet
from dq_assets.relations.stage import Stage
from dq_assets.storage.snapshot import DataFile, Snapshot

SMALLEST_TABLE = 32_000
"""In rows. A smaller one is rewritten whole."""
SMALLEST_PIECE = 2_048
"""DuckDB writes no smaller row group."""
SMALLEST_REMOTE_PIECE = 65_536
"""In a bucket, every file that a check opens costs requests."""
MOST_PIECES = 1_000


def rows_a_piece(rows: int, is_local: bool) -> int | None:
    """For a table of about so many rows. It grows by doubling, so that pieces seldom need cutting again."""
    if rows < SMALLEST_TABLE:
        return None
    size = SMALLEST_PIECE if is_local else SMALLEST_REMOTE_PIECE
    while size * MOST_PIECES < rows:
        size *= 2
    return size


@dataclass(frozen=True)
class Pieces:
    key: Sequence[str]
    size: int
    """In rows."""

    def write(self, stage: Stage, relations: Sequence[Sql]) -> list[DataFile]:
        """In the key's order, since keys that change together are often close together."""
        warehouse, files = stage.warehouse, []
        warehouse.cache.mkdir(parents=True, exist_ok=True)
        query = (
            "copy (select * from {rows} order by {key}) to {folder}"
            " ({options}, row_group_size {size}, row_groups_per_file 1, return_stats)"
        )
        for rows in relations:
            with TemporaryDirectory(prefix="tmp", dir=warehouse.cache) as folder:
                copy = sql(
                    query, rows=rows, key=names(self.key), folder=folder, options=PARQUET_OPTIONS, size=self.size
                )
                for path, count, size, *_ in stage.engine.rows(copy):
                    if count:
                        files.append(DataFile(f"{stage.new_name()}.parquet", size, {"": count}))
                        warehouse.folder.put(Path(path), warehouse.path_of(stage.table, files[-1].name))
        return files

    def divide(self, stage: Stage, snapshot: Snapshot, keys: Sql) -> tuple[Snapshot, Snapshot]:
        """The files to rewrite for these keys, and the rest. Those under half full go too, so none pile up."""
        going = {file.name for file in snapshot.files if file.rows * 2 < self.size}
        if paths := stage.relation(snapshot).paths(snapshot.files):
            found = with_keys(parquet(paths, path_as="dq_path"), self.key, keys)
            query = sql("select distinct dq_path from {found}", found=found)
            going |= {Path(path).name for (path,) in stage.engine.rows(query)}
        return (
            snapshot.with_files(file for file in snapshot.files if file.name in going),
            snapshot.with_files(file for file in snapshot.files if file.name not in going),
        )
