"""Print what `dq backtest` found."""

from collections.abc import Sequence

import typer

from dq_assets.checks.backtest import Backtest
from dq_assets.cli.output import print_json, print_paragraph, print_table

ALARMS_SHOWN = 10


def as_text(replays: Sequence[Backtest]) -> None:
    if not replays:
        typer.echo("There is no check with a baseline to replay.")
        return
    header = "table", "check", "judged", "fired", "rate", "sees a loss of", "halves caught"
    print_table(header, [*map(_cells, replays)], right=range(2, 7))
    for replay in replays:
        typer.secho(f"\n{replay.table}: {replay.check}", bold=True)
        if (earlier := len(replay.alarms) - ALARMS_SHOWN) > 0:
            print_paragraph(f"({earlier:,} earlier; --json lists them all)")
        for alarm in replay.alarms[-ALARMS_SHOWN:]:
            print_paragraph(f"{alarm.outcome}: {alarm.message}")
        print_paragraph(replay.problem or replay.suggestion or "There are too few days or rows to suggest a setting.")


def _cells(replay: Backtest) -> list[str]:
    rate = len(replay.alarms) / replay.judged if replay.judged else None
    shares = ("-" if share is None else f"{share:.0%}" for share in (rate, replay.smallest_loss, replay.halves_caught))
    return [replay.table, replay.check, f"{replay.judged:,}", f"{len(replay.alarms):,}", *shares]


def as_json(replays: Sequence[Backtest]) -> None:
    print_json({"checks": [*map(_described, replays)]})


def _described(replay: Backtest) -> dict[str, object]:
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
