"""What `dq demo` does and says."""

import os
import shlex
import shutil
import sys
from datetime import UTC, datetime, time, timedelta
from pathlib import Path

import typer

from dq_assets.app.queries.sql import query
from dq_assets.app.queries.status import status
from dq_assets.cli.output import print_paragraph, print_results, print_table
from dq_assets.core.errors import DqError
from dq_assets.example.copies import HOME, fresh_copy
from dq_assets.example.deliver import deliver
from dq_assets.orchestration.instance import own_home
from dq_assets.project.project import Project

GOLD = "gold.channel_daily"
NEWEST_DAY = f"""
select order_date, channel, lines, net from {GOLD} where order_date = (select max(order_date) from {GOLD}) order by all
"""


def show_two_nights(folder: Path, at: str | None) -> None:
    pretended = Project.load(HOME).parse_time(at)
    project = Project.load(fresh_copy(folder))
    today = (pretended or datetime.now(UTC)).astimezone(project.calendar.zone)
    yesterday = datetime.combine(today.date() - timedelta(1), time(4), project.calendar.zone)
    print_paragraph(f"The example, a shop with three channels and five feeds, is now in {folder}.", 0)

    _heading(f"1. A good night ({yesterday:%A} 04:00)", "Eight weeks of history land, and Dagster runs dq_nightly.")
    deliver(project.folder, yesterday)
    if not _run(project, yesterday):
        raise DqError("The good night should have published every table.")
    served = _newest_day(project)

    _heading(
        f"2. A bad night ({today:%A %H:%M})",
        "The orders export stops halfway through the web channel, the product list has one product twice, and the"
        " site reports a negative number of visits.",
    )
    deliver(project.folder, today, bad=True)
    if _run(project, today) or _newest_day(project) != served:
        raise DqError(f"The bad night should have left {GOLD} as it was.")

    _heading(
        "3. Gold keeps serving",
        f"No bad row reached gold. {GOLD} is as the good night left it, and its newest day is:",
    )
    print_table(("order_date", "channel", "lines", "net"), served, right=(2, 3))
    _next_steps(folder, project, at)


def _run(project: Project, now: datetime) -> bool:
    from dq_assets.orchestration.in_process import run_nightly

    run_nightly(project, now)
    results = [table.last.result for table in status(project).tables]
    print_results(results)
    return all(result.status.ok for result in results)


def _newest_day(project: Project) -> list[tuple[object, ...]]:
    with query(project, NEWEST_DAY) as result:
        return result.fetchall()


def _heading(title: str, text: str) -> None:
    typer.secho(f"\n{title}", bold=True, underline=True)
    print_paragraph(text, 0)
    typer.echo()


def _next_steps(folder: Path, project: Project, at: str | None) -> None:
    python, now = _typed(Path(sys.executable)), f" --now {shlex.quote(at)}" if at else ""
    script = Path(sys.executable).with_name("dq")
    dq, where = _typed(script) if script.exists() else f"{python} -m dq_assets", shlex.quote(str(folder))
    home = f"DAGSTER_HOME={shlex.quote(str(own_home(project)))} " if os.environ.get("DAGSTER_HOME") else ""
    steps = {
        f"Be the on-call: clear the bad night from a browser, at {project.settings.console}": [
            f"{dq} serve --project {where}{now}"
        ],
        "Or open that console and Dagster's UI, with these runs in its history, at http://127.0.0.1:3000": [
            f"{home}{dq} dev --project {where}{now}"
        ],
        "See who was told, and why": [f"{dq} incidents --project {where}{now}"],
        "Cure the bad night: have the files sent again, and run (with the UI open, a sensor starts the run)": [
            f"{python} {shlex.quote(str(folder / 'deliver.py'))}{now}",
            f"{dq} run --project {where}{now}",
        ],
    }
    typer.secho("\nNext", bold=True, underline=True)
    for purpose, commands in steps.items():
        print_paragraph(f"{purpose}:", 0)
        typer.secho("\n".join(f"    {command}" for command in commands), fg="cyan")


def _typed(program: Path) -> str:
    """The shortest way to call it from here."""
    if shutil.which(program.name) == str(program):
        return program.name
    nearby = program.is_relative_to(Path.cwd()) and program.parent != Path.cwd()
    return shlex.quote(str(program.relative_to(Path.cwd()) if nearby else program))
