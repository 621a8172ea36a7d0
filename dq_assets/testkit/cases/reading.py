"""Read the cases of a file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import Field

from dq_assets.core.errors import UsageError, suggest
from dq_assets.core.names import TableName
from dq_assets.core.settings import Settings
from dq_assets.project.project import Project
from dq_assets.project.tables import Model
from dq_assets.project.yaml_file import Place, YamlFile
from dq_assets.testkit.rows import MOST_ROWS

Written = tuple[dict[str, Any], ...]


class CaseSettings(Settings):
    name: str = Field(min_length=1)
    model: TableName
    given: dict[TableName, Written]
    expect: Written | None = None
    """Without it, the model is held to its properties on the rows given."""


@dataclass(frozen=True)
class Case:
    file: YamlFile
    number: int
    settings: CaseSettings
    model: Model

    @property
    def place(self) -> str:
        return self.at((), "").removesuffix(": ")

    def at(self, place: Place, message: str) -> str:
        return str(self.file.error((self.number, *place), message))


def case_files(project: Project) -> list[Path]:
    folder = project.folder / "tests"
    return sorted(path for path in folder.rglob("*") if holds_cases(path.relative_to(folder)))


def holds_cases(path: Path) -> bool:
    """`path` is within tests/."""
    return path.suffix.lower() in (".yaml", ".yml") and not any(part[0] in "._" for part in path.parts)


def read_cases(project: Project, path: Path) -> list[Case]:
    file = YamlFile(path, project.folder)
    if file.data and not isinstance(file.data, list):
        raise file.error((), "write a list of cases, each beginning `- name:`")
    cases, errors = [], []
    for number in range(len(file.data)):
        try:
            cases.append(_case(project, file, number))
        except UsageError as error:
            errors.append(str(error))
    if errors:
        raise UsageError("\n".join(errors))
    return cases


def _case(project: Project, file: YamlFile, number: int) -> Case:
    written = file.data[number]
    if not isinstance(written, dict):
        raise file.error((number,), "a case has a `name`, a `model`, `given` and `expect`")
    settings = file.settings(CaseSettings, written, (number,))
    models = {model.name: model for model in project.models}
    if settings.model not in models:
        raise file.error((number, "model"), f"there is no model {settings.model}. {suggest(settings.model, models)}")
    if "expect" in written and settings.expect is None:
        raise file.error((number, "expect"), "`expect` is empty. To expect no rows, write `expect: []`")
    if len(settings.given) < len(written["given"]):
        raise file.error((number, "given"), "a table is given twice")
    if max(map(len, [settings.expect or (), *settings.given.values()])) > MOST_ROWS:
        raise file.error((number,), f"a case may have up to {MOST_ROWS:,} rows of a table")
    return Case(file, number, settings, models[settings.model])
