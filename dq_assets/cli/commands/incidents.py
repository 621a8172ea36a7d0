from typing import Annotated

import typer

from dq_assets.cli.options import HERE, JsonOption, NowOption, ProjectOption, opened


def command(
    everything: Annotated[bool, typer.Option("--all", help="Include the resolved ones.")] = False,
    project: ProjectOption = HERE,
    now: NowOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the incidents that are not resolved."""
    from dq_assets.app.incidents import open_oncall
    from dq_assets.cli.output import print_json, print_paragraph, print_table
    from dq_assets.oncall.alert_messages import decisions_on, describe

    with open_oncall(*opened(project, now)) as oncall:
        listed = oncall.incidents.all() if everything else oncall.incidents.unresolved()
        decisions = {incident.id: decisions_on(oncall, incident) for incident in listed}
    unresolved = [incident for incident in listed if not incident.resolved_at]
    if as_json:
        print_json([i.as_json() | {"decisions": [d.as_json() for d in decisions[i.id]]} for i in listed])
    elif listed:
        rows = [
            (i.id, i.table or "-", i.check, i.failure.result.outcome, i.state, i.owner, oncall.clock(i.due_at))
            for i in listed
        ]
        print_table(("id", "table", "check", "severity", "state", "owner", "due"), rows)
        for incident in unresolved:
            result, called = incident.failure.result, ", ".join(incident.escalated_to)
            typer.secho(f"\n{incident.id}", bold=True)
            lines = [result.message, incident.by_model, incident.by_rules, *map(describe, decisions[incident.id])]
            lines += [called and f"Escalated to {called}.", result.remedy and f"To clear it: {result.remedy}"]
            for line in filter(None, lines):
                print_paragraph(line)
    else:
        typer.echo("No incident is open.")
    raise typer.Exit(1 if any(incident.blocks for incident in unresolved) else 0)
