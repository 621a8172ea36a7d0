"""Whether today's figures can be used, what is open, how each table stands, and what is under way or owed."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from dq_assets.app.queries.standing import as_it_stands
from dq_assets.app.queries.status import is_silent
from dq_assets.core.decisions import Decision
from dq_assets.core.incidents import Incident
from dq_assets.core.names import TableName
from dq_assets.core.results import TableResult
from dq_assets.oncall.context import OnCallContext
from dq_assets.oncall.report.facts import Report, facts
from dq_assets.oncall.report.grid import readers_first
from dq_assets.oncall.report.verdict import Headline, verdict
from dq_assets.pipeline.connections import read_state
from dq_assets.project.project import Project


@dataclass(frozen=True)
class Today:
    report: Report | None
    verdict: Headline | None
    """Both are None while the project cannot be read."""
    incidents: list[Incident]
    tables: dict[TableName, TableResult | None]
    """Those at fault come first. None for one that has not been in a run."""
    clock: Callable[[datetime], str]


def today(project: Project, now: datetime) -> Today:
    with read_state(project) as state:
        oncall = OnCallContext(project, state, now)
        report = facts(oncall) if project.tables else None
        incidents = report.incidents if report else state.incidents.unresolved()
        latest = report.latest if report else oncall.last_results()
        results = {table: as_it_stands(result, incidents) for table, result in latest.items()}
        at_fault = {table for table, result in results.items() if not result.status.ok and not result.causes}
        listed = sorted(readers_first(project.tables or latest), key=lambda table: table not in at_fault)
        tables = {table: results.get(table) for table in listed}
        return Today(report, verdict(report) if report else None, incidents, tables, oncall.clock)


@dataclass(frozen=True)
class Activity:
    running: bool
    cut_short: bool
    """A run died, perhaps between a publish and its record."""
    silent: bool
    waiting: list[Decision]
    """Those that the next run carries out."""


def activity(project: Project) -> Activity:
    with read_state(project) as state:
        # The lock is tried only if a run may hold it, since a sensor would take whoever has it for a run.
        running = bool(state.runs.unfinished()) and state.run_under_way()
        cut_short = not running and bool(state.runs.unfinished() or state.versions.proposed())
        last_ids, last_run = state.results.last_ids(), state.runs.last()
        waiting = [
            decision
            for decision in state.decisions.by_people()
            if decision.last_result and decision.table in last_ids
            if decision.last_result >= last_ids[decision.table] or (last_run and decision.at > last_run.started_at)
        ]
        return Activity(running, cut_short, is_silent(state), waiting)
