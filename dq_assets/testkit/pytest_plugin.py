"""Lets pytest collect a project: each case of its tests/*.yaml and, from its dq.yaml, each model's properties.

Every pytest run on the machine imports this, so it imports nothing of dq until it meets a project.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from dq_assets.project.project import Project
    from dq_assets.project.tables import Model
    from dq_assets.testkit.cases.reading import Case
    from dq_assets.testkit.suite import Suite

_OPENED = pytest.StashKey[dict[Path, tuple["Project", "Suite"]]]()


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if file_path.suffix.lower() not in (".yaml", ".yml"):
        return None
    folders = [file_path.parent] if file_path.name == "dq.yaml" else []
    folders += [folder.parent for folder in file_path.parents if folder.name == "tests"]
    for folder in folders:
        if (folder / "dq.yaml").is_file() and (folder / "sources").is_dir():
            return ProjectFile.from_parent(parent, path=file_path, folder=folder)
    return None


class ProjectFile(pytest.File):
    def __init__(self, *, folder: Path, **more: Any) -> None:
        super().__init__(**more)
        self.folder = folder

    def collect(self) -> Iterator[pytest.Item]:
        from dq_assets.core.errors import DqError

        try:
            project, suite = self._open()
        except DqError as error:
            raise self.CollectError(str(error)) from None
        shown = self.path.relative_to(self.folder).as_posix()
        for case in suite.cases:
            if case.file.shown == shown:
                yield ModelTest.from_parent(self, name=case.settings.name, find=partial(_case, project, suite, case))
        for model in project.offline.models if shown == "dq.yaml" else ():
            yield ModelTest.from_parent(self, name=str(model.name), find=partial(_properties, project, suite, model))

    def _open(self) -> tuple["Project", "Suite"]:
        from dq_assets.project.project import Project
        from dq_assets.testkit.suite import open_suite

        opened = self.config.stash.setdefault(_OPENED, {})
        if self.folder not in opened:
            project, stack = Project.load(self.folder, offline=True), ExitStack()
            self.config.add_cleanup(stack.close)
            opened[self.folder] = project, stack.enter_context(open_suite(project))
        return opened[self.folder]


class ModelTest(pytest.Item):
    def __init__(self, *, find: Callable[[], list[str]], **more: Any) -> None:
        super().__init__(**more)
        self.find = find

    def runtest(self) -> None:
        if lines := self.find():
            pytest.fail("\n".join(lines), pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name


def _case(project: "Project", suite: "Suite", case: "Case") -> list[str]:
    from dq_assets.testkit.wording import explain_case

    return list(explain_case(suite.run_case(case), project.calendar.zone))


def _properties(project: "Project", suite: "Suite", model: "Model") -> list[str]:
    from dq_assets.testkit.wording import explain_model

    return list(explain_model(suite.run_properties(model), project.calendar.zone))
