"""Print what `dq run --dry-run` found."""

from collections.abc import Sequence
from dataclasses import asdict

import typer

from dq_assets.cli.output import print_json, print_table
from dq_assets.core import phrases
from dq_assets.pipeline.planning.forecast import Action, Planned


def as_text(plan: Sequence[Planned]) -> None:
    rows = [(one.table, one.action, _days(one), "; ".join(one.reasons) or "nothing is new") for one in plan]
    print_table(("table", "would", "days", "because"), rows)
    typer.echo("\nThis was a dry run: nothing has changed. It supposes that every check passes.")


def as_json(plan: Sequence[Planned]) -> None:
    print_json({"dry_run": True, "tables": [asdict(planned) for planned in plan]})


def _days(planned: Planned) -> str:
    if planned.action is not Action.DAYS:
        return "all" if planned.action is Action.WHOLE else "-"
    known = phrases.some([str(day) for day in reversed(planned.days)], separator=", ")
    if not planned.more_days:
        return known
    return f"{known}, and those that change" if known else "those that change"
