"""A place where the real pipeline can build tables that nobody will see.

It has its own folder and its own copies of the state, and reads the warehouse's files where they are. Tables are put
through the gate directly, with no on-call pass after it, so nothing here can send a message.
"""

import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import BinaryIO

import duckdb

from dq_assets.core.listener import Listener
from dq_assets.core.sql import Sql
from dq_assets.engines.duck import DuckDBEngine
from dq_assets.engines.queries import Columns
from dq_assets.pipeline.run_context import Run
from dq_assets.project.project import Project
from dq_assets.project.tables import Table
from dq_assets.state.copying import scratch_copy
from dq_assets.state.store import State
from dq_assets.storage.folder import Folder, LocalFolder
from dq_assets.storage.warehouse import Warehouse


@dataclass(frozen=True)
class _Overlay(LocalFolder):
    """What has not been written here is read from underneath."""

    underneath: Folder

    def local(self, path: str) -> AbstractContextManager[Path]:  # type: ignore[override]
        return super().local(path) if (self.root / path).exists() else self.underneath.local(path)

    def open(self, path: str) -> BinaryIO:
        return super().open(path) if (self.root / path).exists() else self.underneath.open(path)

    def connect(self, db: "duckdb.DuckDBPyConnection") -> None:
        self.underneath.connect(db)

    def names(self, path: str) -> set[str]:
        return super().names(path) | self.underneath.names(path)

    def sizes(self, path: str) -> dict[str, int]:
        return self.underneath.sizes(path) | super().sizes(path)

    def found(self, located: str) -> str:
        return located if Path(located).exists() else self.underneath.locate(located.removeprefix(self.locate("")))


class _OverlayEngine(DuckDBEngine):
    """Always in process, since a cluster could not see this machine's temporary folder."""

    def __init__(self, project: Project, overlay: _Overlay) -> None:
        engine = project.settings.engine
        limits = {"memory_limit": engine.memory, "threads": engine.threads} if engine.type == "duckdb" else {}
        settings = {key: value for key, value in limits.items() if value}
        super().__init__(project.settings.timezone, None, {**settings, "temp_directory": overlay.locate("spill")})
        self.attach_storage(overlay.underneath.connect)
        self._overlay = overlay

    def scan(self, paths: Sequence[str], columns: Columns) -> Sql:
        return super().scan([self._overlay.found(path) for path in paths], columns)


@dataclass(frozen=True)
class Scratch:
    warehouse: Warehouse
    engine: DuckDBEngine
    listener: Listener
    _cleanup: ExitStack

    def project(self, original: Project, tables: Iterable[Table], landing: Path) -> Project:
        """With these tables in place of its own, and its sources' `files` found under `landing`."""
        settings = original.settings.model_copy(update={"storage": str(self.warehouse.home), "state": None})
        copy = replace(original, folder=landing, settings=settings)
        vars(copy).update(tables={table.name: table for table in tables}, warehouse=self.warehouse)
        return copy

    def copy_of(self, state: State | None) -> State:
        return self._cleanup.enter_context(closing(scratch_copy(state, Path(mkdtemp(dir=self.warehouse.home)))))

    def run(self, project: Project, state: State, now: datetime) -> Run:
        return Run(str(uuid.uuid4()), project, state, self.engine, lambda: now, listener=self.listener)


@contextmanager
def open_scratch(project: Project, listener: Listener | None = None, folder: Path | None = None) -> Iterator[Scratch]:
    """With no `folder`, all is gone when it ends."""
    with ExitStack() as cleanup:
        folder = folder or Path(cleanup.enter_context(TemporaryDirectory(prefix="dq-"))).resolve()
        overlay = _Overlay(folder, project.warehouse.folder)
        engine = cleanup.enter_context(closing(_OverlayEngine(project, overlay)))
        yield Scratch(Warehouse(overlay, folder, scratch=True), engine, listener or Listener(), cleanup)
