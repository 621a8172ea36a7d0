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
    from dq_assets.app.incidents import open_oncall, triage
    from dq_assets.cli.output import print_json, print_table
    from dq_assets.oncall.chronic import CHRONIC_FROM, WINDOW_DAYS, chronic_checks

    with open_oncall(*opened(project, now)) as oncall:
        incident = triage(oncall, incident_id, _group(group)) if incident_id else None
        chronic = [] if incident else chronic_checks(oncall)
    if as_json:
        print_json(incident.as_json() if incident else [asdict(check) for check in chronic])
    elif incident:
        stays = "" if incident.resolved_at else " It stays open until its check passes, or is changed or removed."
        typer.echo(f"{incident.id} is marked {incident.triage}.{stays}")
    elif chronic:
        rows = [
            (
                c.table,
                c.check,
                f"{c.days_failed} of {c.days_checked}",
                ", ".join(f"{n} {g}" for g, n in c.triaged.items()),
            )
            for c in chronic
        ]
        print_table(("table", "check", "days failed", "triaged as"), rows)
    else:
        typer.echo(f"No check has failed on {CHRONIC_FROM} or more of the last {WINDOW_DAYS} days.")


def _group(typed: str) -> Triage:
    try:
        return Triage(typed.lower().replace("_", "-").replace(" ", "-"))
    except ValueError:
        problem = f"`{typed}` is not a group." if typed else "say which group it belongs to."
        raise UsageError(f"{problem} {suggest(typed, Triage)}") from None
