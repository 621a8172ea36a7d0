"""What `verify` in dq.yaml means for a daily share."""

from datetime import timedelta

from dq_assets.project.project import Project

USUAL_ROUND = 90
"""The days within which all of a table is verified."""
BILLED = ("bigquery", "snowflake", "databricks")
"""These charge for each scan, so a daily share reads them only if dq.yaml sets `verify.every`."""


def days_a_round(project: Project) -> int:
    every = project.settings.verify.every
    return max(every.days, 1) if isinstance(every, timedelta) else USUAL_ROUND


def share_may_scan(project: Project, url: str) -> bool:
    return project.settings.verify.every is not None or not url.startswith(BILLED)
