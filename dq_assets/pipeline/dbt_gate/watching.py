"""Watch the tables of a dbt that runs elsewhere, and take its tests' results from what it leaves behind."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from dq_assets.checks.context import Report
from dq_assets.core.errors import DqError
from dq_assets.core.names import TableName
from dq_assets.core.results import TableResult
from dq_assets.dbt.files import DbtFiles
from dq_assets.dbt.manifest import read_artifact
from dq_assets.dbt.running import opened, reports_in
from dq_assets.pipeline.dbt_gate.judging import judge
from dq_assets.pipeline.run_context import Run
from dq_assets.project.dbt_tables import DbtTable
from dq_assets.state.encoding import from_json, to_json

BOOKMARK = "dbt results"
REPORTS_TRULY = ("build", "test", "run", "seed", "snapshot", "retry")
"""Any other command, such as `dbt docs generate`, overwrites the results with a success for every node."""


@dataclass(frozen=True)
class Heard:
    invocation: str = ""
    reports: dict[str, Report] = field(default_factory=dict)
    """The last word on each node. A test's stands until dbt runs it again, and a model's until dbt runs anything."""


def watch_all(tables: Sequence[DbtTable], run: Run) -> dict[TableName, TableResult]:
    reports, results = _reports(tables, run), {}
    for table in tables:
        judgement = judge(table, run, reports)
        judgement.accept(run)
        results[table.name] = run.results[table.name] = judgement.result
    return results


def _reports(tables: Sequence[DbtTable], run: Run) -> dict[str, Report]:
    files, stored = tables[0].dbt.files, run.state.bookmarks.get(BOOKMARK)
    heard, file = from_json(Heard, stored) if stored else Heard(), files.artifacts / "run_results.json"
    if not file.exists():
        return heard.reports
    try:
        artifact = read_artifact(file)
        if (invocation := artifact["metadata"]["invocation_id"]) == heard.invocation:
            return heard.reports
        new = reports_in(artifact) if artifact.get("args", {}).get("which") in REPORTS_TRULY else _tested_here(files)
    except DqError as error:
        unknown = Report("error", f"dbt's results were overwritten before dq read them, and {error}")
        first = [test.id for table in tables for test in table.node.tests][:1]
        return heard.reports | {id_: unknown for id_ in first if heard.reports.get(id_, unknown).status != "fail"}
    # An error may quote a value, so only the run that reads it tells it.
    tests = {id_: report for id_, report in heard.reports.items() if id_.startswith(("test.", "unit_test."))}
    reports = tests | {id_: report for id_, report in new.items() if report.status != "skipped"}
    kept = {id_: replace(report, message="see dbt's log") for id_, report in reports.items()}
    run.state.bookmarks.set(BOOKMARK, to_json(Heard(invocation, kept)))
    return reports


def _tested_here(files: DbtFiles) -> dict[str, Report]:
    """Nobody knows what the overwritten results said, so the tests are run again."""
    with opened(files) as dbt:
        return dbt.results("test", *dbt.selection)
