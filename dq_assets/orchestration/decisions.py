"""Release, reject, rollback and backfill, each as a job that takes the command's arguments as run config."""

from collections.abc import Iterator
from datetime import date
from typing import Any

import dagster as dg
from pydantic import Field

from dq_assets.app.commands.backfill import backfill
from dq_assets.app.commands.decisions import Recovery
from dq_assets.app.commands.reject import reject
from dq_assets.app.commands.release import release
from dq_assets.app.commands.rollback import rollback
from dq_assets.app.queries.served import served
from dq_assets.core.errors import UsageError
from dq_assets.orchestration.events import Reporter
from dq_assets.orchestration.naming import Naming
from dq_assets.orchestration.project_files import ProjectFiles
from dq_assets.orchestration.steps import JOB_TAGS, RunLog, errors_as_failures, failure_of, pretended_time, run_url
from dq_assets.project.project import Project


class Decide(dg.Config):
    who: str = Field("", description="Who decides. By default, the account that Dagster runs as.")
    dry_run: bool = Field(False, description="Only log what would be done.")

    def carry_out(self, project: Project, context: dg.OpExecutionContext) -> Recovery:
        raise NotImplementedError

    def _terms(self, project: Project, context: dg.OpExecutionContext) -> dict[str, Any]:
        return {"who": self.who, "dry_run": self.dry_run, "now": pretended_time(project, context.run)}

    def _terms_of_a_run(self, project: Project, context: dg.OpExecutionContext) -> dict[str, Any]:
        run = {"listener": RunLog(context.log), "run_id": context.run.run_id, "url": run_url(project, context.run)}
        return self._terms(project, context) | run


class Release(Decide):
    """Accepts the findings that hold a table, so that the next run publishes it."""

    table: str
    reason: str
    new_normal: bool = Field(False, description="Also restart the baseline here, and retire a segment at zero.")

    def carry_out(self, project: Project, context: dg.OpExecutionContext) -> Recovery:
        return release(project, self.table, self.reason, new_normal=self.new_normal, **self._terms(project, context))


class Reject(Decide):
    """Withdraws a delivered file, so that the next run takes it out of every table."""

    file: str
    reason: str
    undo: bool = Field(False, description="Let rejected content count again.")
    content: str | None = Field(None, description="The digest of one of the file's contents. Default: the newest.")

    def carry_out(self, project: Project, context: dg.OpExecutionContext) -> Recovery:
        terms = self._terms(project, context)
        return reject(project, self.file, self.reason, undo=self.undo, content=self.content, **terms)


class Rollback(Decide):
    """Serves an earlier version of a table, brings what depends on it in line, and holds it until it is released."""

    table: str
    reason: str
    to: int | None = Field(None, description="The version. Default: the one before that being served.")

    def carry_out(self, project: Project, context: dg.OpExecutionContext) -> Recovery:
        return rollback(project, self.table, self.reason, to=self.to, **self._terms_of_a_run(project, context))


class Backfill(Decide):
    """Builds a range of days again, and what follows from them, through the gate."""

    table: str
    from_day: str = Field(description='The first day, such as "2025-06-02".')
    to_day: str = Field(description="The last day.")
    reason: str = ""

    def carry_out(self, project: Project, context: dg.OpExecutionContext) -> Recovery:
        days = _day(self.from_day), _day(self.to_day)
        return backfill(project, self.table, *days, self.reason, **self._terms_of_a_run(project, context))


def decision_jobs(files: ProjectFiles, naming: Naming) -> list[dg.JobDefinition]:
    return [_job(kind, files, naming) for kind in (Release, Reject, Rollback, Backfill)]


def _job(kind: type[Decide], files: ProjectFiles, naming: Naming) -> dg.JobDefinition:
    name = naming.name(f"dq_{kind.__name__.lower()}")
    schema = kind.to_config_schema().as_field()

    @dg.op(name=f"{name}_step", config_schema=schema, out=dg.Out(dg.Nothing))
    def step(context: dg.OpExecutionContext) -> Iterator[Any]:
        config = kind(**context.op_config)
        with errors_as_failures():
            project = files.current()
            done = config.carry_out(project, context)
        headline = f"Dry run, so nothing has changed: {done.summary}" if config.dry_run else done.summary
        told = "\n".join(filter(None, [headline, *done.details, done.next_step]))
        context.log.info(told)
        with served(project) as versions:
            reporter = Reporter(naming, project, versions)
            for result in done.tables:
                yield from reporter.events(result)
        if not done.ok:
            raise failure_of([result for result in done.tables if not result.status.ok], done.next_step)
        yield dg.Output(None, metadata={"done": told})

    @dg.job(
        name=name,
        description=kind.__doc__,
        config=dg.ConfigMapping(lambda config: {"ops": {step.name: {"config": config}}}, schema),
        tags=JOB_TAGS,
        executor_def=dg.in_process_executor,
    )
    def job() -> None:
        step()

    return job


def _day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise UsageError(f"`{text}` is not a day such as 2025-06-02") from None
