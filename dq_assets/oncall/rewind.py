"""Take back what was concluded at a time that has not come, through `--now` or a clock that was wrong.

Left alone, it would stand for misses, pages and escalations that are still to happen, and they would go unsaid.
"""

from dataclasses import replace
from datetime import datetime

from dq_assets.core.incidents import Incident
from dq_assets.core.messages import Kind
from dq_assets.oncall import incidents, liveness, sla
from dq_assets.oncall.clocks import acknowledge_by, fix_by
from dq_assets.oncall.desk import Desk

_LATEST_PASS = "latest_pass"


def forget_the_future(desk: Desk) -> None:
    noted, present = desk.bookmarks.get(_LATEST_PASS), desk.present()
    latest = datetime.fromisoformat(noted) if noted else None
    if latest and latest <= present:
        desk.bookmarks.set(_LATEST_PASS, max(latest, desk.now).isoformat())
        return
    desk.bookmarks.set(_LATEST_PASS, desk.now.isoformat())
    sla.forget_after(desk, present)
    liveness.forget_silence_after(desk, present)
    for incident in desk.incidents.unresolved():
        _rewind(desk, incident, present)
    for queued in desk.outbox.waiting():
        if latest and queued.retry_at and queued.retry_at > present:
            desk.outbox.postpone(queued, queued.error or "", None)


def _rewind(desk: Desk, incident: Incident, present: datetime) -> None:
    messages = desk.outbox.in_thread(incident.thread)
    ahead = {queued.message.kind for queued in messages if queued.queued_at > present}
    if Kind.INCIDENT in ahead:
        incidents.resolve(desk, incident, "It was raised as at a time that has not come. If it is real, another opens.")
        if incident.failure.run_id:  # What the monitor found by itself, it finds again.
            incidents.report(desk, incident.failure, incident.owner)
    elif Kind.ESCALATION in ahead:
        called = {q.message.to for q in messages if q.message.kind is Kind.ESCALATION and q.queued_at <= present}
        result = incident.failure.result
        rewound = replace(
            incident,
            escalated_to=tuple(owner for owner in incident.escalated_to if owner in called),
            acknowledge_clock=incident.acknowledge_clock and acknowledge_by(desk.project, result, desk.now),
            fix_clock=fix_by(desk.project, result, desk.now) if incident.due_at <= present else incident.due_at,
        )
        desk.incidents.save(rewound)
