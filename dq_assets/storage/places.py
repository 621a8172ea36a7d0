"""From a setting such as `storage` or `files` to the folder that it names."""

from pathlib import Path

from dq_assets.core.errors import UsageError
from dq_assets.storage.folder import Folder, LocalFolder


def folder_at(location: str, project_folder: Path) -> Folder:
    if "://" in location:
        raise UsageError(f"{location}: only local paths are supported")
    return LocalFolder((project_folder / location).resolve())


def landing(files: str, project_folder: Path) -> tuple[Folder, str]:
    """The folder to look in, and the pattern within it. The paths that it gives are how deliveries are named."""
    if "://" in files:
        raise UsageError(f"{files}: only local paths are supported")
    return LocalFolder(project_folder), files
