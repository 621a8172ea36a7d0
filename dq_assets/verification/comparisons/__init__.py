"""What a table's rows are compared with, a module for each."""

from typing import Any

from dq_assets.core.kinds import part_of_table_kind
from dq_assets.pipeline.run_context import Run
from dq_assets.project.tables import Bronze, HistoryTable, Model, Silver, Table
from dq_assets.verification.comparisons.base import Comparison
from dq_assets.verification.comparisons.deliveries import ArchivedDeliveries
from dq_assets.verification.comparisons.models import PlainModel
from dq_assets.verification.comparisons.old_days import ChecksOfOldDays
from dq_assets.verification.comparisons.pulls import MissedRows
from dq_assets.verification.comparisons.sources import PlainHistory, PlainSilver

_OF_STORED_TABLES: dict[type[Table], list[type[Comparison[Any]]]] = {
    Bronze: [ArchivedDeliveries, MissedRows],
    Silver: [PlainSilver],
    HistoryTable: [PlainHistory],
    Model: [PlainModel],
}


def comparisons_of(table: Table, run: Run, thorough: bool) -> list[Comparison[Any]]:
    """With `thorough`, also those that a daily share leaves out."""
    own = part_of_table_kind(table.name.layer, "comparison")
    kinds = [own.COMPARISON] if own else [*_OF_STORED_TABLES.get(type(table), ()), ChecksOfOldDays]
    return [comparison for kind in kinds if (comparison := kind.of(table, run, thorough))]
