"""What the commands that record a decision share: their options, and how they say what was done."""

from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from dq_assets.cli.output import plain, print_json, print_paragraph, print_results, result_json

if TYPE_CHECKING:
    from dq_assets.app.commands.decisions import Recovery

TableArgument = Annotated[str, typer.Argument(metavar="TABLE", help="Such as silver.orders.")]
ReasonOption = Annotated[str, typer.Option("--reason", metavar="TEXT", help="Why. Shown on incidents and reports.")]
WhoOption = Annotated[str | None, typer.Option("--who", metavar="NAME", help="Who decided. Default: the OS user.")]
DryRunOption = Annotated[bool, typer.Option("--dry-run", help="Say what it would do, and do nothing.")]
ISO_DAY = ["%Y-%m-%d"]
MOST_DETAILS = 20


def finish(recovery: "Recovery", dry_run: bool, as_json: bool) -> NoReturn:
    if as_json:
        print_json(_json(recovery, dry_run))
    else:
        _print(recovery, dry_run)
    raise typer.Exit(0 if recovery.ok else 1)


def _print(recovery: "Recovery", dry_run: bool) -> None:
    lead = ("Would record the " if dry_run else "Recorded the ") if recovery.decisions else "Nothing to do: "
    typer.secho(plain(f"{lead}{recovery.summary}."), bold=True)
    for line in recovery.details[:MOST_DETAILS]:
        print_paragraph(line)
    if (more := len(recovery.details) - MOST_DETAILS) > 0:
        print_paragraph(f"and {more:,} more, which --json lists")
    if recovery.tables:
        typer.echo()
        print_results(recovery.tables)
    if ending := "This was a dry run: nothing has changed." if dry_run else recovery.next_step:
        typer.echo(f"\n{plain(ending)}")


def _json(recovery: "Recovery", dry_run: bool) -> dict[str, object]:
    return {
        "summary": recovery.summary,
        "dry_run": dry_run,
        "decisions": [decision.as_json() for decision in recovery.decisions],
        "details": recovery.details,
        "next_step": recovery.next_step,
        "tables": [result_json(result) for result in recovery.tables],
    }
