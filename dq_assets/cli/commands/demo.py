from pathlib import Path
from typing import Annotated

import typer

from dq_assets.cli.options import NowOption

DEFAULT = Path("dq-demo")


def command(
    folder: Annotated[Path | None, typer.Argument(metavar="[DIR]", help=f"Default: {DEFAULT}")] = None,
    project: Annotated[Path, typer.Option("--project", metavar="DIR", help="The same as DIR.")] = DEFAULT,
    now: NowOption = None,
) -> None:
    """Copy the example, and run a good night and a bad one through Dagster."""
    from dq_assets.cli.tour import show_two_nights

    show_two_nights(folder or project, now)
