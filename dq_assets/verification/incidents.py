"""Open and resolve the incidents of the check `verify`."""

from collections.abc import Iterable
from dataclasses import replace

from dq_assets.core.incidents import Failure
from dq_assets.core.results import VERIFY, CheckResult, Outcome
from dq_assets.oncall import incidents
from dq_assets.oncall.context import OnCallContext
from dq_assets.verification.findings import TableVerification


def report_repairing(oncall: OnCallContext, verified: Iterable[TableVerification]) -> None:
    """A warning, before the repair. Nobody is paged for what dq is about to put right."""
    for one in verified:
        if not all(difference.repair_alerts for difference in one.differences):
            warn(oncall, one, replace(one.as_check(), remedy="dq is repairing it"))


def report_outcomes(oncall: OnCallContext, verified: Iterable[TableVerification]) -> None:
    for one in verified:
        owner = oncall.project.tables[one.table].owner
        if one.differences:
            incidents.report(oncall, Failure(one.table, one.as_check()), owner)
            continue
        if not all(difference.repair_alerts for difference in one.repaired):
            warn(oncall, one, one.as_check())
        known = oncall.incidents.unresolved_on(one.table).get(VERIFY)
        if known and not oncall.state.verifications.of(one.table).failed:
            incidents.resolve(oncall, known, f"{'It has been repaired. ' if one.repaired else ''}{one.summary}.")


def warn(oncall: OnCallContext, one: TableVerification, result: CheckResult) -> None:
    if VERIFY not in oncall.incidents.unresolved_on(one.table):
        failure = Failure(one.table, replace(result, outcome=Outcome.WARN))
        incidents.report(oncall, failure, oncall.project.tables[one.table].owner)
