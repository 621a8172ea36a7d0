import sys
from contextlib import redirect_stdout
from typing import Annotated

import typer

from dq_assets.cli.options import HERE, JsonOption, NowOption, ProjectOption, opened


def command(
    select: Annotated[
        list[str] | None, typer.Option(metavar="TABLE", help="Only the sources behind this table. May be repeated.")
    ] = None,
    notify: Annotated[bool, typer.Option("--notify", help="Also send each owner one marked test alert.")] = False,
    project: ProjectOption = HERE,
    now: NowOption = None,
    as_json: JsonOption = False,
) -> None:
    """Plant faults in a scratch copy of the latest night, and show which check catches each."""
    from dq_assets.app.commands.drill import drill
    from dq_assets.cli.progress import ProgressDisplay
    from dq_assets.cli.render import drill as render

    loaded, at = opened(project, now)
    with ProgressDisplay() as progress, redirect_stdout(sys.stderr):
        done = drill(loaded, at, [loaded.table(name).name for name in select or ()], notify, progress)
    (render.as_json if as_json else render.as_text)(done.faults, done.undrilled, done.sent)
    raise typer.Exit(0 if done.ok else 1)
