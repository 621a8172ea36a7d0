import sys
from contextlib import redirect_stdout
from datetime import datetime
from typing import Annotated

import typer

from dq_assets.cli.options import HERE, JsonOption, NowOption, ProjectOption, opened
from dq_assets.cli.render.decisions import ISO_DAY, DryRunOption, ReasonOption, TableArgument, WhoOption, finish


def command(
    table: TableArgument,
    first: Annotated[datetime, typer.Option("--from", formats=ISO_DAY, metavar="DAY", help="The first day.")],
    last: Annotated[datetime, typer.Option("--to", formats=ISO_DAY, metavar="DAY", help="The last day.")],
    reason: ReasonOption = "",
    who: WhoOption = None,
    dry_run: DryRunOption = False,
    project: ProjectOption = HERE,
    now: NowOption = None,
    as_json: JsonOption = False,
) -> None:
    """Build a range of days again, and what follows from them, through the gate."""
    from dq_assets.app.commands.backfill import backfill
    from dq_assets.cli.progress import ProgressDisplay

    loaded, at = opened(project, now)
    days = first.date(), last.date()
    with ProgressDisplay() as progress, redirect_stdout(sys.stderr):
        done = backfill(loaded, table, *days, reason, who=who, now=at, dry_run=dry_run, listener=progress)
    finish(done, dry_run, as_json)
