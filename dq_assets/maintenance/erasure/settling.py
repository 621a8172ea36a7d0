"""Let a table's checks see an erasure, so that the next night does not take it for a fault."""

from collections.abc import Iterable
from dataclasses import replace

from dq_assets.checks.base import Check
from dq_assets.checks.context import CheckContext
from dq_assets.checks.registry import with_closing
from dq_assets.checks.runner import fingerprint_of, run_checks
from dq_assets.core.decisions import Decision, DecisionKind, ReleasedFinding
from dq_assets.core.results import CheckResult, Outcome, TableResult
from dq_assets.pipeline.run_context import Run
from dq_assets.project.tables import Table
from dq_assets.state.versions import Provenance


def settled(
    table: Table, provenance: Provenance, context: CheckContext | None, last: TableResult | None, run: Run
) -> tuple[Provenance, Decision | None]:
    """Baselines are learnt again, and what now differs from another table counts as released."""
    decisions = run.record.decisions(table.name)
    checks = with_closing(table.checks, decisions)
    comparing = {check.name for check in checks if any(check.tables())}
    afresh = {check.name for check in checks if check.has_baseline or check.restates}
    memory = {name: kept for name, kept in provenance.memory.items() if name not in afresh}
    if context is None:
        return replace(provenance, memory=memory), None
    seen = {table.name, *context.others}
    due = [
        check for check in checks if _looks_back(check) and provenance.checks.get(check.name) == fingerprint_of(check)
    ]
    if later := {name for check in due for name in check.tables()} - seen:
        context = replace(context, unavailable=dict.fromkeys(later, "not built"))
    audit = run_checks(due, context, provenance.checks, memory, decisions)
    known = _failures(last.checks if last else ())
    accepted = [one for one in _failures(audit.results) if one.check in comparing and one not in known]
    decision = Decision(DecisionKind.FIRST_LOAD, table.name, "dq", run.now, "erasure", accepted=tuple(accepted))
    return replace(provenance, memory=memory | audit.memory), decision if accepted else None


def _looks_back(check: Check) -> bool:
    return check.has_baseline or check.about_history or check.restates or any(check.tables())


def _failures(results: Iterable[CheckResult]) -> list[ReleasedFinding]:
    failed = ((r.check, f) for r in results for f in r.findings if f.outcome.severity >= Outcome.WARN.severity)
    return [ReleasedFinding(check, *finding.identity) for check, finding in failed]
