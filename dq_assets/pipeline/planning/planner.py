"""Give each table the plan of its kind."""

from datetime import datetime

from dq_assets.pipeline.planning.bronze import BronzePlan
from dq_assets.pipeline.planning.history import HistoryPlan
from dq_assets.pipeline.planning.model import ModelPlan
from dq_assets.pipeline.planning.plan import BuildPlan, Correction, Request
from dq_assets.pipeline.planning.record import Record
from dq_assets.pipeline.planning.silver import SilverPlan
from dq_assets.project.tables import Bronze, HistoryTable, Silver, Table

_PLANS: dict[type[Table], type[BuildPlan]] = {Bronze: BronzePlan, Silver: SilverPlan, HistoryTable: HistoryPlan}


def plan_for(
    table: Table,
    record: Record,
    now: datetime,
    request: Request,
    correction: Correction | None = None,
    files_lost: bool = False,
) -> BuildPlan:
    return kind_of_plan(table)(table, record, now, request, correction, files_lost)


def kind_of_plan(table: Table) -> type[BuildPlan]:
    return _PLANS.get(type(table), ModelPlan)
