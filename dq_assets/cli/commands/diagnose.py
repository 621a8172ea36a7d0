from typing import Annotated

import typer

from dq_assets.cli.options import HERE, JsonOption, NowOption, ProjectOption, opened


def command(
    incident_id: Annotated[str, typer.Argument(metavar="ID", help="Such as INC-7, or just 7.")],
    project: ProjectOption = HERE,
    now: NowOption = None,
    as_json: JsonOption = False,
) -> None:
    """Look again at why an incident's check fails, and show some of the failing rows."""
    from dq_assets.app.incidents import diagnose, open_oncall
    from dq_assets.cli.output import plain, print_json, print_paragraph, print_table
    from dq_assets.core import phrases
    from dq_assets.oncall.alert_messages import describe, headline

    with open_oncall(*opened(project, now)) as oncall:
        found = diagnose(oncall, incident_id)
    incident, rows = found.incident, found.failing_rows
    if found.problem:
        typer.echo(f"The language model gave no diagnosis: {found.problem}.", err=True)
    if as_json:
        print_json(incident.as_json() | {"decisions": [d.as_json() for d in found.decisions], "failing_rows": rows})
        return
    typer.secho(plain(f"{incident.id} {headline(incident)} ({incident.state})"), bold=True)
    for line in [*incident.diagnosis.splitlines(), *map(describe, found.decisions)]:
        print_paragraph(line)
    if remedy := incident.failure.result.remedy:
        print_paragraph(f"To clear it: {remedy}")
    if rows:
        typer.echo()
        print_table(list(rows[0]), [[phrases.value(row.get(column)) for column in rows[0]] for row in rows])
