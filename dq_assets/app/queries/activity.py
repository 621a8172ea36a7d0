"""What is under way or owed, and so may be about to change what the record says."""

from dataclasses import dataclass

from dq_assets.app.queries.status import is_silent
from dq_assets.core.decisions import Decision
from dq_assets.pipeline.connections import read_state
from dq_assets.project.project import Project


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
