import sys
from contextlib import redirect_stdout
from typing import Annotated

import typer

from dq_assets.cli.options import HERE, JsonOption, NowOption, ProjectOption, opened


def command(
    against: Annotated[str, typer.Option(metavar="REF", help="The git ref to compare with.")] = "HEAD",
    markdown: Annotated[bool, typer.Option("--markdown", help="Print Markdown, for a pull request.")] = False,
    limit: Annotated[
        int | None,
        typer.Option(min=0, max=1_000_000, metavar="N", help="Rows to list of each table. [default: 20; JSON: 1000]"),
    ] = None,
    project: ProjectOption = HERE,
    now: NowOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show what the working tree's changes do to the tables, row by row."""
    from dq_assets.app.queries.diff import diff
    from dq_assets.cli.progress import ProgressDisplay
    from dq_assets.cli.render import diff as render
    from dq_assets.core.errors import UsageError

    if markdown and as_json:
        raise UsageError("give --markdown or --json, not both")
    loaded, at = opened(project, now)
    most = limit if limit is not None else 1000 if as_json else 20
    with ProgressDisplay() as progress, redirect_stdout(sys.stderr):
        tables = diff(loaded, against, at, most, progress)
    show = render.as_json if as_json else render.as_markdown if markdown else render.as_text
    show(tables, against, loaded.calendar.zone)
    raise typer.Exit(int(any(table.differs for table in tables)))
