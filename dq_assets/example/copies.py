"""The example is only ever run from a copy, since the installed package is no place for a warehouse."""

import hashlib
import os
import shutil
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock

from dq_assets.core.errors import UsageError
from dq_assets.example.deliver import deliver
from dq_assets.project.project import Project

HOME = Path(__file__).parent
PARTS = ("dq.yaml", "deliver.py", "sources/**/*", "models/**/*", "tests/**/*")
WRITTEN = ("landing", "warehouse")


def fresh_copy(folder: Path) -> Path:
    """An earlier copy is started afresh, unless someone has edited it. Any other folder must be empty."""
    if folder.resolve() != HOME.resolve() and _files(folder) == _files(HOME):
        for written in (folder / name for name in WRITTEN if (folder / name).exists()):
            shutil.rmtree(written)
    elif folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UsageError(f"{folder} holds something other than the untouched example. Name a new folder: dq demo DIR")
    _write(folder)
    return folder


def working_copy() -> Path:
    """A copy in the user's cache, to which everything due by now has been delivered."""
    release = hashlib.sha256(repr(_files(HOME)).encode()).hexdigest()[:8]
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "dq-assets" / f"example-{release}"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):  # Dagster loads a code location in several processes at once.
        _write(folder)
        deliver(folder, Project.load(folder).parse_time(os.environ.get("DQ_NOW")) or datetime.now(UTC))
    return folder


def _files(folder: Path) -> dict[str, bytes]:
    paths = sorted(path for part in PARTS for path in folder.glob(part) if "__pycache__" not in path.parts)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths if path.is_file()}


def _write(folder: Path) -> None:
    for name, content in _files(HOME).items():
        if not (file := folder / name).exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)
