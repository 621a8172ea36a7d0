"""Decide what a table is to be built from, which days, and why. It runs no query over rows, and changes nothing."""

from datetime import datetime

from dq_assets.pipeline.planning.bronze import BronzePlan
from dq_assets.pipeline.planning.model import ModelPlan
from dq_assets.pipeline.planning.plan import BuildPlan, Correction, Request
from dq_assets.pipeline.planning.record import Record
from dq_assets.pipeline.planning.silver import SilverPlan
from dq_assets.project.project import Project
from dq_assets.project.tables import Bronze, Silver, Table


def plan_for(
    table: Table,
    record: Record,
    now: datetime,
    request: Request,
    correction: Correction | None = None,
    files_lost: bool = False,
) -> BuildPlan:
    return _kind_of_plan(table)(table, record, now, request, correction, files_lost)


def correction_due(table: Table, record: Record) -> Correction | None:
    """Even a table that cannot move on must stop serving what has been taken back. None if it serves no such rows."""
    served = record.served(table.name)
    if not served.number or not served.provenance.inputs.keys() >= set(table.depends_on):
        return None
    wanted = _kind_of_plan(table).corrected_inputs(table, record)
    if wanted is None:
        return None
    inputs = {name: version for name, number in wanted.items() if (version := record.version(name, number))}
    return Correction(inputs) if len(inputs) == len(wanted) else None


def goes_first(correction: BuildPlan, project: Project) -> bool:
    """A correction is published apart from new rows, so that a descendant can follow it without accepting them."""
    if correction.edited or len(project.downstream([correction.table.name])) == 1:
        return False
    behind = any(used.number != correction.record.served(name).number for name, used in correction.inputs.items())
    return behind or correction.has_news


def _kind_of_plan(table: Table) -> type[BuildPlan]:
    match table:
        case Bronze():
            return BronzePlan
        case Silver():
            return SilverPlan
        case _:
            return ModelPlan
