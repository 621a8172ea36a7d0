import sys
from contextlib import redirect_stdout
from typing import Annotated

import typer

from dq_assets.cli.options import HERE, JsonOption, NowOption, ProjectOption, opened


def command(
    select: Annotated[list[str] | None, typer.Option(metavar="MODEL", help="Only this model. May be repeated.")] = None,
    examples: Annotated[
        int, typer.Option(min=0, max=10_000, metavar="N", help="Random inputs for a model, beyond the systematic ones.")
    ] = 30,
    seed: Annotated[int, typer.Option(metavar="N", help="Draw other random inputs.")] = 0,
    project: ProjectOption = HERE,
    now: NowOption = None,
    as_json: JsonOption = False,
) -> None:
    """Test the models: the cases in tests/, and their properties on generated inputs."""
    from dq_assets.app.queries.model_tests import run_model_tests
    from dq_assets.cli.progress import ProgressDisplay
    from dq_assets.cli.render import tests as render

    loaded, _ = opened(project, now, offline=True)
    chosen = [loaded.table(name).name for name in select or ()]
    with ProgressDisplay() as progress, redirect_stdout(sys.stderr):
        cases, results = run_model_tests(loaded, chosen, examples, seed, progress)
    (render.as_json if as_json else render.as_text)(cases, results, loaded.calendar.zone)
    raise typer.Exit(0 if all(case.verdict.ok for case in cases) and all(result.ok for result in results) else 1)
