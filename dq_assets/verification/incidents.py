"""Open and resolve the incidents of the check `verify`.

A daily share that ends in an error opens one too. Otherwise nothing would be verified, and all would look well.
"""

import logging
from collections.abc import Iterable
from dataclasses import replace

from dq_assets.core import personal, variables
from dq_assets.core.errors import DqError
from dq_assets.core.incidents import Failure
from dq_assets.core.quoting import HIDDEN
from dq_assets.core.results import VERIFY, CheckResult, Outcome
from dq_assets.oncall import incidents
from dq_assets.oncall.context import OnCallContext
from dq_assets.pipeline.privacy import Privacy
from dq_assets.pipeline.run_context import Run
from dq_assets.project.tables import Table
from dq_assets.verification.findings import Difference, TableVerification


def report_repairing(oncall: OnCallContext, verified: Iterable[TableVerification]) -> None:
    """A warning, before the repair. Nobody is paged for what dq is about to put right."""
    for found in verified:
        if not all(difference.repair_alerts for difference in found.differences):
            warn(oncall, found, replace(found.as_check(), remedy="dq is repairing it"))


def report_outcomes(oncall: OnCallContext, verified: Iterable[TableVerification]) -> None:
    for found in verified:
        owner = oncall.project.tables[found.table].owner
        if found.differences:
            incidents.report(oncall, Failure(found.table, found.as_check()), owner)
            continue
        if not all(difference.repair_alerts for difference in found.repaired):
            warn(oncall, found, found.as_check())
        known = oncall.incidents.unresolved_on(found.table).get(VERIFY)
        if known and not oncall.state.verifications.of(found.table).failed:
            incidents.resolve(oncall, known, f"{'It has been repaired. ' if found.repaired else ''}{found.summary}.")


def warn(oncall: OnCallContext, found: TableVerification, result: CheckResult) -> None:
    if VERIFY not in oncall.incidents.unresolved_on(found.table):
        failure = Failure(found.table, replace(result, outcome=Outcome.WARN))
        incidents.report(oncall, failure, oncall.project.tables[found.table].owner)


def breakdown(error: Exception, table: Table, run: Run) -> Difference:
    """An error that is not worded for users may quote a row, so only its kind is told."""
    said = personal.masked(variables.hide(repr(error)), HIDDEN)
    logging.getLogger(__name__).error("Today's share was not verified: %s", said)
    cause = Privacy(table, run).told(error) if isinstance(error, DqError | OSError) else type(error).__name__
    remedy = "The next share tries again. To see the whole error, or to try now: dq verify --repair"
    return Difference(f"the daily share of verification broke down: {cause}", remedy=remedy, outcome=Outcome.WARN)


def report_breakdown(error: Exception, ended: Run) -> None:
    """For an error that belongs to no one table. It is one warning, on the first table of the run."""
    for table, result in list(ended.results.items())[:1]:
        found = TableVerification(table, differences=(breakdown(error, ended.project.tables[table], ended),))
        ended.results[table] = replace(result, checks=(*result.checks, found.as_check()))
        oncall = OnCallContext(ended.project, ended.state, ended.clock())
        with oncall.changing():
            warn(oncall, found, found.as_check())
