import sys
from contextlib import redirect_stdout
from typing import Annotated

import typer

from dq_assets.cli.options import HERE, JsonOption, NowOption, ProjectOption, opened


def command(
    select: Annotated[
        list[str] | None, typer.Option(metavar="TABLE", help="Only the sources behind this table. May be repeated.")
    ] = None,
    notify: Annotated[bool, typer.Option("--notify", help="Also send each owner one marked test alert.")] = False,
    project: ProjectOption = HERE,
    now: NowOption = None,
    as_json: JsonOption = False,
) -> None:
    """Plant faults in a scratch copy of the latest night, and show which check catches each."""
    from dq_assets.cli.progress import ProgressDisplay
    from dq_assets.cli.render import drill as render
    from dq_assets.oncall.drill_alerts import send_test_alert
    from dq_assets.testkit.drill.drilling import Fate, drill

    loaded, at = opened(project, now)
    behind = loaded.upstream(loaded.table(name).name for name in select) if select else loaded.tables
    sources = [source for source in loaded.sources if source.name in behind]
    with ProgressDisplay() as progress, redirect_stdout(sys.stderr):
        faults = drill(loaded, at, sources, progress)
    undrilled = [source.name.name for source in sources if all(f.source != source.name.name for f in faults)]
    sent = {owner: send_test_alert(loaded, owner) for owner in loaded.settings.owners} if notify else {}
    (render.as_json if as_json else render.as_text)(faults, undrilled, sent)
    unsent = any(problem for channels in sent.values() for problem in channels.values())
    raise typer.Exit(int(unsent or any(fault.fate is Fate.REACHED_GOLD for fault in faults)))
