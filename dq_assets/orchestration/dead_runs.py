"""Free the queue of runs whose process is gone. Dagster's own launcher finds that out only at `max_runtime`."""

import time
from collections.abc import Collection
from contextlib import suppress

import dagster as dg

from dq_assets.state.runs import CRASHED
from dq_assets.state.store import Busy, State

QUIET = 600
"""Seconds for which one of our jobs may neither hold the writer's lock nor log anything."""


def fail_dead_runs(instance: dg.DagsterInstance, state: State, jobs: Collection[str]) -> None:
    """A live run holds the writer's lock from before its record starts until after it is finished."""
    if not (started := instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.STARTED]))):
        return
    dead = []
    with suppress(Busy), state.lock("writer"):
        for run in started:
            cut_short = state.runs.where("run_id = ? and (finished_at is null or error = ?)", run.run_id, CRASHED)
            if cut_short or (run.job_name in jobs and _quiet_for(run, instance) > QUIET):
                dead.append(run)
    for run in dead:
        instance.report_run_failed(run, "Its process ended before the run did. The next run carries on from there.")


def _quiet_for(run: dg.DagsterRun, instance: dg.DagsterInstance) -> float:
    last = instance.get_records_for_run(run.run_id, limit=1, ascending=False).records
    return time.time() - last[0].timestamp if last else 0
