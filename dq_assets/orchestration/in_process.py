"""Do in this process what the daemon does when files land, into the project's own Dagster instance."""

from datetime import datetime

import dagster as dg
from dagster._core.definitions.job_base import InMemoryJob
from dagster._core.execution.api import execute_run
from dagster._core.remote_origin import RegisteredCodeLocationOrigin, RemoteJobOrigin, RemoteRepositoryOrigin

from dq_assets.app.queries.backlog import backlog, completed
from dq_assets.core.errors import DqError
from dq_assets.orchestration.events import Events
from dq_assets.orchestration.instance import LOCATION, own_home, prepared
from dq_assets.orchestration.location import build_definitions
from dq_assets.orchestration.naming import Launchpad, Naming
from dq_assets.orchestration.record_sensor import differences
from dq_assets.orchestration.sensors import deliveries_of
from dq_assets.orchestration.steps import NOW_TAG, SHOW_TAG, SUMMARY_TAG, WATCHED_TAG
from dq_assets.project.project import Project

QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def run_nightly(project: Project, now: datetime) -> None:
    """A held table is a result, to be read from the state. Any other failure is raised."""
    definitions, naming = build_definitions(project.folder), Naming()
    with dg.DagsterInstance.from_config(str(prepared(own_home(project)))) as instance:
        for event in deliveries_of(backlog(project, project.tables, now).landed, project, naming):
            instance.report_runless_asset_event(event)
        tags = {NOW_TAG: now.isoformat(), WATCHED_TAG: "true"}
        ran = _execute(definitions.resolve_job_def("dq_nightly"), instance, tags)
        if not completed(project, ran.run_id):
            raise DqError("\n".join(str(event.step_failure_data.error) for event in ran.get_step_failure_events()))

        held = differences(instance, Events(naming, project, Launchpad(naming)), project.tables).to_fail
        if held:
            job = definitions.resolve_job_def("dq_status")
            job = job.get_subset(asset_selection=set(held), asset_check_selection=set())
            _execute(job, instance, {SHOW_TAG: "true", SUMMARY_TAG: f"{len(held)} held"})


def _execute(job: dg.JobDefinition, instance: dg.DagsterInstance, tags: dict[str, str]) -> dg.JobExecutionResult:
    """`execute_in_process` names no code location, and such a run is left off the UI's first page."""
    origin = RemoteJobOrigin(RemoteRepositoryOrigin(RegisteredCodeLocationOrigin(LOCATION), "__repository__"), job.name)
    run = instance.create_run_for_job(job, run_config=QUIET, tags=tags, remote_job_origin=origin)
    return execute_run(InMemoryJob(job), run, instance)
