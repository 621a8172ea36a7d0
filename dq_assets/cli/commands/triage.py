from dataclasses import asdict
from typing import Annotated

import typer

from dq_assets.cli.options import HERE, JsonOption, NowOption, ProjectOption, opened
from dq_assets.core.errors import UsageError, suggest
from dq_assets.core.incidents import Triage


def command(
    incident_id: Annotated[str | None, typer.Argument(metavar="[ID]", help="Such as INC-7, or just 7.")] = None,
    group: Annotated[str, typer.Argument(metavar="[GROUP]", help=", ".join(Triage))] = "",
    project: ProjectOption = HERE,
    now: NowOption = None,
    as_json: JsonOption = False,
) -> None:
    """Say what an incident turned out to be. With no ID, list the checks that keep failing."""
    from dq_assets.app.commands.incidents import triage
    from dq_assets.app.queries.incidents import failing_often
    from dq_assets.cli.output import print_json, print_table

    loaded, at = opened(project, now)
    if incident_id:
        incident, edit = triage(loaded, incident_id, _group(group), at)
        stays = "" if incident.resolved_at else " It stays open until its check passes, or is changed or removed."
        if as_json:
            print_json(incident.as_json())
        else:
            typer.echo(f"{incident.id} is marked {incident.triage}.{stays} {edit}".strip())
        return

    chronic = failing_often(loaded, at)
    if as_json:
        print_json([asdict(check) for check in chronic.checks])
    elif chronic.checks:
        rows = []
        for one in chronic.checks:
            triaged = ", ".join(f"{times} {label}" for label, times in one.triaged.items())
            rows.append((one.table, one.check, f"{one.days_failed} of {one.days_checked}", triaged))
        print_table(("table", "check", "days failed", "triaged as"), rows)
    else:
        typer.echo(f"No check has failed on {chronic.from_days} or more of the last {chronic.of_days} days.")


def _group(typed: str) -> Triage:
    try:
        return Triage(typed.lower().replace("_", "-").replace(" ", "-"))
    except ValueError:
        problem = f"`{typed}` is not a group." if typed else "say which group it belongs to."
        raise UsageError(f"{problem} {suggest(typed, Triage)}") from None
