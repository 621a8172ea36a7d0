"""Find the files that were named, and get each one's cells into Parquet, where they can be queried together."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import duckdb

from dq_assets.core.errors import UsageError
from dq_assets.core.sql import join, sql, where
from dq_assets.engines.duck_calls import copy
from dq_assets.ingest import formats
from dq_assets.ingest.cells import Cells, Delivered, cell
from dq_assets.ingest.headers import bind_any
from dq_assets.project.contract import Contract

_NOT_DATA = re.compile(r"[._~].*|(readme|licen[cs]e|changelog|notes|requirements)\b.*\.txt|datapackage\.json", re.I)


@dataclass(frozen=True)
class Surveyed:
    path: Path
    headers: tuple[str, ...]
    types: tuple[str, ...]
    cells: str | None
    """A Parquet file with a column for each header, or None if there are no rows."""


def find_files(wanted: Sequence[str], project: Path) -> list[Path]:
    """In the order in which a run would take them."""
    files: set[Path] = set()
    for text in wanted:
        named = Path(text).expanduser()
        matches = [named] if named.exists() else map(Path, glob.glob(str(named), recursive=True))  # noqa: PTH207
        found = {
            Path(os.path.abspath(file))  # noqa: PTH100 (a link stays a link)
            for match in matches
            for file in (_data_in(match, project) if match.is_dir() else [match])
            if file == named or _is_data(file)
        }
        if not found:
            kinds = ", ".join(formats.EXTENSIONS)
            raise UsageError(
                f"{text}: {f'it has no data file ({kinds})' if named.exists() else 'no data file matches'}"
            )
        files |= found
    return sorted(files, key=lambda file: (file.stat().st_mtime_ns, file))


def _is_data(file: Path) -> bool:
    return file.is_file() and formats.extension(file.name) in formats.EXTENSIONS and not _NOT_DATA.fullmatch(file.name)


def _data_in(folder: Path, project: Path) -> Iterator[Path]:
    for parent, folders, files in os.walk(folder):
        folders[:] = [f for f in folders if f[0] not in "._" and Path(parent, f).resolve() != project / "warehouse"]
        yield from (Path(parent, file) for file in files)


def survey(db: duckdb.DuckDBPyConnection, file: Path, reading: Contract, target: Path) -> Surveyed:
    """`reading` has no columns, and says only how to open the file. Raises BadDelivery."""

    def keep(delivered: Delivered, cells: Cells) -> Surveyed:
        bind_any(delivered, cells)
        types = tuple(map(cells.type_of, range(len(cells.headers))))
        if not cells.headers or (cells.types and delivered.file == file):
            return Surveyed(file, tuple(cells.headers), types, str(file) if cells.headers else None)
        rows = sql("(select {c} from {r})", c=join(map(cell, range(len(cells.headers)))), r=cells.relation)
        written = copy(db, where(rows, formats.has_values(cells)), str(target))
        return Surveyed(file, tuple(cells.headers), types, written.path if written else None)

    return formats.read(db, file, str(file), reading, keep)
