"""A project as its files now are, for a process that outlives edits to them."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from os import PathLike
from pathlib import Path

from dq_assets.core.names import TableName
from dq_assets.core.settings import fingerprint
from dq_assets.project.project import Project
from dq_assets.project.tables import Table

PARTS = ("dq.yaml", "sources/**/*", "models/**/*", "watched/**/*", "dbt/*")


class ProjectFiles:
    def __init__(self, folder: str | PathLike[str], select: Sequence[str] = ()) -> None:
        self.folder, self.select = Path(folder).resolve(), select
        self.edition = ""
        """Of the files that `current` last read. Any edit changes it."""
        self._project: Project | None = None

    def current(self) -> Project:
        """Read again only after an edit, since a sensor asks twice a minute and a large project takes seconds."""
        edition = self._edition_now()
        if self._project is None or edition != self.edition:
            self._project = Project.load(self.folder)
            self.edition = self._edition_now() if self._project.settings.dbt else edition
        return self._project

    def selected(self, project: Project) -> dict[TableName, Table]:
        """The tables that are served: those that `select` matches, and all that they need."""
        matched: list[TableName] = []
        for pattern in self.select or ["*"]:
            found = [name for name in project.tables if fnmatchcase(name, pattern.lower().replace("/", "."))]
            matched += found if found or not self.select else [project.table(pattern).name]
        return {name: project.tables[name] for name in project.upstream(matched)}

    def _edition_now(self) -> str:
        paths = sorted(path for part in PARTS for path in self.folder.glob(part) if "__pycache__" not in path.parts)
        stats = {str(path): path.stat() for path in paths if path.is_file()}
        dbt = self._project and self._project.dbt_edition()
        return fingerprint(
            dbt, [(path, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for path, stat in stats.items()]
        )
