import sys
from contextlib import redirect_stdout
from typing import Annotated

import typer

from dq_assets.cli.options import HERE, JsonOption, NowOption, ProjectOption, opened


def command(
    select: Annotated[list[str] | None, typer.Option(metavar="TABLE", help="Only this table. May be repeated.")] = None,
    repair: Annotated[bool, typer.Option("--repair", help="Put right what differs, through the gate.")] = False,
    project: ProjectOption = HERE,
    now: NowOption = None,
    as_json: JsonOption = False,
) -> None:
    """Work each table out again by the plainest route, and compare it with what is served."""
    from dq_assets.app.commands.verify import verify
    from dq_assets.cli.progress import ProgressDisplay
    from dq_assets.cli.render import verify as render

    loaded, at = opened(project, now)
    tables = [loaded.table(name).name for name in select] if select else None
    with ProgressDisplay() as progress, redirect_stdout(sys.stderr):  # A model's print() must not spoil the JSON.
        report = verify(loaded, tables, repair, at, progress)
    (render.as_json if as_json else render.as_text)(report)
    raise typer.Exit(0 if report.ok else 1)
