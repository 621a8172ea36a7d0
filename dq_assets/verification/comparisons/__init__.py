"""What a table's rows are compared with, a module for each."""

from typing import Any

from dq_assets.pipeline.run_context import Run
from dq_assets.project.tables import Table
from dq_assets.verification.comparisons.base import Comparison
from dq_assets.verification.comparisons.copies import PublishedCopies
from dq_assets.verification.comparisons.deliveries import ArchivedDeliveries
from dq_assets.verification.comparisons.models import PlainModel
from dq_assets.verification.comparisons.old_days import ChecksOfOldDays
from dq_assets.verification.comparisons.pulls import MissedRows
from dq_assets.verification.comparisons.sources import PlainHistory, PlainSilver

_KINDS = (ArchivedDeliveries, MissedRows, PlainSilver, PlainHistory, PlainModel, PublishedCopies, ChecksOfOldDays)


def comparisons_of(table: Table, run: Run, thorough: bool) -> list[Comparison[Any]]:
    """With `thorough`, also those that a daily share leaves out."""
    return [comparison for kind in _KINDS if (comparison := kind.of(table, run, thorough))]
