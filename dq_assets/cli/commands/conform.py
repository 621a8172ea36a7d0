from typing import Annotated

import typer

from dq_assets.cli.options import HERE, JsonOption, NowOption, ProjectOption, opened


def command(
    connection: Annotated[str, typer.Argument(metavar="CONNECTION", help="One of dq.yaml's.")],
    project: ProjectOption = HERE,
    now: NowOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show that each kind of check gives the same verdicts in a database as in DuckDB. It only reads."""
    from dataclasses import asdict

    from dq_assets.app.queries.conformance import conformance
    from dq_assets.cli.output import print_json, print_paragraph

    compared = conformance(opened(project, now)[0], connection)
    different = [one for one in compared if one.difference]
    if as_json:
        print_json({"compared": len(compared), "different": [asdict(one) for one in different]})
    else:
        for one in different:
            print_paragraph(f"{one.check}, with {one.fault}: {one.difference}", 0)
        print_paragraph(f"{len(compared) - len(different)} of {len(compared)} verdicts are the same as DuckDB's.", 0)
    raise typer.Exit(1 if different else 0)
