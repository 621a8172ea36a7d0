"""dq.yaml"""

from datetime import timedelta

from pydantic import Field, SecretStr

from dq_assets.core import urls
from dq_assets.core.calendar import CalendarSettings
from dq_assets.core.settings import Cron, Duration, Zone
from dq_assets.engines.settings import EngineSettings
from dq_assets.project.oncall import OnCallSettings
from dq_assets.project.yaml_file import Problems
from dq_assets.storage import locations
from dq_assets.storage.log_copy import ESCAPE


class ProjectSettings(OnCallSettings):
    name: str = Field(min_length=1)
    timezone: Zone
    storage: str = Field("warehouse", description="Where the tables are kept: a folder, or s3://bucket/path.")
    state: SecretStr | None = Field(None, description="A postgresql:// URL. Default: a file in the warehouse.")
    schedule: Cron | None = None
    calendar: CalendarSettings = CalendarSettings()
    engine: EngineSettings = EngineSettings()
    retain: Duration = timedelta(days=7)

    def problems(self) -> Problems:
        yield from super().problems()
        if fault := locations.fault_in(self.storage):
            yield ("storage",), f"`storage`: {fault}"
        elif "://" in self.storage and ESCAPE.search(self.storage):
            yield ("storage",), "`storage`: write the prefix as it is. Delta readers cannot open one that has %20 in it"
        if self.state is not None:
            if not self.state.get_secret_value().startswith(("postgresql://", "postgres://")):
                yield ("state",), "`state`: write a URL such as postgresql://user:password@host:5432/database"
            elif fault := urls.fault_in(self.state):
                yield ("state",), f"`state`: {fault}"
