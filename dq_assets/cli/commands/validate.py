import typer

from dq_assets.cli.options import HERE, JsonOption, NowOption, ProjectOption, opened


def command(project: ProjectOption = HERE, now: NowOption = None, as_json: JsonOption = False) -> None:
    """Check the project's settings, SQL and checks, without reading data."""
    from dq_assets.app.warm_up import warm_up

    warm_up(publishes=False)
    from dq_assets.app.queries.validate import validate
    from dq_assets.cli.output import plain, print_json
    from dq_assets.core.phrases import count, some

    loaded, _ = opened(project, now, offline=True)
    validated = validate(loaded)
    tables, columns, sensitive = loaded.tables.values(), validated.columns, validated.sensitive
    if as_json:
        described = [
            {
                "table": t.name,
                "depends_on": t.depends_on,
                "checks": [c.name for c in t.checks],
                "columns": columns.get(t.name),
                "sensitive": list(sensitive[t.name]),
            }
            for t in tables
        ]
        print_json({"tables": described, "ungated_views": validated.open_views})
        return
    checks = count(sum(len(table.checks) for table in tables), "check")
    typer.echo(f"{plain(loaded.settings.name)} is valid: {count(len(tables), 'table')}, {checks}.")
    for table, reasons in sensitive.items():
        if reasons and not table.traits.is_raw:
            typer.echo(plain(f"Never quoted from {table}: {', '.join(f'{c} ({why})' for c, why in reasons.items())}."))
    if views := validated.open_views:
        typer.echo(f"These views show a source as it is, and cannot be gated: {', '.join(views)}.")
    if unset := loaded.file.unset:
        typer.echo(f"Not set, and so not checked: {', '.join(sorted(unset))}.")
    if unknown := [table.name for table in tables if table.name not in columns and table.name.is_stored]:
        typer.echo(f"The columns of {some(unknown, separator=', ')} are unknown until a run; pandas can pin `columns`.")
    if watched := [table.name for table in tables if not table.is_gated]:
        typer.echo(f"Watched, not gated: {some(watched, separator=', ')}. Only a run can try their checks' SQL.")
