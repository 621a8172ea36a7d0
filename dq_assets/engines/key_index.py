"""A cache of data files' key hashes, so that the pass over old keys reads eight bytes a row from a few files."""

import hashlib
import shutil
import zlib
from collections.abc import Sequence, Set
from pathlib import Path

import duckdb

from dq_assets.core.errors import QueryError
from dq_assets.core.sql import Sql, join, names, sql
from dq_assets.engines.base import Engine, Files
from dq_assets.engines.duck_calls import parquet
from dq_assets.engines.sorted_hashes import (
    FILE_BITS,
    PREFIX,
    SortedRun,
    sorted_hashes,
    stamp_of,
    standing_runs,
    write_run,
)

FILES_A_SEGMENT = 16
ROWS_A_SEGMENT = 400_000
"""On average, and whichever comes first."""
LONG_HISTORY = 20_000_000
"""In rows. Below this, reading every hash costs less than importing numpy to search them."""
ROWS_A_RUN = 4_000_000
FILES_A_RUN = 1 << (FILE_BITS - 1)


class KeyIndex:
    """A hash only chooses which files to look at. Data files never change, so a segment is never stale."""

    def __init__(self, folder: Path, engine: Engine) -> None:
        self.folder = folder
        self.engine = engine

    def files_holding(self, files: Files, among: Set[str], key: Sequence[str], keys: Sql) -> Set[str]:
        if not among:
            return among
        runs = self._runs(files, among, key)
        hashes = sorted_hashes(self.engine, key, keys) if runs else None
        found = {name for run in runs for name in run.holding(hashes)}
        in_runs = {path for path in among if _file_name(path) in found}
        try:
            return in_runs | self._read_through(files, _outside(runs, among), key, keys)
        except QueryError:  # A segment may have rotted where its stamp does not show it.
            shutil.rmtree(self._folder(files), ignore_errors=True)
            return self._read_through(files, among, key, keys)

    def _runs(self, files: Files, among: Set[str], key: Sequence[str]) -> list[SortedRun]:
        """Those to search for `among`. Old segments become new runs, and the newest stay, since their files change."""
        folder = self._folder(files)
        runs = list(standing_runs(folder, key, set(map(_file_name, files))))
        if sum(files[path] for path in among) < LONG_HISTORY:
            return []
        outside = _outside(runs, among)
        left = sum(files[path] for path in outside)
        batch, rows, count = dict[str, list[str]](), 0, 0
        for segment, paths in self.segments(files, outside, key).items() if left >= 2 * ROWS_A_RUN else ():
            batch[segment] = paths
            rows, count = rows + sum(files[path] for path in paths), count + len(paths)
            if (rows >= ROWS_A_RUN or count >= FILES_A_RUN) and left - rows >= ROWS_A_RUN // 4:
                runs.append(write_run(self.engine, folder, key, batch))
                left, batch, rows, count = left - rows, {}, 0, 0
        return runs

    def _read_through(self, files: Files, among: Set[str], key: Sequence[str], keys: Sql) -> Set[str]:
        if not (segments := self.segments(files, among, key)):
            return set()
        # DuckDB judges the size of them all by the first, and would put a small-looking index in its hash table.
        by_size = sorted(segments, key=lambda segment: -Path(segment).stat().st_size)
        query = "select distinct file_index, file from {index} where h in (select hash({key}) from {keys})"
        found = self.engine.rows(sql(query, index=parquet(by_size), key=names(key), keys=keys))
        return among & {segments[by_size[segment]][file] for segment, file in found}

    def segments(self, files: Files, among: Set[str], key: Sequence[str]) -> dict[str, list[str]]:
        """The segments that cover `among`, each with its files. Any other, and any that has been changed, is deleted.

        Groups are made of all the table's files, so that a moving window does not redraw them each night.
        """

        def write(db: duckdb.DuckDBPyConnection, segment: str) -> Path:
            partial = folder / f"{segment}.partial"
            options = Sql("format parquet, compression uncompressed, dictionary_size_limit 64, row_group_size 500000")
            # Not DuckDB's `file_index`, which a column of that name would hide.
            file = sql("list_position([{n}], parse_filename(dq_path)) - 1", n=join(map(_file_name, wanted[segment])))
            query = "copy (select hash({k}) as h, cast({file} as integer) as file from {rows}) to {to} ({options})"
            rows = parquet(wanted[segment], path_as="dq_path")
            db.execute(sql(query, k=names(key), file=file, rows=rows, to=str(partial), options=options))
            return partial.replace(folder / f"{segment}-{stamp_of(partial)}")

        folder = self._folder(files)
        wanted = {_name(group, key): group for group in _grouped(files) if not among.isdisjoint(group)}
        folder.mkdir(parents=True, exist_ok=True)
        present = {}
        for file in [file for file in folder.iterdir() if not file.name.startswith(PREFIX)]:
            segment, _, stamp = file.name.partition("-")
            if segment in wanted and stamp == stamp_of(file):
                present[segment] = file
            else:
                file.unlink()
        missing = [segment for segment in wanted if segment not in present]
        present.update(zip(missing, list(self.engine.each(write, missing)), strict=True))
        return {str(present[segment]): group for segment, group in wanted.items()}

    def _folder(self, files: Files) -> Path:
        return self.folder / ".".join(next(iter(files)).split("/")[-3:-1])


def _outside(runs: Sequence[SortedRun], among: Set[str]) -> set[str]:
    covered = {name for run in runs for name in run.files}
    return {path for path in among if _file_name(path) not in covered}


def _file_name(path: str) -> str:
    return path.rpartition("/")[2]


def _grouped(files: Files) -> list[list[str]]:
    """Names decide where a group ends, so a file that comes or goes disturbs only its own. The newest stay single."""
    groups: list[list[str]] = [[]]
    for path, rows in files.items():
        groups[-1].append(path)
        one_in = min(FILES_A_SEGMENT, ROWS_A_SEGMENT // (rows + 1) or 1)
        if zlib.crc32(_file_name(path).encode()) % one_in == 0:
            groups.append([])
    return groups[:-1] + [[path] for path in groups[-1]]


def _name(group: list[str], key: Sequence[str]) -> str:
    """DuckDB does not promise the same hash() in another version."""
    identity = duckdb.__version__, tuple(key), [*map(_file_name, group)]
    return hashlib.sha256(repr(identity).encode()).hexdigest()[:24]
