"""Draft a whole project. Nothing is written until all of it is known, and no file is overwritten."""

import os
import shutil
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
from pydantic import ValidationError

from dq_assets.app.drafting import places, texts
from dq_assets.app.drafting.feeds import sort_into_feeds
from dq_assets.app.drafting.guess import Guess
from dq_assets.app.drafting.source import DraftedSource, draft_source
from dq_assets.app.drafting.survey import Surveyed, find_files, survey
from dq_assets.core.errors import UsageError
from dq_assets.core.phrases import count, some
from dq_assets.engines.duck import DuckDBEngine
from dq_assets.ingest.cells import BadDelivery
from dq_assets.project.contract import Contract
from dq_assets.project.json_schema import schema_files


@dataclass(frozen=True)
class Draft:
    sources: Sequence[DraftedSource]
    timezone: Guess[object]
    unreadable: Sequence[str]
    """Why each file that was left out could not be read."""


def draft_project(
    folder: Path, wanted: Sequence[str], given: Mapping[str, str], tell: Callable[[str], None] = lambda _: None
) -> Draft:
    """`given` may have a `timezone`, an `encoding` and a `sheet`. `tell` hears what is being done."""
    folder = Path(os.path.abspath(folder))  # noqa: PTH100 (a link stays a link)
    _refuse_to_overwrite(folder, ["dq.yaml"])
    reading = _reading(given)
    unzoned = "The files do not say. Days begin, and times with no offset are read, in this zone."
    timezone = Guess(reading.timezone) if reading.timezone else Guess("UTC", unzoned, undecided=True)
    files = find_files(wanted, folder)
    sources: dict[str, DraftedSource] = {}
    copies: dict[Path, Path] = {}
    with TemporaryDirectory() as scratch, closing(DuckDBEngine(timezone.value, Path(scratch))) as engine:
        surveyed, unreadable = _survey(engine, files, reading, Path(scratch), tell)
        for feed in sort_into_feeds(surveyed):
            paths = [file.path for file in feed.files]
            name = places.source_name(paths, sources)
            tell(f"Profiling {name}")
            if pattern := places.pattern_for(paths, unreadable, folder):
                where = Guess(pattern, f"{count(len(paths), 'file')}, read in place.")
            else:
                where = Guess(f"landing/{name}/**/*", "Copied here, as no pattern picks them from their neighbours.")
                common = os.path.commonpath([path.parent for path in paths])
                copies |= {folder / "landing" / name / path.relative_to(common): path for path in paths}
            opening = {key: Guess(given[key]) for key in ("encoding", "sheet") if key in given}
            sources[name] = draft_source(engine, name, feed, {"files": where, **opening})
    if not sources:
        causes = some(list(unreadable.values()), separator="\n") or "The files have no columns."
        raise UsageError(
            causes + "".join(f"\ndq init takes --{k}." for k in ("encoding", "sheet") if f"`{k}" in causes)
        )
    written = {path: text for source in sources.values() for path, text in source.texts.items()}
    _write(folder, written | {"dq.yaml": texts.project_text(folder.name, timezone)}, copies)
    return Draft(list(sources.values()), timezone, list(unreadable.values()))


def _reading(given: Mapping[str, str]) -> Contract:
    """A contract with no columns, which says only how files are opened."""
    try:
        return Contract.model_validate({"columns": {"any": "text"}, **given}).model_copy(update={"columns": {}})
    except ValidationError as invalid:
        error = invalid.errors()[0]
        raise UsageError(
            f"--{error['loc'][0]} {error['input']}: {error['msg'].removeprefix('Value error, ')}"
        ) from None


def _survey(
    engine: DuckDBEngine, files: Sequence[Path], reading: Contract, scratch: Path, tell: Callable[[str], None]
) -> tuple[list[Surveyed], dict[Path, str]]:
    def attempt(db: duckdb.DuckDBPyConnection, number: int) -> Surveyed | str:
        try:
            return survey(db, files[number], reading, scratch / f"{number}.parquet")
        except BadDelivery as bad:
            return bad.fault.message
        except OSError as error:
            return f"{files[number]}: {error.strerror}"

    surveyed, unreadable = [], {}
    for number, answer in enumerate(engine.each(attempt, range(len(files)))):
        tell(f"Reading file {number + 1:,} of {len(files):,}")
        if isinstance(answer, str):
            unreadable[files[number]] = answer
        else:
            surveyed.append(answer)
    return surveyed, unreadable


def _refuse_to_overwrite(folder: Path, paths: Sequence[str | Path]) -> None:
    if existing := next((folder / path for path in paths if (folder / path).exists()), None):
        raise UsageError(f"{existing} already exists. Draft into a new folder, and copy from there what you need.")


def _write(folder: Path, written: Mapping[str, str], copies: Mapping[Path, Path]) -> None:
    _refuse_to_overwrite(folder, [*written, *copies])
    ignore = {} if (folder / ".gitignore").exists() else {".gitignore": "warehouse/\n"}
    try:
        for target, original in copies.items():
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(original, target)
        for path, text in {**schema_files(), **ignore, **written}.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_text(text, encoding="utf-8")
    except OSError as error:
        raise UsageError(f"{error.filename}: {error.strerror}") from None
