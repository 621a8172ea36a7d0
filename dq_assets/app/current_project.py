"""A project as its files now are, for a process that outlives edits to them."""

from contextlib import suppress
from os import PathLike
from pathlib import Path
from threading import Lock

from dq_assets.core.errors import DqError
from dq_assets.core.settings import fingerprint
from dq_assets.project.project import Project

PARTS = ("dq.yaml", "sources/**/*", "models/**/*", "watched/**/*", "dbt/*", "*.py")


class CurrentProject:
    def __init__(self, folder: str | PathLike[str]) -> None:
        self.folder = Path(folder).resolve()
        self.digest = ""
        """Of the files that `current` last read. Any edit changes it."""
        self._project: Project | None = None
        self._modules: set[Path] = set()
        """The files that its pandas models import, wherever in the project they are."""

    def current(self) -> Project:
        """Read again only after an edit, since it is asked for often and a large project takes seconds."""
        digest = self._digest_now()
        if self._project is None or digest != self.digest:
            self._project = Project.load(self.folder)
            with suppress(DqError):  # Whoever asks for the tables meets the fault.
                self._modules = {path for table in self._project.tables.values() for path in table.modules}
            self.digest = self._digest_now() if self._project.settings.dbt or self._modules else digest
        return self._project

    def _digest_now(self) -> str:
        paths = sorted(path for part in PARTS for path in self.folder.glob(part) if "__pycache__" not in path.parts)
        paths += sorted(self._modules)
        stats = {str(path): path.stat() for path in paths if path.is_file()}
        dbt = self._project.dbt_digest() if self._project else ""
        return fingerprint(
            dbt, [(path, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for path, stat in stats.items()]
        )


class ReadableProject:
    """For many threads, which must still show incidents while the project is miswritten."""

    def __init__(self, project: Project) -> None:
        self._files, self._lock = CurrentProject(project.folder), Lock()
        self._read: Project | None = None
        self._answer = project, ""

    def current(self) -> tuple[Project, str]:
        """The project and its fault. With a fault it has no tables, and the last settings that could be read."""
        with self._lock:
            project = self._answer[0]
            try:
                if (project := self._files.current()) is not self._read:
                    self._read = project
                    project.tables  # noqa: B018
                    self._answer = project, ""
            except DqError as fault:
                self._answer = project.with_fault(str(fault), {}), str(fault)
            return self._answer
