from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from dq_assets.cli.options import HERE, NowOption, ProjectOption
from dq_assets.core.errors import UsageError
from dq_assets.core.kinds import table_kinds
from dq_assets.core.names import traits_of

if TYPE_CHECKING:
    FileKind = str
else:
    _WITH_FILES = [layer for layer in reversed(table_kinds()) if traits_of(layer).has_settings_files]
    FileKind = StrEnum("FileKind", ["project", "source", "model", *_WITH_FILES])


def command(
    kind: Annotated[FileKind | None, typer.Argument(help="The kind of file. Default: any.")] = None,
    write: Annotated[bool, typer.Option("--write", help="Write every kind to the project's .schemas/.")] = False,
    project: ProjectOption = HERE,
    now: NowOption = None,
) -> None:
    """Print the JSON Schema of a project's YAML files, for editors."""
    from dq_assets.cli.output import plain, print_json
    from dq_assets.project.json_schema import json_schema, schema_files

    if not write:
        print_json(json_schema(kind))
        return
    if kind:
        raise UsageError("--write writes every kind of schema, so name none")
    if not any(project.glob("dq.y*ml")):
        raise UsageError(f"there is no dq.yaml in {project}")
    for path, text in schema_files().items():
        (project / path).parent.mkdir(exist_ok=True)
        (project / path).write_text(text, encoding="utf-8")
        typer.echo(plain(project / path))
