"""Assemble a project's definitions."""

from os import PathLike

import dagster as dg
from dagster_duckdb import DuckDBResource

from dq_assets.app.commands.monitor import monitor
from dq_assets.core.errors import UsageError
from dq_assets.orchestration.decisions import decision_jobs
from dq_assets.orchestration.landing_sensor import landing_sensor
from dq_assets.orchestration.monitor_sensor import monitor_sensor
from dq_assets.orchestration.naming import Naming
from dq_assets.orchestration.nightly import gate_assets, nightly_job, nightly_schedule
from dq_assets.orchestration.project_files import ProjectFiles
from dq_assets.orchestration.specs import landing_spec
from dq_assets.orchestration.steps import pretended_time
from dq_assets.project.project import Project


def build_definitions(project_dir: str | PathLike[str], *, prefix: str | None = None) -> dg.Definitions:
    """A project's assets, checks, jobs, schedule and sensors, to serve alone or to merge with others.

    `prefix` goes before every key and name, so that several projects can share a code location.
    """
    files, naming = ProjectFiles(project_dir), Naming(prefix)
    project = files.current()
    _require_readable(project)
    tables = gate_assets(files, naming)
    nightly = nightly_job(tables, naming)
    jobs = decision_jobs(files, naming)
    return dg.Definitions(
        assets=[*(landing_spec(source, project, naming) for source in project.sources), tables],
        jobs=[nightly, *jobs],
        schedules=[nightly_schedule(project, nightly)] if project.settings.schedule else [],
        sensors=[
            landing_sensor(files, naming, nightly),
            monitor_sensor(files, naming, {nightly.name, *(job.name for job in jobs)}),
        ],
        resources={naming.duckdb: DuckDBResource(database=":memory:")},
    )


def _require_readable(project: Project) -> None:
    """A location that fails to load has no sensors, so each attempt to load it makes the monitor's pass instead."""
    try:
        project.tables  # noqa: B018
    except UsageError:
        if project.warehouse.private.exists():  # A fresh checkout, as in CI, pages nobody.
            monitor(project, pretended_time(project))
        raise
