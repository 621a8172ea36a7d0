from decimal import Decimal
from typing import Annotated

import typer

from dq_assets.cli.options import HERE, JsonOption, NowOption, ProjectOption, opened

ROWS_SHOWN = 1000


def command(
    sql: Annotated[str, typer.Argument(help="For example: select * from dq_tables")],
    sandbox: Annotated[str | None, typer.Option(metavar="NAME", help="Read this sandbox's tables.")] = None,
    project: ProjectOption = HERE,
    now: NowOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run a query on the published tables and the record of results."""
    from dq_assets.app.commands.repair import repair
    from dq_assets.app.queries.sql import query
    from dq_assets.cli.output import print_json, print_table

    loaded, _ = opened(project, now)
    if sandbox is None:
        repair(loaded)
    with query(loaded, sql, sandbox) as result:
        header = [column[0] for column in result.description or ()]
        rows = result.fetchall() if as_json else result.fetchmany(ROWS_SHOWN + 1)
    if as_json:
        print_json([dict(zip(header, row, strict=True)) for row in rows])
    elif header:
        numeric = {n for row in rows for n, cell in enumerate(row) if isinstance(cell, int | float | Decimal)}
        print_table(header, [["NULL" if cell is None else cell for cell in row] for row in rows[:ROWS_SHOWN]], numeric)
        if len(rows) > ROWS_SHOWN:
            typer.echo(f"Only the first {ROWS_SHOWN:,} rows are shown; --json gives them all.")
