"""Incidents, as the on-call reads them."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from dq_assets.core.decisions import Decision
from dq_assets.core.incidents import Incident
from dq_assets.oncall.alert_messages import decisions_on, describe, headline, state_of
from dq_assets.oncall.chronic import CHRONIC_FROM, WINDOW_DAYS, Chronic, chronic_checks
from dq_assets.oncall.context import OnCallContext
from dq_assets.pipeline.connections import read_state
from dq_assets.project.project import Project


@dataclass(frozen=True)
class IncidentView:
    """Times are in words, as the project's people read them."""

    incident: Incident
    headline: str
    state: str
    due: str
    resolved: str | None
    decisions: list[Decision]
    """What people decided while it was open."""

    @classmethod
    def of(cls, incident: Incident, oncall: OnCallContext) -> "IncidentView":
        return cls(
            incident,
            headline(incident),
            state=state_of(oncall, incident),
            due=oncall.clock(incident.due_at),
            resolved=oncall.clock(incident.resolved_at) if incident.resolved_at else None,
            decisions=decisions_on(oncall, incident),
        )

    @property
    def decided(self) -> list[str]:
        return [describe(decision) for decision in self.decisions]

    def as_json(self) -> dict[str, Any]:
        until = self.incident.snoozed_until
        return self.incident.as_json() | {
            "snoozed_until": until and until.isoformat(timespec="seconds"),
            "decisions": [decision.as_json() for decision in self.decisions],
        }


@dataclass(frozen=True)
class ChronicChecks:
    checks: list[Chronic]
    from_days: int = CHRONIC_FROM
    of_days: int = WINDOW_DAYS


def list_incidents(project: Project, now: datetime | None = None, resolved_too: bool = False) -> list[IncidentView]:
    with read_state(project) as state:
        oncall = OnCallContext(project, state, now or datetime.now(UTC))
        listed = state.incidents.all() if resolved_too else state.incidents.unresolved()
        return [IncidentView.of(incident, oncall) for incident in listed]


def failing_often(project: Project, now: datetime | None = None) -> ChronicChecks:
    with read_state(project) as state:
        return ChronicChecks(chronic_checks(OnCallContext(project, state, now or datetime.now(UTC))))
