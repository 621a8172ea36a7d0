from typing import Annotated

import typer

from dq_assets.cli.options import HERE, JsonOption, NowOption, ProjectOption, opened
from dq_assets.cli.render.decisions import DryRunOption, ReasonOption, WhoOption, finish


def command(
    file: Annotated[str, typer.Argument(metavar="FILE", help="As a message names it, or as the shell completes it.")],
    reason: ReasonOption,
    undo: Annotated[bool, typer.Option("--undo", help="Let rejected content count again.")] = False,
    always: Annotated[bool, typer.Option("--always", help="For a file with no rows: whenever it comes again.")] = False,
    content: Annotated[
        str | None, typer.Option(metavar="DIGEST", help="Which of the file's contents. Default: the newest.")
    ] = None,
    who: WhoOption = None,
    dry_run: DryRunOption = False,
    project: ProjectOption = HERE,
    now: NowOption = None,
    as_json: JsonOption = False,
) -> None:
    """Withdraw a delivered file, so that the next run takes it out of every table."""
    from dq_assets.app.commands.reject import reject

    loaded, at = opened(project, now)
    finish(
        reject(loaded, file, reason, undo=undo, always=always, content=content, who=who, now=at, dry_run=dry_run),
        dry_run,
        as_json,
    )
