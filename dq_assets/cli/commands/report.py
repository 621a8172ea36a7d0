from pathlib import Path
from typing import Annotated

import typer

from dq_assets.cli.options import HERE, JsonOption, NowOption, ProjectOption, opened


def command(
    html: Annotated[Path | None, typer.Option("--html", metavar="FILE", help="Also write it as one page.")] = None,
    day: Annotated[str | None, typer.Option("--day", metavar="DAY", help="An earlier business day's.")] = None,
    project: ProjectOption = HERE,
    now: NowOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show the daily report as it stands. This sends nothing."""
    from dq_assets.app.commands.repair import repair
    from dq_assets.app.queries.report import report
    from dq_assets.cli.output import print_json, print_paragraph

    loaded, at = opened(project, now)
    repair(loaded)
    rendered = report(loaded, at, with_html=html is not None, day=day)
    if html and rendered.html:
        html.parent.mkdir(parents=True, exist_ok=True)
        html.write_text(rendered.html, encoding="utf-8")
    if as_json:
        print_json(rendered.json)
    else:
        for line in rendered.text.splitlines():
            print_paragraph(line, indent=0)
    raise typer.Exit(1 if rendered.any_held else 0)
