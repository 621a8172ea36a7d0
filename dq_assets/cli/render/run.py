"""Print what a run did, and exit accordingly."""

from typing import NoReturn

import typer

from dq_assets.app.commands.run import RunReport
from dq_assets.cli.output import print_json, print_results, result_json
from dq_assets.core.results import Status


def finish(report: RunReport, as_json: bool, sandbox: str | None = None) -> NoReturn:
    if as_json:
        seconds = {"total": round(report.seconds, 3), "checks": round(report.check_seconds, 3)}
        tables = [result_json(result) for result in report.tables]
        print_json({"run_id": report.run_id, "business_day": report.business_day, "seconds": seconds, "tables": tables})
    elif sandbox:
        if report.tables:
            print_results(report.tables)
        built = "Production is as it was" if report.tables else "No table differs from production"
        typer.echo(f'\n{built}. To look: dq query --sandbox {sandbox} "...". To drop it: dq sandbox --drop {sandbox}')
    else:
        print_results(report.tables)
        ending = (
            "everything is up to date" if report.ok else "readers keep the last good version of what is not up to date"
        )
        if not report.ok and not any(
            (result.table.is_stored or result.status is Status.HELD) and not result.status.ok
            for result in report.tables
        ):
            ending = "a table in a database is not as it should be"
        if not report.ok and all(result.status.ok for result in report.tables):
            ending = "verification has found a difference that needs a person"
        typer.echo(f"\nBusiness day {report.business_day}, {report.seconds:.1f} s: {ending}.")
    raise typer.Exit(0 if report.ok else 1)
