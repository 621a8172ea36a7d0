"""Whether the day's figures can be used, in a reader's words."""

from dataclasses import dataclass
from datetime import date

from dq_assets.checks.registry import kind_of
from dq_assets.core import phrases
from dq_assets.core.results import CheckResult
from dq_assets.oncall.report.facts import Report

OTHER_FAILURES = {
    "build": "A table could not be built",
    "storage": "A table's files were deleted",
    "connection": "A database cannot be reached",
    "rollback": "A table was put back to an earlier version",
    "run": "The run did not finish",
    "project": "The run cannot start",
    "channel": "Alerts are not getting through",
}
"""Those that no kind of check finds."""


@dataclass(frozen=True)
class Headline:
    tone: str
    headline: str
    detail: str


def verdict(report: Report) -> Headline:
    day, figures = report.day, f"The figures for {long(report.day.business_day)}"
    if any(result and result.is_watched and result.status.needs_a_person for result in report.served.values()):
        return Headline("bad", f"{figures} are in doubt", " ".join([*not_gated(report), "Do not rely on them yet."]))
    if report.in_doubt:
        detail = "They were published, and something found since has put them on hold. Do not rely on them yet."
        return Headline("bad", f"{figures} are in doubt", detail)
    if not day.ready_at:
        throughs = [result.through if result else None for result in report.served.values()]
        detail = "Nothing has been published yet."
        if known := [through for through in throughs if through]:
            detail = f"Reports still show the last figures that passed their checks, through {long(min(known))}."
        if all(result and result.is_watched for result in report.served.values()):
            detail = "dq only watches these tables, so readers see them as they are."
        if day.missed or report.held:
            return Headline("bad", f"{figures} are not ready", detail)
        return Headline("warn", f"{figures} are not ready yet", detail)
    remarks = ["They have passed their checks, and can be used."]
    if report.accepted:
        remarks = ["They did not pass every check.", *(f"{acceptance}." for acceptance in report.accepted[:3])]
    if restated := list(dict.fromkeys(decision.table for decision in report.restatements)):
        remarks.append(f"Closed figures of {phrases.some(restated, separator=', ')} have been restated: see below.")
    remarks += [*beside_a_hold(report), *not_gated(report)]
    if day.missed and day.due_at:
        remarks.append(f"They came {phrases.duration(day.ready_at - day.due_at)} late.")
    if warnings := report.counts["warnings"]:
        remarks.append(f"{phrases.count(warnings, 'warning is', 'warnings are')} listed below.")
    exceptions = f", with {phrases.count(len(report.accepted), 'accepted failure')}" if report.accepted else ""
    if report.restatements:
        exceptions += f"{' and' if exceptions else ', with'} {phrases.count(len(report.restatements), 'restatement')}"
    return Headline(
        "warn" if day.missed or exceptions else "good", f"{figures} are ready{exceptions}", " ".join(remarks)
    )


def beside_a_hold(report: Report) -> list[str]:
    """For figures that are ready, and not in doubt: what the holds listed beside them mean for them."""
    if not report.day.ready_at or report.in_doubt:
        return []
    blocks = [(result.table, check) for result in report.held for check in result.checks if check.blocks]
    blocks += [(i.table, i.failure.result) for i in report.incidents if i.blocks and i.table]
    blocks = [
        (table, check) for table, check in blocks if not (table in report.latest and report.latest[table].is_watched)
    ]
    rolled_back = list(dict.fromkeys(table for table, check in blocks if check.kind == "rollback"))
    held = [table for table in dict.fromkeys(table for table, _ in blocks) if table not in rolled_back]
    remarks = []
    if held:
        tables = phrases.some(held, separator=", ")
        remarks.append(f"Newer data for {tables} is on hold, and the figures being served are unaffected.")
    if rolled_back:
        remarks.append(f"An earlier version of {phrases.some(rolled_back, separator=', ')} has been put back.")
    return remarks


def not_gated(report: Report) -> list[str]:
    if not (failing := [r.table for r in report.held if r.is_watched and r.status.needs_a_person]):
        return []
    return [
        f"Failing, and watched rather than gated: {phrases.some(failing, separator=', ')}. Readers see it as it is."
    ]


def plainly(result: CheckResult) -> str:
    """What the failure means to someone who does not know the checks."""
    return OTHER_FAILURES.get(result.kind) or kind_of(result).plain_failure


def long(day: date) -> str:
    return f"{day:%A} {day.day} {day:%B}"
