"""A closed table that has left the project. If it was only renamed, its closed days could now change unnoticed."""

from dq_assets.core import phrases
from dq_assets.core.decisions import Close
from dq_assets.core.incidents import Failure
from dq_assets.core.results import CheckResult, Finding, Outcome
from dq_assets.oncall import incidents
from dq_assets.oncall.context import OnCallContext

CLOSE = "close"


def read_lost_closes(oncall: OnCallContext) -> None:
    closes = {close.table: close.through for close in oncall.state.decisions.of_kind(Close)}
    known = {name for table in oncall.project.tables.values() for name in (table.name, table.was)}
    lost = {table: through for table, through in closes.items() if through and table not in known}
    if not lost:
        if incident := oncall.incidents.unresolved_on(None).get(CLOSE):
            incidents.resolve(oncall, incident, "Every close is on a table of the project again.")
        return
    findings = tuple(
        Finding(Outcome.WARN, f"{table} is closed through {through}, and is no longer in the project", segment=table)
        for table, through in lost.items()
    )
    first = next(iter(lost))
    remedy = (
        f"If it was renamed, give the new table `was: {first.name}`, or nothing guards its closed days."
        f' If it has gone for good: dq close {first} --lift --reason "..."'
    )
    message = phrases.some([finding.message for finding in findings])
    result = CheckResult(CLOSE, CLOSE, Outcome.WARN, message, findings, remedy=remedy)
    incidents.report(oncall, Failure(None, result, tuple(lost)), oncall.routing.pipeline_owner)
