from typing import Annotated

import typer

from dq_assets.cli.options import HERE, JsonOption, NowOption, ProjectOption, opened


def command(
    drop: Annotated[str | None, typer.Option(metavar="NAME", help="Delete this sandbox.")] = None,
    project: ProjectOption = HERE,
    now: NowOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the sandboxes that `dq run --sandbox` has made, or delete one."""
    from dq_assets.app.commands.sandbox import drop_sandbox
    from dq_assets.app.queries.sql import sandboxes
    from dq_assets.cli.output import print_json

    loaded, _ = opened(project, now)
    if drop:
        drop_sandbox(loaded, drop)
    names = sandboxes(loaded)
    if as_json:
        print_json({"sandboxes": names})
    else:
        typer.echo("\n".join(names) or "There is no sandbox.")
