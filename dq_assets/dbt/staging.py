"""Where dbt builds before dq has checked, and how that is then published."""

import re
import shutil
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from dq_assets.dbt.files import DbtFiles
from dq_assets.dbt.manifest import Node
from dq_assets.engines.databases.settings import Connection

SUFFIX = "__dq"
_THEIRS = re.compile(r"(\{%-?\s*macro\s+)generate_schema_name\b")
_OURS = """{{% macro generate_schema_name(custom_schema_name, node) -%}}
{{{{ {theirs}(custom_schema_name, node) | trim }}}}{suffix}
{{%- endmacro %}}
"""


class Staging(ABC):
    connection: Connection
    """Through which the staged tables are read."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        """Each after those that it is built from."""
        self.nodes = [node for node in nodes if not node.is_source]

    @abstractmethod
    def prepare(self) -> None:
        """Afresh from what is published, so that nothing of a held or killed run is built upon."""

    def seal(self) -> None:  # noqa: B027
        """Once dbt has ended: keep readers out, whatever its hooks have granted."""

    def schema_of(self, node: Node) -> str:
        return node.schema

    @abstractmethod
    def publishing(self, passed: Sequence[Node]) -> AbstractContextManager[str]:
        """All of these at once, and no other. It yields the id of the transaction, and then commits that."""

    @abstractmethod
    def close(self) -> None: ...


def shadow_of(files: DbtFiles) -> Path:
    """A stand-in for a dbt project's folder, in which every schema has a suffix. It is links, but for the macros."""
    shadow, macro_paths = files.work / "shadow", [Path(path) for path in files.paths("macro-paths")]
    shutil.rmtree(shadow, ignore_errors=True)
    _mirror(files.folder, shadow, macro_paths)
    theirs = "adapter.dispatch('generate_schema_name', 'dbt')"
    for file in (file for path in macro_paths for file in (shadow / path).rglob("*.sql")):
        code, renamed = _THEIRS.subn(r"\1dq_their_schema_name", file.read_text(encoding="utf-8"))
        if renamed:
            file.write_text(code, encoding="utf-8")
            theirs = "dq_their_schema_name"
    (shadow / macro_paths[0]).mkdir(parents=True, exist_ok=True)
    (shadow / macro_paths[0] / "dq_staging.sql").write_text(_OURS.format(theirs=theirs, suffix=SUFFIX))
    return shadow


def _mirror(folder: Path, shadow: Path, copied: list[Path]) -> None:
    shadow.mkdir(parents=True)
    for entry in (entry for entry in folder.iterdir() if entry not in shadow.parents):
        inside = [path.relative_to(entry.name) for path in copied if path.parts[0] == entry.name]
        if Path() in inside:
            shutil.copytree(entry, shadow / entry.name, copy_function=shutil.copyfile)
        elif inside:
            _mirror(entry, shadow / entry.name, inside)
        else:
            (shadow / entry.name).symlink_to(entry)
