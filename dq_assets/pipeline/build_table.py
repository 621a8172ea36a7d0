"""Bring one table up to date if it can be, and record what became of it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from dq_assets.core.errors import DqError
from dq_assets.core.results import Status, TableResult
from dq_assets.pipeline import gate, outcomes
from dq_assets.pipeline.day_record import with_held_days
from dq_assets.pipeline.external_compaction import adopt_compacted_files
from dq_assets.pipeline.held_deliveries import note_verdict
from dq_assets.pipeline.intake import archive_while_pinned, screen_the_dismissed
from dq_assets.pipeline.lasting_damage import note_damage
from dq_assets.pipeline.planning.corrections import corrections_due, goes_first, taken_back
from dq_assets.pipeline.planning.planner import plan_for
from dq_assets.pipeline.restoring import restore_if_stuck
from dq_assets.pipeline.run_context import Run
from dq_assets.project.destinations import Destination
from dq_assets.project.tables import Table
from dq_assets.project.watched import Watched
from dq_assets.state.decisions import pinned_by


def build_table(table: Table, run: Run) -> TableResult:
    """The rest of its `publish_together` group goes with it."""
    if table.together and table.name in run.results:
        return run.results[table.name]
    try:
        results = _bring_up_to_date(table, run)
    finally:
        run.databases.rest()
    for result in results:
        if not result.status.ok:
            result = with_held_days(result, run.result_of(result.table), run.business_day)
        if result.status is not Status.PUBLISHED or not table.name.is_stored:  # The gate records it with the version.
            run.state.results.add(run.recorded(result))
        run.results[result.table] = outcomes.for_the_whole_run(result)
        run.listener.finished(run.results[result.table])
    return run.results[table.name]


def _bring_up_to_date(table: Table, run: Run) -> list[TableResult]:
    match table:
        case Watched() if table.name.layer == "dbt":
            return [_of_dbt(table, run)]
        case Watched():
            from dq_assets.pipeline.watching.watch import watch

            return [watch(table, run)]
        case Destination():
            from dq_assets.pipeline.export import export

            return [export(table, run)]
    return _through_the_gate(run.project.group_of(table), run)


def _of_dbt(table: Table, run: Run) -> TableResult:
    from dq_assets.pipeline.dbt_gate.gate import through_the_gate
    from dq_assets.pipeline.dbt_gate.watching import watch_all
    from dq_assets.project.dbt_tables import DbtTable

    if run.databases.dbt_results is None:
        tables = [other for other in run.project.tables.values() if isinstance(other, DbtTable)]
        run.databases.dbt_results = (through_the_gate if tables[0].dbt.gates else watch_all)(tables, run)
    return run.databases.dbt_results.pop(table.name)


def _through_the_gate(group: Sequence[Table], run: Run) -> list[TableResult]:
    for table in group:
        with suppress(DqError, OSError):  # The gate meets the same fault, and reports it.
            adopt_compacted_files(table.name, run)
            note_damage(table, run)
    restored = restore_if_stuck(group, run)
    rollbacks = {table.name: pinned_by(run.record.decisions(table.name)) for table in group}
    if pinned := [outcomes.pinned(run.served(name), rollback) for name, rollback in rollbacks.items() if rollback]:
        archive_while_pinned(group[0], run)
        results = _with_the_rest(pinned, group, run)
    else:
        results = _catch_up(group, run)
        for table, result in zip(group, results, strict=True):
            note_verdict(table, result, run)
            with suppress(DqError, OSError):  # The source's next intake meets the same fault, and reports it.
                screen_the_dismissed(table, run)
    results = [replace(result, checks=(*result.checks, *restored.get(result.table, ()))) for result in results]
    return [
        result
        if result.status.ok or result.suspect
        else outcomes.still_serving(result, taken_back(run.served(result.table), run.project, run.state))
        for result in results
    ]


def _catch_up(group: Sequence[Table], run: Run) -> list[TableResult]:
    """What has been taken back must leave the tables whether or not anything new can come in."""
    corrections = corrections_due(group, run.record)
    due = [table for table in group if table.name in corrections]
    corrected: list[TableResult] = []
    if any(goes_first(plan_for(t, run.record, run.now, run.request, corrections[t.name]), run.project) for t in due):
        corrected = gate.commit(gate.prepare(due, run, corrections))
    skipped = [result for table in group if (result := outcomes.skipped(table, run))]
    results = _with_the_rest(skipped, group, run) if skipped else gate.commit(gate.prepare(group, run))
    if due and not corrected and not results[0].status.ok:
        corrected = gate.commit(gate.prepare(due, run, corrections))
    of = {result.table: result for result in corrected}
    return [outcomes.after_correction(r, of[r.table]) if r.table in of else r for r in results]


def _with_the_rest(stopped: Sequence[TableResult], group: Sequence[Table], run: Run) -> list[TableResult]:
    of = {result.table: result for result in stopped}
    return [of.get(table.name) or outcomes.held_with(run.served(table.name), stopped) for table in group]
