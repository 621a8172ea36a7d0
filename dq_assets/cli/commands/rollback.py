import sys
from contextlib import redirect_stdout
from typing import Annotated

import typer

from dq_assets.cli.options import HERE, JsonOption, NowOption, ProjectOption, opened
from dq_assets.cli.render.decisions import DryRunOption, ReasonOption, TableArgument, WhoOption, finish


def command(
    table: TableArgument,
    reason: ReasonOption,
    to: Annotated[
        int | None, typer.Option(metavar="VERSION", help="Default: the one before that being served.")
    ] = None,
    who: WhoOption = None,
    dry_run: DryRunOption = False,
    project: ProjectOption = HERE,
    now: NowOption = None,
    as_json: JsonOption = False,
) -> None:
    """Serve an earlier version of a table, bring what depends on it in line, and hold it until it is released."""
    from dq_assets.app.commands.rollback import rollback
    from dq_assets.cli.progress import ProgressDisplay

    loaded, at = opened(project, now)
    with ProgressDisplay() as progress, redirect_stdout(sys.stderr):
        done = rollback(loaded, table, reason, to=to, who=who, now=at, dry_run=dry_run, listener=progress)
    finish(done, dry_run, as_json)
