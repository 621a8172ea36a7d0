"""A stand-in for a dbt project's folder, in which every schema has a suffix. It is links, but for the macros."""

import re
import shutil
from pathlib import Path

from dq_assets.dbt.files import DbtFiles

SUFFIX = "__dq"
_THEIRS = re.compile(r"(\{%-?\s*macro\s+)generate_schema_name\b")
_OURS = """{{% macro generate_schema_name(custom_schema_name, node) -%}}
{{{{ {theirs}(custom_schema_name, node) | trim }}}}{suffix}
{{%- endmacro %}}
"""


def shadow_of(files: DbtFiles) -> Path:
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
