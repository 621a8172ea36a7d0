"""The results of a dbt that runs elsewhere, from the files that it leaves behind."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from dq_assets.checks.context import Report
from dq_assets.core.errors import DqError
from dq_assets.dbt.files import DbtFiles
from dq_assets.dbt.manifest import read_artifact
from dq_assets.dbt.running import opened, reports_in
from dq_assets.pipeline.run_context import Run
from dq_assets.state.encoding import from_json, to_json
from dq_assets.table_kinds.dbt.tables import DbtTable

BOOKMARK = "dbt results"
REPORTS_TRULY = ("build", "test", "run", "seed", "snapshot", "retry")
"""Any other command, such as `dbt docs generate`, overwrites the results with a success for every node."""


@dataclass(frozen=True)
class KnownReports:
    invocation: str = ""
    reports: dict[str, Report] = field(default_factory=dict)
    """The last word on each node. A test's stands until dbt runs it again, and a model's until dbt runs anything."""


def reports_left_by_dbt(tables: Sequence[DbtTable], run: Run) -> dict[str, Report]:
    files, stored = tables[0].dbt.files, run.state.bookmarks.get(BOOKMARK)
    known, file = from_json(KnownReports, stored) if stored else KnownReports(), files.artifacts / "run_results.json"
    if not file.exists():
        return known.reports
    try:
        artifact = read_artifact(file)
        if (invocation := artifact["metadata"]["invocation_id"]) == known.invocation:
            return known.reports
        new = reports_in(artifact) if artifact.get("args", {}).get("which") in REPORTS_TRULY else _tested_here(files)
    except DqError as error:
        unknown = Report("error", f"dbt's results were overwritten before dq read them, and {error}")
        first = [test.id for table in tables for test in table.node.tests][:1]
        return known.reports | {id_: unknown for id_ in first if known.reports.get(id_, unknown).status != "fail"}
    # An error may quote a value, so only the run that reads it tells it.
    tests = {id_: report for id_, report in known.reports.items() if id_.startswith(("test.", "unit_test."))}
    reports = tests | {id_: report for id_, report in new.items() if report.status != "skipped"}
    kept = {id_: replace(report, message="see dbt's log") for id_, report in reports.items()}
    run.state.bookmarks.set(BOOKMARK, to_json(KnownReports(invocation, kept)))
    return reports


def _tested_here(files: DbtFiles) -> dict[str, Report]:
    """Nobody knows what the overwritten results said, so the tests are run again."""
    with opened(files) as dbt:
        return dbt.results("test", *dbt.selection)
