"""Links into Dagster's UI: from a failed check to the launchpad of the job that clears it."""

import json
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

import dagster as dg

from dq_assets.orchestration.naming import Naming
from dq_assets.project.project import Project


@dataclass(frozen=True)
class Launchpad:
    naming: Naming
    address: str = ""
    """Empty for a link that is relative to the page."""
    location: str | None = None
    """None outside a workspace, where there is no page to link to."""

    @classmethod
    def of(cls, naming: Naming, project: Project, repository: str | None, location: str | None) -> "Launchpad":
        if location and repository not in (None, "__repository__"):
            location = f"{repository}@{location}"
        return cls(naming, (project.settings.dagster_url or "").rstrip("/"), location)

    @classmethod
    def of_run(cls, naming: Naming, project: Project, run: dg.DagsterRun) -> "Launchpad":
        if not run.remote_job_origin:
            return cls(naming)
        origin = run.remote_job_origin.repository_origin
        return cls.of(naming, project, origin.repository_name, origin.code_location_origin.location_name)

    def to(self, job: str, **config: str) -> dg.MetadataValue[Any]:
        name, lines = self.naming.name(job), [f"{key}: {json.dumps(value)}" for key, value in config.items()]
        if not self.location:
            return dg.MetadataValue.text(f"Launch {name} with {', '.join(lines)}")
        url = f"{self.address}/locations/{quote(self.location, '@')}/jobs/{name}/playground/setup"
        return dg.MetadataValue.url(f"{url}?config={quote(chr(10).join(lines), ':/')}")
