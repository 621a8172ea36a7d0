import sys
from contextlib import redirect_stdout
from typing import Annotated

import typer

from dq_assets.cli.options import HERE, JsonOption, NowOption, ProjectOption, opened


def command(
    select: Annotated[list[str] | None, typer.Option(metavar="TABLE", help="Only this table. May be repeated.")] = None,
    project: ProjectOption = HERE,
    now: NowOption = None,
    as_json: JsonOption = False,
) -> None:
    """Replay history through the checks that have a baseline: when would they have fired?"""
    from dq_assets.app.queries.backtest import backtest
    from dq_assets.cli.render import backtest as render

    loaded, at = opened(project, now)
    with redirect_stdout(sys.stderr):  # A model's print() must not spoil the JSON.
        replays = backtest(loaded, at, [loaded.table(name).name for name in select or ()])
    (render.as_json if as_json else render.as_text)(replays)
    raise typer.Exit(1 if any(replay.alarms or replay.problem for replay in replays) else 0)
