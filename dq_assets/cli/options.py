"""The options that commands share."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from dq_assets.project.project import Project

ProjectOption = Annotated[
    Path, typer.Option("--project", envvar="DQ_PROJECT", metavar="DIR", help="The project's folder.")
]
NowOption = Annotated[
    str | None,
    typer.Option("--now", envvar="DQ_NOW", metavar="TIME", help="Act as at this time, in the project's zone."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
HERE = Path()


def opened(folder: Path, now: str | None, offline: bool = False) -> tuple["Project", datetime | None]:
    """The project, and the time that `--now` gives, if it does."""
    from dq_assets.project.project import Project

    project = Project.load(folder, offline)
    return project, project.parse_time(now)
