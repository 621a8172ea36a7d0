from typing import Annotated

import typer

from dq_assets.cli.options import HERE, JsonOption, NowOption, ProjectOption, opened
from dq_assets.cli.render.decisions import DryRunOption, ReasonOption, TableArgument, WhoOption, finish


def command(
    table: TableArgument,
    reason: ReasonOption,
    new_normal: Annotated[
        bool, typer.Option("--new-normal", help="Also restart the baseline here, and retire a segment at zero.")
    ] = False,
    who: WhoOption = None,
    dry_run: DryRunOption = False,
    project: ProjectOption = HERE,
    now: NowOption = None,
    as_json: JsonOption = False,
) -> None:
    """Accept the findings that hold a table, so that the next run publishes it; or else its warnings."""
    from dq_assets.app.commands.release import release

    loaded, at = opened(project, now)
    finish(release(loaded, table, reason, new_normal=new_normal, who=who, now=at, dry_run=dry_run), dry_run, as_json)
