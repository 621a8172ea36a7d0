"""Have dbt build into staging, check there, and publish each group of connected tables that passed as a whole."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from shutil import copy
from tempfile import TemporaryDirectory

from dq_assets.checks.context import Report
from dq_assets.checks.kinds.dbt_test import DbtTest
from dq_assets.core.errors import BuildError, DqError, Unreachable
from dq_assets.core.extras import require
from dq_assets.core.names import TableName
from dq_assets.core.results import Status, TableResult
from dq_assets.dbt.running import Dbt, opened
from dq_assets.dbt.staging import Staging
from dq_assets.engines.databases.settings import joined_name
from dq_assets.pipeline import outcomes
from dq_assets.pipeline.dbt_gate.groups import Results, skipped, with_their_groups
from dq_assets.pipeline.dbt_gate.judging import judge
from dq_assets.pipeline.privacy import Privacy
from dq_assets.pipeline.run_context import Run
from dq_assets.pipeline.watching.watch import Judgement
from dq_assets.project.dbt_tables import DbtProject, DbtTable


def through_the_gate(tables: Sequence[DbtTable], run: Run) -> Results:
    first = next((table for table in tables if table.is_gated), tables[0])
    project, connection = first.dbt, first.connection
    if waiting := next(filter(None, (_waits_for_dq(table, run) for table in tables)), None):
        return _all_stopped(tables, run, waiting)
    if told_of := run.databases.given_up(connection):
        return _all_stopped(tables, run, outcomes.unreachable(run.served(first.name), told_of))
    file = (run.project.folder / project.connection.file).resolve() if project.connection.backend == "duckdb" else None
    try:
        with opened(project.files, file) as dbt, closing(_staging(project, connection, file)) as staging:
            run.listener.working(first.name, "building with dbt", 0, 0)
            staging.prepare()
            try:
                reports = _build(dbt, tables, run)
            finally:
                staging.seal()
            for hook in (one for id_, one in reports.items() if id_.startswith("operation.") and one.status == "error"):
                raise BuildError(f"a hook of the run failed: {hook.message}")
            with run.databases.redirected(connection, staging.connection, project.files.folder):
                judgements = _judge_each(tables, run, staging, reports)
            results = with_their_groups(tables, run, {name: one.result for name, one in judgements.items()})
            if passed := [table.node for table in tables if results[table.name].status is Status.PUBLISHED]:
                run.listener.working(first.name, "publishing", 0, 0)
                staging.publish(passed)
    except Unreachable as error:
        told_of = run.databases.note(connection, first.name, error)
        return _all_stopped(tables, run, outcomes.unreachable(run.served(first.name), told_of, error))
    except (DqError, OSError) as error:
        said = Privacy(first, run).told(error)
        return _all_stopped(tables, run, outcomes.failed(run.served(first.name), said))
    with run.state.transaction():
        for name in (name for name, result in results.items() if result.status.ok):
            judgements[name].accept(run)
    return results


def _staging(project: DbtProject, connection: str, file: Path | None) -> Staging:
    nodes = list(project.nodes.values())
    if file:
        from dq_assets.dbt.staging_duckdb import FileStaging

        return FileStaging(nodes, project.connection, file, project.files.folder)
    require("psycopg", "postgres", "gating dbt on Postgres")
    from dq_assets.dbt.staging_postgres import SchemaStaging

    return SchemaStaging(nodes, connection, project.connection)


def _build(dbt: Dbt, tables: Sequence[DbtTable], run: Run) -> dict[str, Report]:
    """dbt skips what follows a test that fails. Where that failure has been released, it is sent on from there."""
    build = ["build", "--full-refresh"] if run.request.full_refresh else ["build"]
    reports, passed_over = dbt.results(*build, *dbt.selection), set[str]()
    while any(report.status == "skipped" for report in reports.values()):
        if (released := _released_tests(tables, run, reports)) <= passed_over:
            break
        passed_over |= released
        with TemporaryDirectory(prefix="dq-dbt-") as state:
            for artifact in ("manifest.json", "run_results.json"):
                copy(dbt.target_path / artifact, state)
            rest = [f"--state={state}", "--select=result:skipped", "--exclude", *sorted(passed_over)]
            reports |= dbt.results(*build, *rest)
    return reports


def _released_tests(tables: Sequence[DbtTable], run: Run, reports: Mapping[str, Report]) -> set[str]:
    """As dbt selects them. Whether their failing rows are those that were released is judged afterwards."""
    found = set()
    for table in tables:
        released = (finding for decision in run.record.decisions(table.name) for finding in decision.accepted)
        accepted = {(finding.check, finding.value.partition(" ")[0]) for finding in released}
        names = {check.id: check.name for check in table.checks if isinstance(check, DbtTest)}
        for test in table.node.tests:
            report = reports.get(test.id, Report("skipped"))
            if report.status == "fail" and (names[test.id], str(report.failures)) in accepted:
                found.add(test.selector)
    return found


def _judge_each(
    tables: Sequence[DbtTable], run: Run, staging: Staging, reports: Mapping[str, Report]
) -> dict[TableName, Judgement]:
    """Meanwhile the run takes each table's judgement as made, so that the checks of the next can name it."""
    judgements: dict[TableName, Judgement] = {}
    results, versions = dict(run.results), dict(run.record.versions)
    try:
        for table in tables:
            stopped = [judgements[name].result for name in table.inputs if not judgements[name].result.status.ok]
            report = reports.get(table.node.id)
            if stopped or (table.is_gated and (not report or report.status == "skipped")):
                judgement = Judgement(skipped(table.name, run, stopped))
            else:
                staged = replace(table, table=joined_name(staging.schema_of(table.node), table.node.alias))
                judgement = judge(staged, run, reports)
                untested = any(
                    reports.get(t.id, Report("")).status == "skipped" for t in table.node.tests if not t.warns
                )
                if table.is_gated and untested and judgement.result.status.ok:
                    judgement = Judgement(skipped(table.name, run, ()))
            judgements[table.name], run.results[table.name] = judgement, judgement.result
            run.record.versions |= {table.name: judgement.version} if judgement.version else {}
    finally:
        run.results, run.record.versions = results, versions
    return judgements


def _waits_for_dq(table: DbtTable, run: Run) -> TableResult | None:
    """If a check that blocks names one of dq's other tables, and that is not up to date."""
    named = (name for check in table.checks if check.on_fail == "block" for name in check.tables())
    results = (
        run.result_of(name) or outcomes.of(run.served(name), Status.WAITING) for name in named if name.layer != "dbt"
    )
    stopped = [result for result in results if not result.status.ok]
    return skipped(table.name, run, stopped) if stopped else None


def _all_stopped(tables: Sequence[DbtTable], run: Run, cause: TableResult) -> Results:
    return {table.name: cause if table.name == cause.table else skipped(table.name, run, [cause]) for table in tables}
