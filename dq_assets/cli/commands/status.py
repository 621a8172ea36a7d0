import typer

from dq_assets.cli.options import HERE, JsonOption, NowOption, ProjectOption, opened


def command(project: ProjectOption = HERE, now: NowOption = None, as_json: JsonOption = False) -> None:
    """Show what is being served, through which day, and why."""
    from dq_assets.app.reading import status, stoppages
    from dq_assets.cli.output import print_json, print_paragraph, print_results, result_json

    loaded, _ = opened(project, now)
    tables = status(loaded)
    if as_json:
        extra = [{"owner": table.owner, "checked_at": table.last.at.isoformat(timespec="seconds")} for table in tables]
        print_json(
            {"tables": [result_json(table.last.result) | more for table, more in zip(tables, extra, strict=True)]}
        )
    elif tables:
        print_results([table.last.result for table in tables])
        last = max(table.last.at for table in tables).astimezone(loaded.calendar.zone)
        typer.echo(f"\nAs of the run at {last:%Y-%m-%d %H:%M %Z}.")
        for incident in stoppages(loaded):
            print_paragraph(f"{incident.id} is open: {incident.failure.result.message}", 0)
    else:
        typer.echo("Nothing has been built yet. Start with: dq run")
    raise typer.Exit(0 if all(table.last.result.status.ok for table in tables) else 1)
