"""dq.yaml"""

from datetime import timedelta

from pydantic import Field

from dq_assets.core.calendar import CalendarSettings
from dq_assets.core.settings import Cron, Duration, Zone
from dq_assets.engines.settings import EngineSettings
from dq_assets.project.oncall import OnCallSettings


class ProjectSettings(OnCallSettings):
    name: str = Field(min_length=1)
    timezone: Zone
    environment: str = "prod"
    storage: str = "warehouse"
    schedule: Cron | None = None
    calendar: CalendarSettings = CalendarSettings()
    engine: EngineSettings = EngineSettings()
    retain: Duration = timedelta(days=7)
