"""The key hashes of a long history, sorted in runs, so that a night searches them and does not read them all."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from pathlib import Path
from secrets import token_hex
from typing import Any

import duckdb

from dq_assets.core.settings import fingerprint
from dq_assets.core.sql import Sql, join, names, sql
from dq_assets.engines.base import Engine
from dq_assets.engines.duck_calls import parquet

PREFIX = "sorted-"
FILE_BITS = 16
"""An entry is 64 bits: the top of a hash, and then the number of its file in the run."""


@dataclass(frozen=True)
class SortedRun:
    listing: Path
    """Names its files. It is written last, so a run that has one is whole."""
    files: Sequence[str]
    """Their names. Some may have left the table since."""

    def holding(self, hashes: Any) -> set[str]:
        """`hashes` are as `sorted_hashes` gives them."""
        import numpy as np

        entries, mask = np.memmap(_entries(self.listing), np.uint64, "r"), np.uint64((1 << FILE_BITS) - 1)
        numbers, at = set[int](), entries.searchsorted(hashes)
        while len(at):  # A key may be in several files, whose entries follow one another.
            found = entries.take(at, mode="clip")
            hit = (at < len(entries)) & (found & ~mask == hashes)
            numbers.update(np.unique(found[hit] & mask).tolist())
            hashes, at = hashes[hit], entries.searchsorted(found[hit], side="right")
        return {self.files[number] for number in numbers}


def sorted_hashes(engine: Engine, key: Sequence[str], keys: Sql) -> Any:
    query = sql("select distinct {h} as h from {keys}", h=_top(sql("hash({k})", k=names(key))), keys=keys)
    [hashes] = engine.each(_sorted, [query])
    return hashes


def standing_runs(folder: Path, key: Sequence[str], served: Set[str]) -> Iterator[SortedRun]:
    """Deletes those that are damaged, or of another key or DuckDB, or whose files are mostly no longer `served`."""
    kept = set[Path]()
    for listing in folder.glob(f"{PREFIX}*.json"):
        files = _files_if_sound(listing, key)
        if 2 * len(served & set(files)) > len(files):
            kept |= {listing, _entries(listing)}
            yield SortedRun(listing, files)
    for unused in set(folder.glob(f"{PREFIX}*")) - kept:
        unused.unlink()


def write_run(engine: Engine, folder: Path, key: Sequence[str], segments: Mapping[str, Sequence[str]]) -> SortedRun:
    """`segments` are the key index's, each with the paths of its files."""
    files, parts = list[str](), []
    for segment, paths in segments.items():
        part = "select {h} | cast(file + {before} as ubigint) as h from {segment}"
        parts.append(sql(part, h=_top(Sql("h")), before=len(files), segment=parquet([segment])))
        files += [path.rpartition("/")[2] for path in paths]
    [entries] = engine.each(_sorted, [join(parts, " union all ")])
    listing = folder / f"{PREFIX}{token_hex(8)}.json"
    _write_durably(_entries(listing), entries.data)
    _write_durably(listing, json.dumps([_seal(listing, key, files), files]).encode())
    return SortedRun(listing, files)


def _sorted(db: duckdb.DuckDBPyConnection, query: Sql) -> Any:
    values = db.execute(query).fetchnumpy()["h"]
    values.sort()
    return values


def _write_durably(file: Path, content: bytes) -> None:
    """Nothing would show that a power cut had left zeros in it."""
    with (partial := file.with_suffix(".partial")).open("wb") as out:
        out.write(content)
        out.flush()
        os.fsync(out.fileno())
    partial.replace(file)


def _top(hash_: Sql) -> Sql:
    return sql("({h} & cast({mask} as ubigint))", h=hash_, mask=2**64 - 2**FILE_BITS)


def _entries(listing: Path) -> Path:
    return listing.with_suffix(".entries")


def stamp_of(file: Path) -> str:
    """Any write changes it. A digest would cost a read of the whole index each night."""
    stat = file.stat()
    return f"{stat.st_size}-{stat.st_mtime_ns}"


def _files_if_sound(listing: Path, key: Sequence[str]) -> list[str]:
    try:
        seal, files = json.loads(listing.read_bytes())
        return list(files) if seal == _seal(listing, key, files) else []
    except (OSError, ValueError, TypeError):
        return []


def _seal(listing: Path, key: Sequence[str], files: Sequence[str]) -> str:
    return fingerprint(duckdb.__version__, list(key), list(files), stamp_of(_entries(listing)))
