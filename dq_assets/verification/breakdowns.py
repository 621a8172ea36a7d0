"""A daily share that ends in an error. Unless an owner hears of it, nothing is verified and all looks well."""

import logging
from dataclasses import replace

from dq_assets.core import personal, variables
from dq_assets.core.errors import DqError
from dq_assets.core.quoting import HIDDEN
from dq_assets.core.results import Outcome
from dq_assets.oncall.context import OnCallContext
from dq_assets.pipeline.privacy import Privacy
from dq_assets.pipeline.run_context import Run
from dq_assets.project.tables import Table
from dq_assets.verification.findings import Difference, TableVerification
from dq_assets.verification.incidents import warn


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
