"""Find the files that were named, and get each one's cells into Parquet, where they can be queried together."""

import glob
import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import duckdb

from dq_assets.core.errors import UsageError
from dq_assets.core.sql import join, sql
from dq_assets.engines.duck_calls import copy
from dq_assets.ingest import formats
from dq_assets.ingest.cells import BadDelivery, Cells, Delivered, cell
from dq_assets.ingest.headers import bind_any, unnamed
from dq_assets.project.contract import Contract, header_key
from dq_assets.scaffold.guess import Guess
from dq_assets.scaffold.notes import refuse_a_second_table, refuse_notes
from dq_assets.storage.folder import as_text

MOST_SETTINGS = 12


@dataclass(frozen=True)
class Surveyed:
    path: Path
    headers: tuple[str, ...]
    """One that is empty or repeated has its position added."""
    types: tuple[str, ...]
    cells: str | None
    """A Parquet file with a column for each header, or None if there are no rows."""
    member: str = ""
    """Its name within a zip."""
    settings: Mapping[str, Guess[object]] = field(default_factory=dict)
    """Those that it needs to be read."""
    placed: Mapping[str, tuple[int, str]] = field(default_factory=dict)
    """For a header that cannot find its column: the position, and what is written there."""
    is_text: bool = False
    """Its numbers are written for people, with marks that may mean two things."""
    undecided: Mapping[str, object] = field(default_factory=dict)
    """The settings that it seems to need, and that a run might not ask for by itself."""


def find_files(wanted: Sequence[str], project: Path) -> tuple[list[Path], list[Path]]:
    """The data files, in the order in which a run would take them; and the files that are passed over."""
    files, others = set[Path](), set[Path]()
    for text in wanted:
        named = Path(text).expanduser()
        matches = [named] if named.exists() else map(Path, glob.glob(str(named), recursive=True))  # noqa: PTH207
        every = [file for match in matches for file in (_files_in(match, project) if match.is_dir() else [match])]
        found = {file for file in every if file == named or (file.is_file() and formats.holds_data(file.name))}
        if not found:
            kinds = ", ".join(formats.EXTENSIONS)
            raise UsageError(
                f"{text}: {f'it has no data file ({kinds})' if named.exists() else 'no data file matches'}"
            )
        files |= {Path(os.path.abspath(file)) for file in found}  # noqa: PTH100 (a link stays a link)
        others |= {file for file in every if file not in found and file.name[0] not in "._~"}
    return sorted(files, key=lambda file: (file.stat().st_mtime_ns, file)), sorted(others)


def _files_in(folder: Path, project: Path) -> Iterator[Path]:
    own = {project / part for part in ("warehouse", "sources", "models", "tests")}
    for parent, folders, files in os.walk(folder):
        folders[:] = [f for f in folders if f[0] not in "._" and Path(parent, f).resolve() not in own]
        yield from (Path(parent, file) for file in files if Path(parent, file).resolve() != project / "dq.yaml")


def survey(db: duckdb.DuckDBPyConnection, file: Path, reading: Contract, target: Path) -> list[Surveyed | str]:
    """One for each file of a zip, or why it was passed over. `reading` has no columns, and says how to open files."""
    found: list[Surveyed | str] = []
    path, stored = as_text(str(file)), file
    if path != file.as_posix():  # DuckDB cannot open a file whose name is not UTF-8.
        stored = Path(shutil.copyfile(file, f"{target}-copy"))
    with formats.opened(stored, path, reading) as (members, passed_over):
        for number, member in enumerate(members):
            try:
                found.append(_with_settings(db, file, member, f"{target}-{number}.parquet"))
            except BadDelivery as bad:
                found.append(bad.fault.message)
    return found + [f"{path}: passed over {what}" for what in passed_over]


def _with_settings(db: duckdb.DuckDBPyConnection, file: Path, member: Delivered, target: str) -> Surveyed:
    """Reads on with each setting that a refusal proposes, and drafts it with the refusal as its evidence."""
    settings: dict[str, Guess[object]] = {}
    undecided: dict[str, object] = {}
    tries = 0
    while True:
        try:
            surveyed = formats.read(db, member, lambda delivered, cells: _kept(db, file, delivered, cells, target))
            return replace(surveyed, settings=dict(surveyed.settings) | settings, undecided=undecided)
        except BadDelivery as bad:
            if not bad.settings or (tries := tries + 1) > MOST_SETTINGS:
                raise
            said = bad.fault.message.removeprefix(member.path).lstrip(",: ")
            evidence = re.sub(r"[.:] `.*", ".", said)
            for key, value in bad.settings.items():
                if _must_be_decided(key, value) or (key == "records" and bad.is_a_guess):
                    settings[key] = Guess(None, said, undecided=True)
                    undecided |= {key: value} if bad.is_a_guess else {}
                else:
                    settings[key] = Guess(value, evidence[0].upper() + evidence[1:])
            given = Contract.model_validate({"columns": {"any": "text"}, **bad.settings})
            contract = member.contract.model_copy(update={key: getattr(given, key) for key in bad.settings})
            member = replace(member, contract=contract)


def _must_be_decided(key: str, value: object) -> bool:
    """No row is left out or filled in on a guess. Without the setting, a run holds the file and names it."""
    return key in ("footer", "totals", "skip_rows", "short_rows", "header_line") or (key, value) == ("header_rows", 2)


def _kept(db: duckdb.DuckDBPyConnection, file: Path, delivered: Delivered, cells: Cells, target: str) -> Surveyed:
    bind_any(delivered, cells)
    headers, placed, keys = list(cells.headers), {}, [header_key(header) for header in cells.headers]
    for at, header in enumerate(cells.headers):
        if unnamed(at) in cells.unnamed or (header.strip() and keys.count(keys[at]) > 1):
            headers[at] = f"{header.strip() or 'column'}_{at + 1}"
            placed[headers[at]] = at + 1, header.strip()
    if placed and not cells.grid:
        raise delivered.refused(f'two columns are both called "{next(iter(placed.values()))[1]}". Rename one.')
    rows = sql(
        "(select {c} from {r} where {data})",
        c=join(map(cell, range(len(headers)))),
        r=cells.relation,
        data=formats.has_values(cells),
    )
    as_it_is = cells.types and delivered.file == file and not any(kind.startswith("TIMESTAMP") for kind in cells.types)
    written = str(file) if as_it_is else (kept := copy(db, rows, target)) and kept.path if headers else None
    if written and cells.grid:
        refuse_a_second_table(db, delivered, cells)
        refuse_notes(db, delivered, written)
    return Surveyed(
        file,
        tuple(headers),
        tuple(map(cells.type_of, range(len(headers)))),
        written or None,
        member=delivered.path.removeprefix(as_text(str(file))).lstrip("/"),
        settings={"totals": Guess(None, f"Left out: {cells.left_out[0]}.")} if cells.left_out else {},
        placed=placed,
        is_text=formats.EXTENSIONS.get(formats.extension(delivered.path), "delimited") == "delimited",
    )
