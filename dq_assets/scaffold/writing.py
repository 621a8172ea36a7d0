"""Write a draft into a project's folder, overwriting nothing."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from dq_assets.core.errors import UsageError
from dq_assets.project.json_schema import schema_files


def _refuse_to_overwrite(folder: Path, paths: Sequence[str | Path]) -> None:
    if existing := next((folder / path for path in paths if (folder / path).exists()), None):
        raise UsageError(f"{existing} already exists, and dq init overwrites nothing.")


def write_draft(folder: Path, written: Mapping[str, str], copies: Mapping[Path, Path]) -> None:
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
