"""The sensor that does what `dq monitor` does, and frees the queue of runs whose process is gone."""

import time
from collections.abc import Collection

import dagster as dg

from dq_assets.app.commands.monitor import monitor
from dq_assets.app.queries.backlog import died
from dq_assets.orchestration.naming import Naming
from dq_assets.orchestration.project_files import ProjectFiles
from dq_assets.orchestration.steps import pretended_time
from dq_assets.project.project import Project

QUIET = 600
"""Seconds for which one of our jobs may neither hold the writer's lock nor log anything."""


def monitor_sensor(files: ProjectFiles, naming: Naming, jobs: Collection[str]) -> dg.SensorDefinition:
    @dg.sensor(
        name=naming.name("dq_monitor"),
        minimum_interval_seconds=30,
        default_status=dg.DefaultSensorStatus.RUNNING,
        description="Watches arrivals and the SLA, escalates, sends the report and retries unsent messages.",
    )
    def watch(context: dg.SensorEvaluationContext) -> dg.SkipReason:
        project = files.current()
        done = monitor(project, pretended_time(project))
        _fail_dead_runs(context.instance, project, jobs)
        return dg.SkipReason(str(done))

    return watch


def _fail_dead_runs(instance: dg.DagsterInstance, project: Project, jobs: Collection[str]) -> None:
    """Dagster's own launcher would find them only at `max_runtime`."""
    started = instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.STARTED]))
    dead = died(project, [run.run_id for run in started]) if started else None
    if dead is None:
        return
    for run in started:
        if run.run_id in dead or (run.job_name in jobs and _quiet_for(run, instance) > QUIET):
            instance.report_run_failed(run, "Its process ended before the run did. The next run carries on from there.")


def _quiet_for(run: dg.DagsterRun, instance: dg.DagsterInstance) -> float:
    last = instance.get_records_for_run(run.run_id, limit=1, ascending=False).records
    return time.time() - last[0].timestamp if last else 0
