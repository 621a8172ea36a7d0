import sys
from contextlib import redirect_stdout
from typing import Annotated

import typer

from dq_assets.cli.options import HERE, JsonOption, NowOption, ProjectOption, opened


def command(
    select: Annotated[
        list[str] | None, typer.Option(metavar="TABLE", help="Only this table and what it needs. May be repeated.")
    ] = None,
    full_refresh: Annotated[bool, typer.Option("--full-refresh", help="Build again from the archive.")] = False,
    sandbox: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Build what has changed in a sandbox, and leave production alone."),
    ] = None,
    project: ProjectOption = HERE,
    now: NowOption = None,
    as_json: JsonOption = False,
) -> None:
    """Load what has landed, check each table, and publish those that pass."""
    from dq_assets.engines.instances import start_ahead

    start_ahead(3)  # The SQL parser's, the engine's and the catalog's, while the rest is imported.
    from dq_assets.app.run import run_project
    from dq_assets.cli.progress import ProgressDisplay
    from dq_assets.cli.render.run import finish
    from dq_assets.pipeline.planning.plan import Request

    loaded, at = opened(project, now)
    tables = loaded.upstream(loaded.table(name).name for name in select) if select else None
    with ProgressDisplay() as progress, redirect_stdout(sys.stderr):  # A model's print() must not spoil the JSON.
        if sandbox is None:
            report = run_project(loaded, at, tables, Request(full_refresh), progress)
        else:
            from dq_assets.testkit.sandbox import run

            report = run(loaded, sandbox, at, tables, Request(full_refresh), progress)
    finish(report, as_json, sandbox)
