from datetime import datetime
from typing import Annotated

import typer

from dq_assets.cli.options import HERE, JsonOption, NowOption, ProjectOption, opened
from dq_assets.cli.render.decisions import ISO_DAY, DryRunOption, ReasonOption, TableArgument, WhoOption, finish
from dq_assets.core.errors import UsageError


def command(
    table: TableArgument,
    reason: ReasonOption,
    through: Annotated[
        datetime | None, typer.Option(formats=ISO_DAY, metavar="DAY", help="The last day that is final.")
    ] = None,
    lift: Annotated[bool, typer.Option("--lift", help="Open all of its days again.")] = False,
    who: WhoOption = None,
    dry_run: DryRunOption = False,
    project: ProjectOption = HERE,
    now: NowOption = None,
    as_json: JsonOption = False,
) -> None:
    """Make a table's days final, so that a later change to them holds it."""
    from dq_assets.app.commands import close

    if lift == (through is not None):
        raise UsageError("give either --through DAY, or --lift.")
    loaded, at = opened(project, now)
    if through:
        done = close.close(loaded, table, through.date(), reason, who=who, now=at, dry_run=dry_run)
    else:
        done = close.lift(loaded, table, reason, who=who, now=at, dry_run=dry_run)
    finish(done, dry_run, as_json)
