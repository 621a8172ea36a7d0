from pathlib import Path
from typing import Annotated

import typer

from dq_assets.cli.options import HERE, JsonOption, NowOption, ProjectOption, opened


def command(
    html: Annotated[Path | None, typer.Option("--html", metavar="FILE", help="Also write it as one page.")] = None,
    project: ProjectOption = HERE,
    now: NowOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show the daily report as it stands. This sends nothing."""
    from dq_assets.app.incidents import open_oncall
    from dq_assets.cli.output import print_json, print_paragraph
    from dq_assets.oncall.report import daily
    from dq_assets.oncall.report.facts import facts

    with open_oncall(*opened(project, now)) as oncall:
        report = facts(oncall)
        if html:
            from dq_assets.oncall.report.page import as_html

            html.parent.mkdir(parents=True, exist_ok=True)
            html.write_text(as_html(oncall, report), encoding="utf-8")
        if as_json:
            print_json(daily.as_json(report))
        else:
            for line in daily.as_text(oncall, report).splitlines():
                print_paragraph(line, indent=0)
    raise typer.Exit(1 if report.held else 0)
