from typing import Annotated

import typer

from dq_assets.cli.options import HERE, JsonOption, NowOption, ProjectOption, opened


def command(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would move, and move nothing.")] = False,
    from_environment: Annotated[
        str | None, typer.Option(metavar="NAME", help="The environment that the warehouse has belonged to.")
    ] = None,
    project: ProjectOption = HERE,
    now: NowOption = None,
    as_json: JsonOption = False,
) -> None:
    """Move the state and the tables to where `state` and `storage` now say."""
    from dq_assets.app.commands.move import move
    from dq_assets.cli.output import print_json, print_paragraph
    from dq_assets.core.variables import hide

    steps = list(map(hide, move(opened(project, now)[0], dry_run, from_environment)))
    if as_json:
        print_json({"dry_run": dry_run, "moves": steps})
        return
    for step in steps:
        print_paragraph(f"{'Would move' if dry_run else 'Moved'} {step}.", 0)
    if not steps:
        typer.echo("Everything is where the settings say.")
