from datetime import datetime
from typing import Annotated

import typer

from dq_assets.cli.options import HERE, JsonOption, NowOption, ProjectOption, opened
from dq_assets.cli.render.decisions import ISO_DAY, DryRunOption, ReasonOption, TableArgument, WhoOption, finish


def command(
    table: TableArgument,
    through: Annotated[datetime, typer.Option(formats=ISO_DAY, metavar="DAY", help="The last day that is final.")],
    reason: ReasonOption,
    who: WhoOption = None,
    dry_run: DryRunOption = False,
    project: ProjectOption = HERE,
    now: NowOption = None,
    as_json: JsonOption = False,
) -> None:
    """Make a table's days final, so that a later change to them holds it."""
    from dq_assets.app.commands.close import close

    loaded, at = opened(project, now)
    finish(close(loaded, table, through.date(), reason, who=who, now=at, dry_run=dry_run), dry_run, as_json)
