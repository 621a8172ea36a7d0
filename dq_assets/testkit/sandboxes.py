"""Where a project's sandboxes are kept."""

import re
from pathlib import Path

from dq_assets.core.errors import UsageError, suggest
from dq_assets.project.project import Project
from dq_assets.storage.warehouse import SANDBOXES


def sandbox_names(project: Project) -> list[str]:
    return sorted(folder.name for folder in (project.folder / SANDBOXES).glob("*") if folder.is_dir())


def existing_sandbox(project: Project, name: str) -> Path:
    if name not in sandbox_names(project):
        raise UsageError(f"there is no sandbox `{name}`. {suggest(name, sandbox_names(project))}")
    return sandbox_folder(project, name)


def sandbox_folder(project: Project, name: str) -> Path:
    if not re.fullmatch(r"\w[\w-]{0,62}", name):
        raise UsageError("a sandbox's name has only letters, digits, _ and -")
    return project.folder / SANDBOXES / name
