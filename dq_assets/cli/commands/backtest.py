import sys
from contextlib import redirect_stdout
from typing import TYPE_CHECKING, Annotated

import typer

from dq_assets.cli.options import HERE, JsonOption, NowOption, ProjectOption, opened
from dq_assets.cli.output import print_json, print_paragraph, print_table

if TYPE_CHECKING:
    from dq_assets.testkit.replays import Replay

ALARMS_SHOWN = 10


def command(
    select: Annotated[list[str] | None, typer.Option(metavar="TABLE", help="Only this table. May be repeated.")] = None,
    project: ProjectOption = HERE,
    now: NowOption = None,
    as_json: JsonOption = False,
) -> None:
    """Replay history through the volume, plausible and share checks: when would they have fired?"""
    from dq_assets.testkit.backtest import backtest

    loaded, at = opened(project, now)
    with redirect_stdout(sys.stderr):  # A model's print() must not spoil the JSON.
        replays = backtest(loaded, at, [loaded.table(name).name for name in select or ()])
    if as_json:
        print_json({"checks": [*map(_as_json, replays)]})
    elif replays:
        _show(replays)
    else:
        typer.echo("There is no volume, plausible or share check to replay.")
    raise typer.Exit(1 if any(replay.alarms or replay.problem for replay in replays) else 0)


def _as_json(replay: "Replay") -> dict[str, object]:
    return {
        "table": replay.table,
        "check": replay.check,
        "judged": replay.judged,
        "fired": len(replay.alarms),
        "alarms": [{"day": a.day, "outcome": a.outcome, "message": a.message} for a in replay.alarms],
        "smallest_loss": replay.smallest_loss,
        "halves_caught": replay.halves_caught,
        "suggestion": replay.suggestion,
        "error": replay.problem or None,
    }


def _show(replays: "list[Replay]") -> None:
    def share(fraction: float | None) -> str:
        return "-" if fraction is None else f"{fraction:.0%}"

    header = "table", "check", "judged", "fired", "rate", "sees a loss of", "halves caught"
    rows = [
        (
            *(r.table, r.check, f"{r.judged:,}", f"{len(r.alarms):,}"),
            *map(share, (len(r.alarms) / r.judged if r.judged else None, r.smallest_loss, r.halves_caught)),
        )
        for r in replays
    ]
    print_table(header, rows, right=range(2, 7))
    for replay in replays:
        typer.secho(f"\n{replay.table}: {replay.check}", bold=True)
        if (earlier := len(replay.alarms) - ALARMS_SHOWN) > 0:
            print_paragraph(f"({earlier:,} earlier; --json lists them all)")
        for alarm in replay.alarms[-ALARMS_SHOWN:]:
            print_paragraph(f"{alarm.outcome}: {alarm.message}")
        print_paragraph(replay.problem or replay.suggestion or "There are too few days or rows to suggest a setting.")
