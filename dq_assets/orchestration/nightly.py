"""Every table as an asset of one step, and the job and schedule that run it.

Dagster never starts the steps below one that failed. The gate must still see those tables, to record that they were
skipped and to carry a rejection down to them; so one step walks them all, exactly as `dq run` does.
"""

from collections.abc import Iterator
from datetime import UTC, timedelta
from typing import Any

import dagster as dg
from pydantic import Field

from dq_assets.app.commands.run import stepped_run
from dq_assets.core.cron import ticks
from dq_assets.core.results import Status
from dq_assets.orchestration.cron import DagsterCron
from dq_assets.orchestration.events import Reporter
from dq_assets.orchestration.naming import Naming
from dq_assets.orchestration.project_files import ProjectFiles
from dq_assets.orchestration.specs import check_specs, table_specs
from dq_assets.orchestration.steps import JOB_TAGS, RunLog, errors_as_failures, failure_of, pretended_time, run_url
from dq_assets.project.project import Project


class GateConfig(dg.Config):
    full_refresh: bool = Field(False, description="Build again from the archive.")


def gate_assets(files: ProjectFiles, naming: Naming) -> dg.AssetsDefinition:
    defined = files.current()

    @dg.multi_asset(
        name=naming.name("dq_gate"),
        description="Stages each table, checks it, and only then publishes it.",
        specs=list(table_specs(defined, naming)),
        check_specs=list(check_specs(defined, naming)),
        can_subset=True,
        required_resource_keys={naming.duckdb},
    )
    def gate(context: dg.AssetExecutionContext, config: GateConfig) -> Iterator[Any]:
        assets, checks = frozenset(context.selected_asset_keys), frozenset(context.selected_asset_check_keys)
        asked = assets | {check.asset_key for check in checks}
        everything = asked >= set(map(naming.table, defined.tables))
        with errors_as_failures(), getattr(context.resources, naming.duckdb).get_connection() as connection:
            project = files.current()
            tables = [table for table in project.tables.values() if everything or naming.table(table.name) in asked]
            now, url = pretended_time(project, context.run), run_url(project, context.run)
            log, results = RunLog(context.log), []
            with stepped_run(project, now, config.full_refresh, log, context.run.run_id, url, connection) as run:
                reporter = Reporter(naming, project, run.served, assets, checks)
                for table in tables:
                    results.append(run.build(table))
                    yield from reporter.events(results[-1])
                held = [result for result in results if result.status in (Status.HELD, Status.FAILED)]
                for result in results if held else ():
                    yield from reporter.remaining_checks(result)
        if held:
            raise failure_of(held)

    return gate


def nightly_job(tables: dg.AssetsDefinition, naming: Naming) -> Any:
    return dg.define_asset_job(
        naming.name("dq_nightly"),
        dg.AssetSelection.assets(tables),
        description="Loads what has landed, checks each table, and publishes those that pass.",
        tags=JOB_TAGS,
        executor_def=dg.in_process_executor,
    )


def nightly_schedule(project: Project, job: Any) -> dg.ScheduleDefinition:
    schedule = project.settings.schedule
    assert schedule
    cron = DagsterCron.of(schedule)

    def is_a_tick(context: dg.ScheduleEvaluationContext) -> bool:
        at = context.scheduled_execution_time.astimezone(UTC)
        return next(ticks(schedule, project.calendar.zone, at - timedelta(seconds=1))) == at

    return dg.ScheduleDefinition(
        job=job,
        cron_schedule=cron.text,
        should_execute=None if cron.exact else is_a_tick,
        description=None if cron.exact else f"Runs at `{schedule}`, and skips its ticks on other days.",
        execution_timezone=project.settings.timezone,
        default_status=dg.DefaultScheduleStatus.RUNNING,
    )
