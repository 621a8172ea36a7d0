import sys
from contextlib import redirect_stdout
from typing import Annotated

import typer

from dq_assets.cli.options import HERE, JsonOption, NowOption, ProjectOption, opened
from dq_assets.cli.render.decisions import DryRunOption, ReasonOption, TableArgument, WhoOption, finish
from dq_assets.core.errors import UsageError


def command(
    table: TableArgument,
    match: Annotated[list[str], typer.Option(metavar="COLUMN=VALUE", help="The rows to erase.")],
    reason: ReasonOption,
    lift: Annotated[bool, typer.Option("--lift", help="Stop keeping the value out of later deliveries.")] = False,
    who: WhoOption = None,
    dry_run: DryRunOption = False,
    project: ProjectOption = HERE,
    now: NowOption = None,
    as_json: JsonOption = False,
) -> None:
    """Take a person's rows out of everything that dq stores, and keep them out. It cannot be undone."""
    from dq_assets.app.commands.erase import end_erasure, erase
    from dq_assets.cli.progress import ProgressDisplay

    if len(match) > 1:
        raise UsageError("give one --match. To erase several values, run the command for each")
    loaded, at = opened(project, now)
    if lift:
        finish(end_erasure(loaded, table, match[0], reason, who=who, now=at, dry_run=dry_run), dry_run, as_json)
    with ProgressDisplay() as progress, redirect_stdout(sys.stderr):
        done = erase(loaded, table, match[0], reason, who=who, now=at, dry_run=dry_run, listener=progress)
    finish(done, dry_run, as_json)
