from typing import Annotated

import typer

from dq_assets.cli.options import HERE, JsonOption, NowOption, ProjectOption, opened
from dq_assets.cli.render.decisions import DryRunOption, ReasonOption, TableArgument, WhoOption, finish


def command(
    table: TableArgument,
    until: Annotated[
        str, typer.Option("--until", metavar="TIME", help="A time, or a length such as 4h. `now` ends a snooze.")
    ],
    reason: ReasonOption,
    check: Annotated[str, typer.Argument(metavar="[CHECK]", help="Default: all of the table's.")] = "",
    since: Annotated[str | None, typer.Option("--from", metavar="TIME", help="Default: now.")] = None,
    who: WhoOption = None,
    dry_run: DryRunOption = False,
    project: ProjectOption = HERE,
    now: NowOption = None,
    as_json: JsonOption = False,
) -> None:
    """Silence messages and clocks, for a known fault or a planned outage. A failure still holds its table."""
    from dq_assets.app.commands.snooze import snooze

    loaded, at = opened(project, now)
    done = snooze(loaded, table, check, reason, until=until, since=since, who=who, now=at, dry_run=dry_run)
    finish(done, dry_run, as_json)
