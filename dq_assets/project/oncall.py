"""The settings in dq.yaml that say who hears of what, and how."""

from typing import Any

from pydantic import Field

from dq_assets.core.settings import Names, Settings


class Owner(Settings):
    email: str | None = None
    escalate_to: Names = ()


class OnCallSettings(Settings):
    owners: dict[str, Owner] = Field(min_length=1)
    sla: dict[str, Any] | None = None
