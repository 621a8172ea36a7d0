"""A project as a component of a `dg` project."""

from typing import Any

import dagster as dg
from pydantic import Field

from dq_assets.orchestration.location import build_definitions


class DqProjectScaffolder(dg.Scaffolder[Any]):
    def scaffold(self, request: dg.ScaffoldRequest[Any]) -> None:
        dg.scaffold_component(request, {"project_dir": "{{ context.project_root }}/dq"})


@dg.scaffold_with(DqProjectScaffolder)
class DqProjectComponent(dg.Component, dg.Model, dg.Resolvable):
    """A dq-assets project: its tables as assets, with their checks, jobs, schedule and sensors."""

    project_dir: str = Field(description="The folder that has dq.yaml, from the folder of this file.")
    prefix: str | None = Field(None, description="Goes before every key and name.")
    select: list[str] = Field([], description="Only these tables and what they need, such as gold.*")
    asset_keys: dict[str, str] = Field({}, description="Other keys for some assets, as in gold/daily: finance/daily")

    def build_defs(self, context: dg.ComponentLoadContext) -> dg.Definitions:
        folder = context.path / self.project_dir
        return build_definitions(folder, prefix=self.prefix, select=self.select, asset_keys=self.asset_keys)
