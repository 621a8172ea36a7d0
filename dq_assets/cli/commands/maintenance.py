"""The commands that look after a warehouse."""

from typing import Annotated

import typer

from dq_assets.cli.options import HERE, JsonOption, NowOption, ProjectOption, opened
from dq_assets.cli.output import print_json, print_paragraph
from dq_assets.cli.progress import showing_progress
from dq_assets.core.phrases import count
from dq_assets.core.variables import hide


def verify_command(
    select: Annotated[list[str] | None, typer.Option(metavar="TABLE", help="Only this table. May be repeated.")] = None,
    repair: Annotated[bool, typer.Option("--repair", help="Put right what differs, through the gate.")] = False,
    project: ProjectOption = HERE,
    now: NowOption = None,
    as_json: JsonOption = False,
) -> None:
    """Work each table out again by the plainest route, and compare it with what is served."""
    from dq_assets.app.commands.verify import verify
    from dq_assets.cli.render import verify as render

    loaded, at = opened(project, now)
    tables = [loaded.table(name).name for name in select] if select else None
    with showing_progress() as progress:
        report = verify(loaded, tables, repair, at, progress)
    (render.as_json if as_json else render.as_text)(report)
    raise typer.Exit(0 if report.ok else 1)


def move_command(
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

    steps = list(map(hide, move(opened(project, now)[0], dry_run, from_environment)))
    if as_json:
        print_json({"dry_run": dry_run, "moves": steps})
        return
    for step in steps:
        print_paragraph(f"{'Would move' if dry_run else 'Moved'} {step}.", 0)
    if not steps:
        typer.echo("Everything is where the settings say.")


def scrub_command(project: ProjectOption = HERE, now: NowOption = None) -> None:
    """Delete stored samples, and hide sensitive values in stored messages."""
    from dq_assets.app.commands.scrub import scrub

    typer.echo(f"{count(scrub(opened(project, now)[0]), 'record')} scrubbed.")
