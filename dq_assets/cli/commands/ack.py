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
    from dq_assets.app.incidents import acknowledge, open_oncall
    from dq_assets.cli.output import print_json

    with open_oncall(*opened(project, now)) as oncall:
        incident = acknowledge(oncall, incident_id, who)
    if as_json:
        print_json(incident.as_json())
    elif incident.resolved_at:
        typer.echo(f"{incident.id} was resolved at {oncall.clock(incident.resolved_at)}.")
    else:
        typer.echo(
            f"{incident.id} is acknowledged by {incident.acknowledged_by}. Fix by {oncall.clock(incident.due_at)}."
        )
