"""A project as its files now are, for a process that outlives edits to them."""

from os import PathLike
from pathlib import Path

from dq_assets.project.project import Project


class ProjectFiles:
    def __init__(self, folder: str | PathLike[str]) -> None:
        self.folder = Path(folder).resolve()
        self._loaded: tuple[object, Project] | None = None

    def current(self) -> Project:
        """Read again only after an edit, since a sensor asks twice a minute and a large project takes seconds."""
        stamps = self._stamps()
        if self._loaded is None or self._loaded[0] != stamps:
            self._loaded = stamps, Project.load(self.folder)
        return self._loaded[1]

    def _stamps(self) -> object:
        paths = (path for pattern in ("dq.yaml", "sources/**/*", "models/**/*") for path in self.folder.glob(pattern))
        stats = ((path, path.stat()) for path in paths if path.is_file())
        return {path: (stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for path, stat in stats}
