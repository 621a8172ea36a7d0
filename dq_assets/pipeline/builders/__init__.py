"""Carry a plan out: write a table's next version beside it, where no reader sees it."""

from dq_assets.pipeline.builders.bronze import stage_bronze
from dq_assets.pipeline.builders.build import Build
from dq_assets.pipeline.builders.model import stage_model
from dq_assets.pipeline.builders.silver import stage_silver
from dq_assets.pipeline.builders.staged import StagedVersion
from dq_assets.pipeline.planning.bronze import BronzePlan
from dq_assets.pipeline.planning.history import HistoryPlan
from dq_assets.pipeline.planning.model import ModelPlan
from dq_assets.pipeline.planning.plan import BuildPlan
from dq_assets.pipeline.planning.silver import SilverPlan


def stage(plan: BuildPlan, build: Build) -> StagedVersion:
    build.set_clock()
    match plan:
        case BronzePlan():
            return stage_bronze(plan, build)
        case SilverPlan():
            return stage_silver(plan, build)
        case HistoryPlan():
            from dq_assets.pipeline.builders.history import stage_history

            return stage_history(plan, build)
        case ModelPlan():
            return stage_model(plan, build)
    raise TypeError(plan)
