"""What the archive keeps of a delivery that rows were erased from: the cells of its other rows, as they were written.

It has every column, and not only the contract's, so a column that is added later still finds its values. After a first
line that marks it, it is a zip of `parts.json` and a Parquet file for each table that the delivery had.
"""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from zipfile import ZipFile

import duckdb

from dq_assets.engines.duck_calls import parquet
from dq_assets.ingest.cells import Cells, Delivered
from dq_assets.storage.archive import DELETED

MARK = b"dq-assets: the remainder of a delivery, after an erasure\n"
_INDEX = "parts.json"


@dataclass(frozen=True)
class Part:
    member: str
    """What follows the delivery's path, for a file of a zip."""
    headers: Sequence[str]
    types: Sequence[str]
    grid: bool
    unnamed: Sequence[str]
    line_break: bool | None
    not_data: int = 0
    erased: int = 0
    erased_and_new: int = 0


def is_remainder(file: Path) -> bool:
    with file.open("rb") as stream:
        return stream.read(len(MARK)) in (MARK, DELETED)


def write(target: Path, parts: Sequence[tuple[Part, Path]]) -> None:
    with target.open("wb") as out:
        out.write(MARK)
        with ZipFile(out, "w") as packed:
            packed.writestr(_INDEX, json.dumps([asdict(part) for part, _ in parts]))
            for n, (_, file) in enumerate(parts):
                packed.write(file, f"{n}.parquet")


def members(delivered: Delivered) -> list[Delivered]:
    if delivered.file.stat().st_size == len(DELETED):
        raise delivered.refused("it could not be read, so an erasure deleted it. Deliver it again.")
    folder, found = delivered.scratch(), []
    with ZipFile(delivered.file) as packed:
        for n, part in enumerate(json.loads(packed.read(_INDEX))):
            file = Path(packed.extract(f"{n}.parquet", folder))
            file.with_suffix(".json").write_text(json.dumps(part))
            found.append(replace(delivered, file=file, path=delivered.path + part["member"], kind="remainder"))
    return found


def cells(db: duckdb.DuckDBPyConnection, delivered: Delivered) -> Cells:
    part = Part(**json.loads(delivered.file.with_suffix(".json").read_text()))
    return Cells(
        part.headers,
        parquet([str(delivered.file)]),
        lambda numbers: [f"row {number} of those that were not erased" for number in numbers],
        types=part.types,
        grid=part.grid,
        unnamed=tuple(part.unnamed),
        ending=(part.line_break, ""),
        not_data=part.not_data,
        erased=part.erased,
        erased_and_new=part.erased_and_new,
    )
