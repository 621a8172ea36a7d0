import typer

from dq_assets.cli.options import HERE, JsonOption, NowOption, ProjectOption, opened


def command(project: ProjectOption = HERE, now: NowOption = None, as_json: JsonOption = False) -> None:
    """Check the project's settings, SQL and checks, without reading data."""
    from dq_assets.engines.instances import start_ahead

    start_ahead(2)  # The SQL parser's and the engine's.
    from dq_assets.app.validate import validate
    from dq_assets.cli.output import plain, print_json
    from dq_assets.core.phrases import count, some

    loaded, _ = opened(project, now)
    columns = validate(loaded)
    tables = loaded.tables.values()
    if as_json:
        described = [
            {
                "table": t.name,
                "depends_on": t.depends_on,
                "checks": [c.name for c in t.checks],
                "columns": columns.get(t.name),
            }
            for t in tables
        ]
        print_json({"tables": described})
        return
    checks = count(sum(len(table.checks) for table in tables), "check")
    typer.echo(f"{plain(loaded.settings.name)} is valid: {count(len(tables), 'table')}, {checks}.")
    if unknown := [table.name for table in tables if table.name not in columns]:
        typer.echo(f"The columns of {some(unknown, separator=', ')} are unknown until a run; pandas can pin `columns`.")
