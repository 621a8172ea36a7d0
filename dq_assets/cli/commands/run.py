import sys
from contextlib import redirect_stdout
from typing import Annotated

import typer

from dq_assets.cli.options import HERE, JsonOption, NowOption, ProjectOption, opened
from dq_assets.core.errors import UsageError


def command(
    select: Annotated[
        list[str] | None, typer.Option(metavar="TABLE", help="Only this table and what it needs. May be repeated.")
    ] = None,
    full_refresh: Annotated[bool, typer.Option("--full-refresh", help="Build again from the archive.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would be built, and why.")] = False,
    sandbox: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Build what has changed in a sandbox, and leave production alone."),
    ] = None,
    project: ProjectOption = HERE,
    now: NowOption = None,
    as_json: JsonOption = False,
) -> None:
    """Load what has landed, check each table, and publish those that pass."""
    from dq_assets.app.warm_up import warm_up

    warm_up(publishes=not dry_run)

    from dq_assets.cli.progress import ProgressDisplay

    loaded, at = opened(project, now)
    tables = loaded.upstream(loaded.table(name).name for name in select) if select else None
    if dry_run:
        from dq_assets.app.queries.plan import plan_run
        from dq_assets.cli.render import plan as render

        if sandbox is not None:
            raise UsageError("give --dry-run or --sandbox, not both")
        (render.as_json if as_json else render.as_text)(plan_run(loaded, at, tables, full_refresh))
        return

    from dq_assets.app.commands.run import run_project
    from dq_assets.cli.render.run import finish

    with ProgressDisplay() as progress, redirect_stdout(sys.stderr):  # A model's print() must not spoil the JSON.
        if sandbox is None:
            report = run_project(loaded, at, tables, full_refresh, progress)
        else:
            from dq_assets.app.commands.sandbox import run_in_sandbox

            report = run_in_sandbox(loaded, sandbox, at, tables, full_refresh, progress)
    finish(report, as_json, sandbox)
