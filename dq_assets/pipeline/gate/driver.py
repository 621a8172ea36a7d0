"""The one way in which tables of any kind are staged, checked and published."""

import time
from collections.abc import Mapping, Sequence
from functools import partial

from dq_assets.checks.runner import Audit, run_checks
from dq_assets.core import quoting
from dq_assets.core.errors import DqError
from dq_assets.core.names import TableName
from dq_assets.core.results import Status, TableResult
from dq_assets.pipeline import outcomes
from dq_assets.pipeline.gate import pending
from dq_assets.pipeline.gate.target import Candidate, Stopped, TableVerdict, Target
from dq_assets.pipeline.run_context import Run
from dq_assets.project.tables import Table
from dq_assets.state.versions import Pending

Verdicts = Mapping[TableName, TableVerdict]
FAULTS = (DqError, OSError, OverflowError)
"""What fails a table and not the whole run. The last comes of counting on from a day such as 9999-12-31."""


def through_the_gate(target: Target) -> list[TableResult]:
    """Returns a result for each of the target's tables, in order."""
    with target.resources:
        if failure := _stage(target):
            results = _all_stopped(target, failure)
        else:
            verdicts = _all_or_none(target, _check(target))
            results = _publish(target, verdicts)
    target.discard()  # Not after an interruption, when a staged file may have been published.
    return results


def _stage(target: Target) -> TableResult | None:
    try:
        target.stage()
    except FAULTS as error:
        return _failure(target, error)
    return None


def _check(target: Target) -> Verdicts:
    """In dependency order. The checks of each table see those before it as if they had been published."""
    verdicts: dict[TableName, TableVerdict] = {}
    for table in target.tables:
        inputs = [verdicts[name].result for name in table.inputs if name in verdicts]
        stopped = [result for result in inputs if not result.status.ok]
        if stopped and table.is_gated:
            verdict = TableVerdict(outcomes.waits_for(target.run.served(table.name), stopped))
        else:
            verdict = _check_one(target, table)
        verdicts[table.name] = verdict
        target.view.suppose(verdict.result, verdict.version)
    return verdicts


def _check_one(target: Target, table: Table) -> TableVerdict:
    try:
        with quoting.in_force(target.privacy[table.name].quoting()), target.candidate(table) as candidate:
            if candidate is None:
                return TableVerdict(outcomes.of(target.run.served(table.name), Status.PUBLISHED))
            return candidate.conclude(_audit(candidate, table, target.run))
    except FAULTS as error:
        return TableVerdict(_failure(target, error, table))


def _audit(candidate: Candidate, table: Table, run: Run) -> Audit:
    started = time.perf_counter()
    audit = run_checks(
        candidate.checks,
        candidate.context,
        judged_by=candidate.last_passed.checks,
        memory=candidate.last_passed.memory,
        decisions=run.record.decisions(table.name),
        correction=candidate.is_correction,
        standing_hold=partial(run.state.history.standing_hold, table.name),
    )
    run.check_seconds.append(time.perf_counter() - started)
    return audit


def _all_or_none(target: Target, verdicts: Verdicts) -> Verdicts:
    """A table that fails holds back the rest of its group."""
    decided = dict(verdicts)
    for tables in target.groups():
        group = [verdicts[table.name] for table in tables]
        stopped = [verdict.result for verdict in group if not verdict.result.status.ok]
        if not stopped:
            decided |= {verdict.result.table: verdict for verdict in target.passed_together(group)}
            continue
        for result in (verdict.result for verdict in group):
            is_innocent = result.status.ok or result.status is Status.SKIPPED
            if is_innocent and (len(group) > 1 or not result.causes):
                decided[result.table] = TableVerdict(target.held_back(result, stopped))
    return decided


def _publish(target: Target, verdicts: Verdicts) -> list[TableResult]:
    run, final = target.run, dict(verdicts)
    proposals: pending.Proposals = ()
    try:
        if changed := [verdict for verdict in verdicts.values() if _is_published(verdict)]:
            run.listener.working(changed[0].result.table, "publishing", 0, 0)
            with target.publishing(changed) as publish:
                final |= {verdict.result.table: verdict for verdict in publish.verdicts}
                beside = [verdict for verdict in verdicts.values() if _has_nothing_to_publish(verdict)]
                proposals = _proposals(publish.verdicts, beside, run)
                pending.propose(run.state, publish.id, proposals)
            pending.confirm(run.state, proposals)
    except FAULTS as error:
        pending.recover_pending(run.project, run.state)
        if not pending.are_confirmed(run.state, proposals):  # Else only the answer was lost.
            return _all_stopped(target, _failure(target, error))
    final |= _keep_unchanged(target, final)
    run.record.versions.update({table: verdict.version for table, verdict in final.items() if verdict.version})
    return [verdict.result for verdict in final.values()]


def _proposals(verdicts: Sequence[TableVerdict], beside: Sequence[TableVerdict], run: Run) -> pending.Proposals:
    """The results `beside` them come first, since a table is no more ready than the sources that it is built from."""
    proposals, preceded_by = [], tuple(run.recorded(verdict.result) for verdict in beside)
    for verdict in verdicts:
        if verdict.version and _is_published(verdict):
            recorded = run.recorded(verdict.result)
            proposals.append((verdict.version, Pending(recorded, verdict.history, preceded_by=preceded_by)))
            preceded_by = ()
    return proposals


def _keep_unchanged(target: Target, verdicts: Verdicts) -> Verdicts:
    """Saves all of those that have nothing to publish, or none. If none, it returns new verdicts for them."""
    unchanged = [table for table in target.tables if _has_nothing_to_publish(verdicts[table.name])]
    if not unchanged:
        return {}
    try:
        with target.run.state.transaction():
            for verdict in (verdicts[table.name] for table in unchanged):
                if verdict.version:
                    target.keep(verdict.version)
                if verdict.history:
                    target.run.state.decisions.add(verdict.history)
    except FAULTS as error:
        stopped = {result.table: result for result in _all_stopped(target, target.failure(unchanged[0], error))}
        return {table.name: TableVerdict(stopped[table.name]) for table in unchanged}
    return {}


def _is_published(verdict: TableVerdict) -> bool:
    return verdict.result.status is Status.PUBLISHED


def _has_nothing_to_publish(verdict: TableVerdict) -> bool:
    return verdict.result.status.ok and not _is_published(verdict)


def _failure(target: Target, error: Exception, table: Table | None = None) -> TableResult:
    """An error that is no one table's counts against the first that is gated, so that it opens one incident."""
    if isinstance(error, Stopped):
        return error.result
    blamed = table or next((table for table in target.tables if table.is_gated), target.tables[0])
    return target.failure(blamed, error)


def _all_stopped(target: Target, cause: TableResult) -> list[TableResult]:
    untried = (outcomes.of(target.run.served(table.name), Status.SKIPPED) for table in target.tables)
    return [cause if result.table == cause.table else target.held_back(result, [cause]) for result in untried]
