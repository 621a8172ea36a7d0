"""Do in this process what the daemon does when files land, into the project's own Dagster instance.

The record sensor does the rest once `dq dev` has started it.
"""

from datetime import datetime

import dagster as dg

from dq_assets.app.queries.backlog import backlog, completed
from dq_assets.core.errors import DqError
from dq_assets.orchestration.instance import own_home, prepared
from dq_assets.orchestration.landing_sensor import deliveries_of
from dq_assets.orchestration.location import build_definitions
from dq_assets.orchestration.naming import Naming
from dq_assets.orchestration.steps import NOW_TAG, WATCHED_TAG
from dq_assets.project.project import Project

QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def run_nightly(project: Project, now: datetime) -> None:
    """A held table is a result, to be read from the state. Any other failure is raised."""
    definitions, naming, tags = build_definitions(project.folder), Naming(), {NOW_TAG: now.isoformat()}
    with dg.DagsterInstance.from_config(str(prepared(own_home(project)))) as instance:
        for event in deliveries_of(backlog(project, project.tables, now).landed, project, naming):
            instance.report_runless_asset_event(event)
        nightly = definitions.resolve_job_def("dq_nightly")
        ran = nightly.execute_in_process(QUIET, instance, raise_on_error=False, tags=tags | {WATCHED_TAG: "true"})
        if not completed(project, ran.run_id):
            raise DqError("\n".join(str(event.step_failure_data.error) for event in ran.get_step_failure_events()))
