import typer

from dq_assets.cli.options import HERE, JsonOption, NowOption, ProjectOption, opened


def command(project: ProjectOption = HERE, now: NowOption = None, as_json: JsonOption = False) -> None:
    """Show what is being served, through which day, and why."""
    from dq_assets.app.commands.repair import repair
    from dq_assets.app.queries.status import status
    from dq_assets.cli.output import print_json, print_paragraph, print_results, result_json

    loaded, _ = opened(project, now)
    repair(loaded)
    overview = status(loaded)
    tables = overview.tables
    if as_json:
        extra = [
            {
                "owner": table.owner,
                "checked_at": table.last.at.isoformat(timespec="seconds"),
                "verified_at": table.verified_at and table.verified_at.isoformat(timespec="seconds"),
                "days": table.days_as_json(),
            }
            for table in tables
        ]
        shown = [result_json(table.last.result) | more for table, more in zip(tables, extra, strict=True)]
        incidents = [incident.as_json() for incident in overview.incidents]
        print_json({"ok": overview.ok, "problems": overview.problems, "incidents": incidents, "tables": shown})
    elif tables:
        print_results(
            [table.last.result for table in tables], [table.day.state if table.day else "-" for table in tables]
        )
        last = max(table.last.at for table in tables).astimezone(loaded.calendar.zone)
        typer.echo(f"\nAs of the run at {last:%Y-%m-%d %H:%M %Z}.")
        if verified := [table.verified_at.astimezone(loaded.calendar.zone) for table in tables if table.verified_at]:
            typer.echo(f"{len(verified)} of {len(tables)} tables verified since {min(verified):%Y-%m-%d %H:%M %Z}.")
    else:
        typer.echo("Nothing has been built yet. Start with: dq run")
    for problem in () if as_json else [*overview.about_the_days, *overview.problems]:
        print_paragraph(problem, 0)
    if not as_json and overview.incidents:
        print_paragraph(
            f"Not resolved: {', '.join(incident.id for incident in overview.incidents)}. See dq incidents.", 0
        )
    raise typer.Exit(0 if overview.ok else 1)
