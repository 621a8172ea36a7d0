import re
from pathlib import Path
from typing import Annotated

import typer

from dq_assets.cli.options import HERE, JsonOption, NowOption, ProjectOption


def command(
    files: Annotated[
        list[str] | None,
        typer.Option("--from", metavar="FILES", help="Data files, folders or patterns; or a database's URL."),
    ] = None,
    dbt: Annotated[Path | None, typer.Option("--from-dbt", metavar="PATH", help="A dbt project's folder.")] = None,
    folder: Annotated[Path | None, typer.Argument(metavar="DIR", help="Where to write the project.")] = None,
    # A shell turns `--from *.csv` into one option and many arguments.
    more_files: Annotated[list[str] | None, typer.Argument(metavar="FILES", help="More of --from.")] = None,
    timezone: Annotated[str | None, typer.Option(metavar="ZONE", help="The project's zone. Default: UTC.")] = None,
    encoding: Annotated[str | None, typer.Option(metavar="NAME", help="Of text files. Default: utf-8.")] = None,
    sheet: Annotated[str | None, typer.Option(metavar="NAME", help="The sheet to read from workbooks.")] = None,
    schema: Annotated[str | None, typer.Option(metavar="NAME", help="Of a database. Default: all.")] = None,
    project: ProjectOption = HERE,
    now: NowOption = None,
    as_json: JsonOption = False,
) -> None:
    """Draft a project from real files, from a database's tables, or around a dbt project."""
    from rich.console import Console
    from rich.text import Text

    from dq_assets.app.commands.init import draft_project
    from dq_assets.cli.render import init

    folder = folder or project
    if dbt and not files:
        from dq_assets.app.commands.init_dbt import draft_dbt

        with Console(stderr=True).status("Asking dbt what the project holds"):
            of_dbt = draft_dbt(folder, dbt, timezone)
        init.print_dbt(folder, of_dbt, as_json)
        return
    if dbt or not files:
        raise typer.BadParameter("give either --from or --from-dbt")
    if re.match(r"[\w+]+://", files[0]) and not files[0].startswith("s3://"):
        from dq_assets.app.commands.init_watched import draft_watched

        with Console(stderr=True).status("Connecting") as status:
            found = draft_watched(folder, files[0], schema, timezone, now, lambda doing: status.update(Text(doing)))
        init.print_watched(folder, found, as_json)
        return
    options = {"timezone": timezone, "encoding": encoding, "sheet": sheet}
    given = {key: value for key, value in options.items() if value is not None}
    with Console(stderr=True).status("Finding files") as status:
        draft = draft_project(folder, [*files, *(more_files or ())], given, lambda doing: status.update(Text(doing)))
    (init.as_json if as_json else init.as_text)(folder, draft)
