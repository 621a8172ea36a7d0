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
    from dq_assets.app.commands.repair import repair
    from dq_assets.app.queries.incidents import list_incidents
    from dq_assets.cli.output import print_json, print_paragraph, print_table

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
