"""dq.yaml"""

from datetime import timedelta
from typing import Literal

from pydantic import Field

from dq_assets.core.calendar import CalendarSettings
from dq_assets.core.settings import Cron, Duration, Settings, Zone
from dq_assets.project.oncall import OnCallSettings


class EngineSettings(Settings):
    type: Literal["duckdb"] = "duckdb"
    memory: str | None = Field(None, pattern=r"^\d+(\.\d+)? ?[KMGT]i?B$")
    threads: int | None = Field(None, ge=1)


class ProjectSettings(OnCallSettings):
    name: str = Field(min_length=1)
    timezone: Zone
    environment: str = "prod"
    storage: str = "warehouse"
    schedule: Cron | None = None
    calendar: CalendarSettings = CalendarSettings()
    engine: EngineSettings = EngineSettings()
    retain: Duration = timedelta(days=7)
