"""The commands for whoever is on call."""

from dataclasses import asdict
from typing import Annotated

import typer

from dq_assets.cli.options import HERE, JsonOption, NowOption, ProjectOption, opened
from dq_assets.cli.output import plain, print_json, print_paragraph, print_table
from dq_assets.core import phrases
from dq_assets.core.errors import UsageError, suggest
from dq_assets.core.incidents import Triage


def incidents_command(
    everything: Annotated[bool, typer.Option("--all", help="Include the resolved ones.")] = False,
    project: ProjectOption = HERE,
    now: NowOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the incidents that are not resolved."""
    from dq_assets.app.commands.repair import repair
    from dq_assets.app.queries.incidents import list_incidents

    loaded, at = opened(project, now)
    repair(loaded)
    views = list_incidents(loaded, at, resolved_too=everything)
    unresolved = [view for view in views if not view.resolved]
    if as_json:
        print_json([view.as_json() for view in views])
    elif views:
        listed = [(view.incident, view.state, view.due) for view in views]
        rows = [(i.id, i.table or "-", i.check, i.failure.result.outcome, s, i.owner, due) for i, s, due in listed]
        print_table(("id", "table", "check", "severity", "state", "owner", "due"), rows)
        for view in unresolved:
            incident = view.incident
            result, called = incident.failure.result, ", ".join(incident.escalated_to)
            typer.secho(f"\n{incident.id}", bold=True)
            lines = [result.message, incident.by_model, incident.by_rules, *view.decided]
            lines += [called and f"Escalated to {called}.", result.remedy and f"To clear it: {result.remedy}"]
            for line in filter(None, lines):
                print_paragraph(line)
    else:
        typer.echo("No incident is open.")
    raise typer.Exit(1 if any(view.incident.blocks for view in unresolved) else 0)


def ack_command(
    incident_id: Annotated[str, typer.Argument(metavar="ID", help="Such as INC-7, or just 7.")],
    who: Annotated[str, typer.Option("--who", metavar="NAME", help="Who is on it. Default: the OS user.")] = "",
    project: ProjectOption = HERE,
    now: NowOption = None,
    as_json: JsonOption = False,
) -> None:
    """Say that you are on an incident. Nobody else is called unless its time to be fixed runs out."""
    from dq_assets.app.commands.incidents import acknowledge

    loaded, at = opened(project, now)
    view = acknowledge(loaded, incident_id, who, at)
    if as_json:
        print_json(view.incident.as_json())
    elif view.resolved:
        typer.echo(f"{view.incident.id} was resolved at {view.resolved}.")
    else:
        typer.echo(f"{view.incident.id} is acknowledged by {view.incident.acknowledged_by}. Fix by {view.due}.")


def diagnose_command(
    incident_id: Annotated[str, typer.Argument(metavar="ID", help="Such as INC-7, or just 7.")],
    project: ProjectOption = HERE,
    now: NowOption = None,
    as_json: JsonOption = False,
) -> None:
    """Look again at why an incident's check fails, and show some of the failing rows."""
    from dq_assets.app.commands.incidents import diagnose

    loaded, at = opened(project, now)
    found = diagnose(loaded, incident_id, at)
    view, incident = found.view, found.view.incident
    rows = incident.failure.result.sample
    if found.problem:
        typer.echo(f"The language model gave no diagnosis: {found.problem}.", err=True)
    if as_json:
        print_json(view.as_json() | {"failing_rows": rows})
        return
    typer.secho(plain(f"{incident.id} {view.headline} ({view.state})"), bold=True)
    for line in [*incident.diagnosis.splitlines(), *view.decided]:
        print_paragraph(line)
    if remedy := incident.failure.result.remedy:
        print_paragraph(f"To clear it: {remedy}")
    if rows:
        typer.echo()
        print_table(list(rows[0]), [[phrases.value(row.get(column)) for column in rows[0]] for row in rows])


def triage_command(
    incident_id: Annotated[str | None, typer.Argument(metavar="[ID]", help="Such as INC-7, or just 7.")] = None,
    group: Annotated[str, typer.Argument(metavar="[GROUP]", help=", ".join(Triage))] = "",
    project: ProjectOption = HERE,
    now: NowOption = None,
    as_json: JsonOption = False,
) -> None:
    """Say what an incident turned out to be. With no ID, list the checks that keep failing."""
    from dq_assets.app.commands.incidents import triage
    from dq_assets.app.queries.incidents import failing_often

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
        for check in chronic.checks:
            triaged = ", ".join(f"{times} {label}" for label, times in check.triaged.items())
            rows.append((check.table, check.check, f"{check.days_failed} of {check.days_checked}", triaged))
        print_table(("table", "check", "days failed", "triaged as"), rows)
    else:
        typer.echo(f"No check has failed on {chronic.from_days} or more of the last {chronic.of_days} days.")


def _group(typed: str) -> Triage:
    try:
        return Triage(typed.lower().replace("_", "-").replace(" ", "-"))
    except ValueError:
        problem = f"`{typed}` is not a group." if typed else "say which group it belongs to."
        raise UsageError(f"{problem} {suggest(typed, Triage)}") from None


def monitor_command(project: ProjectOption = HERE, now: NowOption = None, as_json: JsonOption = False) -> None:
    """Make one pass over arrivals, the SLA, the report, escalations, silence and unsent messages."""
    from dq_assets.app.commands.monitor import monitor

    done = monitor(*opened(project, now))
    unsent = [{"id": q.message.id, "kind": q.message.kind, "channel": q.channel, "error": q.error} for q in done.unsent]
    if as_json:
        incidents = [incident.as_json() for incident in done.incidents]
        print_json({"sent": done.sent, "unsent": unsent, "incidents": incidents, "problems": done.problems})
    else:
        print_paragraph(str(done), indent=0)
        for queued in (queued for queued in done.unsent if queued.error):
            print_paragraph(f"{queued.channel}: {queued.error}. It will be tried again.")
    raise typer.Exit(0 if done.ok else 1)
