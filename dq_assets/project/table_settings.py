"""The settings that sources and models both take."""

from collections.abc import Collection
from dataclasses import replace
from typing import Annotated, Any

from pydantic import Field, PlainValidator, SerializeAsAny

from dq_assets.checks.base import Check, Declared
from dq_assets.checks.kinds.loss import LossSettings
from dq_assets.checks.kinds.profile import ProfileCheck, ProfileSettings
from dq_assets.checks.registry import declared_check, is_reserved
from dq_assets.core.calendar import Calendar, Closed
from dq_assets.core.errors import suggest
from dq_assets.core.names import TableName
from dq_assets.core.results import NOT_CHECKS
from dq_assets.core.settings import Duration, Settings
from dq_assets.project.yaml_file import Problems, YamlFile


class TableSettings(Settings):
    owner: str | None = None
    description: str = ""
    checks: tuple[Annotated[SerializeAsAny[Declared], PlainValidator(declared_check)], ...] = ()
    key_window: Duration | None = None
    loss: LossSettings = LossSettings()
    profile: ProfileSettings | None = None
    was: str | None = Field(None, pattern=r"^((silver|gold)\.)?[A-Za-z_]\w*$", description="Its name before a rename.")

    def old_name(self, name: TableName) -> TableName | None:
        """A model may name the layer that it has left."""
        if not self.was:
            return None
        return TableName(self.was if "." in self.was else f"{name.layer}.{self.was}")

    def profile_check(self, **about_the_table: Any) -> ProfileCheck:
        settings = self.profile or ProfileSettings()
        return ProfileCheck(on_fail=settings.on_fail, ignore=settings.ignore, **about_the_table)

    def clashing_checks(self, *more: str) -> Problems:
        taken = {*NOT_CHECKS, *more}
        for n, check in enumerate(self.checks):
            if check.name in taken or is_reserved(check.name):
                yield ("checks", n), f"there is already a check called `{check.name}`"
            taken.add(check.name)

    def owner_among(self, owners: Collection[str], file: YamlFile) -> str:
        if self.owner is None and len(owners) == 1:
            return next(iter(owners))
        if self.owner is None or self.owner not in owners:
            problem = f"dq.yaml has no owner `{self.owner}`." if self.owner else "`owner` is required."
            raise file.error(("owner",), f"{problem} {suggest(self.owner or '', owners)}")
        return self.owner

    def quarantining(self) -> list[Check]:
        """What of its checks decides which rows the table has."""
        chosen = (check for check in self.checks if str(check.on_fail) == "quarantine")
        return [check.model_copy(update={"tolerate": None, "description": ""}) for check in chosen]


def closed_on(closed: Closed, calendar: Calendar, file: YamlFile) -> Calendar:
    """The project's calendar, for a table that has this `closed`."""
    if "holidays" in closed and not calendar.holidays:
        raise file.error(("closed",), "say whose holidays in dq.yaml: `calendar: {holidays: US}`")
    return replace(calendar, closed=closed)
