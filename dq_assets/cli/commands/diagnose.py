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
    from dq_assets.app.commands.incidents import diagnose
    from dq_assets.cli.output import plain, print_json, print_paragraph, print_table
    from dq_assets.core import phrases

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
