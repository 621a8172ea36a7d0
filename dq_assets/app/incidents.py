"""The on-call's tools."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from dq_assets.app.catalog import repair_catalog
from dq_assets.app.monitor import BRIEFLY
from dq_assets.app.opening import open_state
from dq_assets.app.who import named_or_os_user
from dq_assets.core.decisions import Decision
from dq_assets.core.incidents import Incident, Triage
from dq_assets.core.results import Sample
from dq_assets.oncall import incidents, wording
from dq_assets.oncall.desk import Desk
from dq_assets.oncall.diagnosis import model
from dq_assets.oncall.diagnosis.rules import by_rules
from dq_assets.oncall.sending import send
from dq_assets.project.project import Project

MODEL_SECONDS = 120


@dataclass(frozen=True)
class Diagnosis:
    incident: Incident
    failing_rows: Sample
    decisions: list[Decision]
    problem: str | None
    """Why the language model had nothing to add."""


@contextmanager
def open_desk(project: Project, now: datetime | None) -> Iterator[Desk]:
    with open_state(project) as state:
        yield Desk(project, state, now or datetime.now(UTC))
        repair_catalog(project, state)


def acknowledge(desk: Desk, typed_id: str, who: str = "") -> Incident:
    with desk.changing():
        incident = incidents.acknowledge(desk, incidents.find(desk, typed_id), named_or_os_user(who))
    send(desk, BRIEFLY)
    return incident


def triage(desk: Desk, typed_id: str, group: Triage) -> Incident:
    """A label, and no more: only a check that passes ends an incident."""
    with desk.changing():
        return desk.incidents.save(replace(incidents.find(desk, typed_id), triage=group))


def diagnose(desk: Desk, typed_id: str) -> Diagnosis:
    """Looks at the evidence afresh. A resolved incident keeps the diagnosis it had, since its evidence has moved on."""
    incident, problem = incidents.find(desk, typed_id), None
    if not incident.resolved_at:
        remarks = by_rules(desk, incident.failure)
        with desk.changing():
            incident = desk.incidents.save(replace(incidents.find(desk, typed_id), by_rules=remarks))
        if desk.settings.diagnosis:
            problem = model.explain(desk, desk.settings.diagnosis, incident, MODEL_SECONDS)
            send(desk, BRIEFLY)
            incident = incidents.find(desk, typed_id)
    return Diagnosis(incident, incident.failure.result.sample, wording.decisions_on(desk, incident), problem)
