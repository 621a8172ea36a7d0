from typing import Annotated

import typer

from dq_assets.cli.options import HERE, JsonOption, NowOption, ProjectOption, opened


def command(
    incident_id: Annotated[str, typer.Argument(metavar="ID", help="Such as INC-7, or just 7.")],
    who: Annotated[str, typer.Option("--who", metavar="NAME", help="Who is on it. Default: the OS user.")] = "",
    project: ProjectOption = HERE,
    now: NowOption = None,
    as_json: JsonOption = False,
) -> None:
    """Say that you are on an incident. Nobody else is called unless its time to be fixed runs out."""
    from dq_assets.app.commands.incidents import acknowledge
    from dq_assets.cli.output import print_json

    loaded, at = opened(project, now)
    view = acknowledge(loaded, incident_id, who, at)
    if as_json:
        print_json(view.incident.as_json())
    elif view.resolved:
        typer.echo(f"{view.incident.id} was resolved at {view.resolved}.")
    else:
        typer.echo(f"{view.incident.id} is acknowledged by {view.incident.acknowledged_by}. Fix by {view.due}.")
