"""Take back what was concluded at a time that has not come, through `--now` or a clock that was wrong.

Left alone, it would stand for misses, pages and escalations that are still to happen, and they would go unsaid.
"""

from dataclasses import replace
from datetime import datetime

from dq_assets.core.incidents import Incident
from dq_assets.core.messages import MessageKind
from dq_assets.oncall import incidents, liveness, sla
from dq_assets.oncall.clocks import acknowledge_by, fix_by
from dq_assets.oncall.context import OnCallContext

_LATEST_PASS = "latest_pass"


def forget_the_future(oncall: OnCallContext) -> None:
    noted, present = oncall.bookmarks.get(_LATEST_PASS), oncall.present()
    latest = datetime.fromisoformat(noted) if noted else None
    if latest and latest <= present:
        oncall.bookmarks.set(_LATEST_PASS, max(latest, oncall.now).isoformat())
        return
    oncall.bookmarks.set(_LATEST_PASS, oncall.now.isoformat())
    sla.forget_after(oncall, present)
    liveness.forget_silence_after(oncall, present)
    for incident in oncall.incidents.unresolved():
        _rewind(oncall, incident, present)
    for queued in oncall.outbox.waiting():
        if latest and queued.retry_at and queued.retry_at > present:
            oncall.outbox.postpone(queued, queued.error or "", None)


def _rewind(oncall: OnCallContext, incident: Incident, present: datetime) -> None:
    messages = oncall.outbox.in_thread(incident.thread)
    ahead = {queued.message.kind for queued in messages if queued.queued_at > present}
    if MessageKind.INCIDENT in ahead:
        incidents.resolve(
            oncall, incident, "It was raised as at a time that has not come. If it is real, another opens."
        )
        if incident.failure.run_id:  # What the monitor found by itself, it finds again.
            incidents.report(oncall, incident.failure, incident.owner)
    elif MessageKind.ESCALATION in ahead:
        called = {q.message.to for q in messages if q.message.kind is MessageKind.ESCALATION and q.queued_at <= present}
        result = incident.failure.result
        rewound = replace(
            incident,
            escalated_to=tuple(owner for owner in incident.escalated_to if owner in called),
            acknowledge_clock=incident.acknowledge_clock and acknowledge_by(oncall.project, result, oncall.now),
            fix_clock=fix_by(oncall.project, result, oncall.now) if incident.due_at <= present else incident.due_at,
        )
        oncall.incidents.save(rewound)
