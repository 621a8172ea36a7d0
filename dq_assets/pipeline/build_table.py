"""Bring one table up to date if it can be, and record what became of it."""

from contextlib import suppress

from dq_assets.core.errors import DqError
from dq_assets.core.results import Status, TableResult
from dq_assets.pipeline import gate, outcomes
from dq_assets.pipeline.external_compaction import adopt_compacted_files
from dq_assets.pipeline.held_deliveries import note_verdict
from dq_assets.pipeline.intake import archive_while_pinned
from dq_assets.pipeline.planning.corrections import correction_due, goes_first, taken_back
from dq_assets.pipeline.planning.planner import plan_for
from dq_assets.pipeline.run_context import Run
from dq_assets.project.destinations import Destination
from dq_assets.project.tables import Table
from dq_assets.project.watched import Watched
from dq_assets.state.decisions import pinned_by


def build_table(table: Table, run: Run) -> TableResult:
    try:
        result = _bring_up_to_date(table, run)
    finally:
        run.databases.rest()
    if result.status is not Status.PUBLISHED or not table.name.is_stored:  # The gate records it with the version.
        run.state.results.add(run.recorded(result))
    run.results[table.name] = result = outcomes.for_the_whole_run(result)
    run.listener.finished(result)
    return result


def _bring_up_to_date(table: Table, run: Run) -> TableResult:
    match table:
        case Watched() if table.name.layer == "dbt":
            return _of_dbt(table, run)
        case Watched():
            from dq_assets.pipeline.watching.watch import watch

            return watch(table, run)
        case Destination():
            from dq_assets.pipeline.export import export

            return export(table, run)
    return _through_the_gate(table, run)


def _of_dbt(table: Table, run: Run) -> TableResult:
    from dq_assets.pipeline.dbt_gate.gate import through_the_gate
    from dq_assets.pipeline.dbt_gate.watching import watch_all
    from dq_assets.project.dbt_tables import DbtTable

    if run.databases.dbt_results is None:
        tables = [other for other in run.project.tables.values() if isinstance(other, DbtTable)]
        run.databases.dbt_results = (through_the_gate if tables[0].dbt.gates else watch_all)(tables, run)
    return run.databases.dbt_results.pop(table.name)


def _through_the_gate(table: Table, run: Run) -> TableResult:
    with suppress(DqError, OSError):  # The gate meets the same fault, and reports it.
        adopt_compacted_files(table.name, run)
    if rollback := pinned_by(run.record.decisions(table.name)):
        archive_while_pinned(table, run)
        result = outcomes.pinned(run.served(table.name), rollback)
    else:
        result = _catch_up(table, run)
        note_verdict(table, result, run)
    if not result.status.ok and not result.suspect:
        result = outcomes.still_serving(result, taken_back(run.served(table.name), run.project, run.state))
    return result


def _catch_up(table: Table, run: Run) -> TableResult:
    """What has been taken back must leave the table whether or not anything new can come in."""
    correction, corrected = correction_due(table, run.record), None
    if correction and goes_first(plan_for(table, run.record, run.now, run.request, correction), run.project):
        corrected = gate.commit(gate.prepare(table, run, correction))
    result = outcomes.skipped(table, run) or gate.commit(gate.prepare(table, run))
    if correction and not corrected and not result.status.ok:
        corrected = gate.commit(gate.prepare(table, run, correction))
    return outcomes.after_correction(result, corrected) if corrected else result
