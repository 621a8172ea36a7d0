"""Print what verification found."""

import typer

from dq_assets.app.commands.verify import VerifyReport
from dq_assets.cli.output import print_json, print_paragraph, print_results, print_table, result_json


def as_json(report: VerifyReport) -> None:
    tables = [
        {
            "table": one.table,
            "outcome": check.outcome,
            "message": check.message,
            "days": one.days,
            "sample": check.sample,
            "repaired": bool(one.repaired) and one.ok,
            "remedy": check.remedy if one.differences else "",
        }
        for one, check in zip(report.tables, report.checks.values(), strict=True)
    ]
    rebuilt = [result_json(result) for result in report.rebuilt]
    print_json({"ok": report.ok, "restored_state": report.restored_state, "tables": tables, "rebuilt": rebuilt})


def as_text(report: VerifyReport) -> None:
    if report.restored_state:
        typer.echo("The state has been restored from its spare copy.\n")
    checks = report.checks
    rows = [
        (one.table, checks[one.table].outcome, "see below" if checks[one.table].findings else one.summary)
        for one in report.tables
    ]
    print_table(("table", "verify", "what was compared"), rows)
    for one in (one for one in report.tables if checks[one.table].findings):
        check = checks[one.table]
        typer.secho(f"\n{one.table}", bold=True)
        for finding in check.findings:
            print_paragraph(finding.message)
        if check.sample:
            cells = [["NULL" if cell is None else cell for cell in row.values()] for row in check.sample]
            print_table(list(check.sample[0]), cells)
        print_paragraph(check.remedy)
    if any(one.is_unfinished and not one.differences for one in report.tables):
        typer.echo("\nSome tables could not be verified. Bring them up to date with dq run, and verify again.")
    if report.rebuilt:
        typer.echo()
        print_results(report.rebuilt)
