"""The report as a message, sent once a day."""

from dataclasses import replace
from datetime import time
from typing import Any

from dq_assets.core import phrases
from dq_assets.core.messages import Kind, Message
from dq_assets.core.results import Outcome
from dq_assets.oncall import sla, wording
from dq_assets.oncall.desk import Desk
from dq_assets.oncall.report.facts import Report, facts
from dq_assets.state.sla import SlaDay

WITHOUT_SLA = time(12)
"""When a project with no SLA stops waiting for gold, and reports that it is not ready."""

MOST_LISTED = 8


def send_when_due(desk: Desk, day: SlaDay) -> None:
    last_call = sla.morning_after(
        desk, day.business_day, desk.settings.sla.ready_by if desk.settings.sla else WITHOUT_SLA
    )
    if not day.reported and (day.ready_at or day.missed or desk.watching_since() <= last_call <= desk.now):
        desk.post(Message(Kind.REPORT, as_text(desk, facts(desk))))
        desk.sla_days.save(replace(day, reported=True))


def as_text(desk: Desk, report: Report) -> str:
    counts, attainment = report.counts, report.attainment
    tally = [f"{phrases.count(counts['passed'], 'check')} passed", phrases.count(counts["warnings"], "warning")]
    tally += [phrases.count(counts["failures"], "failure")]
    tally += [phrases.count(counts["notes"], "note")] * bool(counts["notes"])
    tally += [f"{counts['skipped']:,} with nothing to judge"] * bool(counts["skipped"])
    incidents = [
        f"{i.id} {wording.headline(i)} (owner: {i.owner}, due {desk.clock(i.due_at)}, {i.state})"
        + f": {i.failure.result.message}" * (i.blocks or i.failure.result.waits)
        for i in report.incidents
    ]
    # What is still awaited has an incident, whose message is newer than the run's.
    warnings = [
        f"{t}, {check.check}: {check.message}" for t, check in report.with_outcome(Outcome.WARN) if not check.waits
    ]
    lines = [
        wording.titled(desk, _headline(desk, report)),
        " · ".join(tally) if report.checks else "No check has run for this day.",
        *([] if report.day.ready_at and not report.in_doubt else [wording.serving(desk, list(report.served))]),
        *[f"On time on {attainment.met} of the last {phrases.count(attainment.days, 'business day')}."]
        * bool(attainment.days),
        _listed("Held", [f"{result.table} is {result.status}" for result in report.held]),
        _listed("Open incidents", incidents),
        *[_listed("Warnings", warnings)] * bool(warnings),
        *map(wording.describe, report.decisions[-MOST_LISTED:]),
    ]
    return "\n".join(lines)


def as_json(report: Report) -> dict[str, Any]:
    day = report.day
    return {
        "business_day": day.business_day.isoformat(),
        "due_at": day.due_at and day.due_at.isoformat(timespec="seconds"),
        "ready_at": day.ready_at and day.ready_at.isoformat(timespec="seconds"),
        "met": day.met,
        "checks": {outcome.value: len(report.with_outcome(outcome)) for outcome in Outcome},
        "warnings": [
            {"table": t, "check": c.check, "message": c.message} for t, c in report.with_outcome(Outcome.WARN)
        ],
        "held": [{"table": r.table, "status": r.status, "message": r.message} for r in report.held],
        "incidents": [incident.as_json() for incident in report.incidents],
        "decisions": [decision.as_json() for decision in report.decisions],
        "attainment": {"met": report.attainment.met, "days": report.attainment.days},
        "months": {month: {"met": a.met, "days": a.days} for month, a in report.months.items()},
    }


def _headline(desk: Desk, report: Report) -> str:
    day = report.day
    state = f"ready {desk.clock(day.ready_at)}" if day.ready_at else "NOT ready"
    promise = f" (SLA {desk.clock(day.due_at)}{', missed' * day.missed})" if day.due_at else ""
    return f"Gold for {day.business_day} {state}{promise}" + ", and now in doubt" * report.in_doubt


def _listed(label: str, items: list[str]) -> str:
    bullets = phrases.some([f"• {item}" for item in items], most=MOST_LISTED, separator="\n")
    return f"{label}:\n{bullets}" if items else f"{label}: none."
