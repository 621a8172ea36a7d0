"""`dbt:` in dq.yaml."""

from typing import Literal

from pydantic import Field

from dq_assets.core.settings import Names, Settings


class DbtSettings(Settings):
    project: str = Field(min_length=1, description="The folder that has dbt_project.yml.")
    connection: str | None = Field(None, description="One of `connections`. Default: as the dbt profile says.")
    mode: Literal["gate", "watch"] = "gate"
    target: str | None = None
    profiles_dir: str | None = None
    executable: str = "dbt"
    select: Names = ()
    owner: str | None = Field(None, description="Of the tables that name none. Default: the pipeline's.")
    allow_hooks: bool = Field(False, description="Run hooks that write outside staging, such as one that keeps a log.")
