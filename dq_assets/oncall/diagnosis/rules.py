"""A diagnosis by rules. Each looks at the evidence, and says something or nothing."""

import logging
import re
from collections.abc import Iterator
from datetime import date, timedelta
from math import isfinite, log10

from dq_assets.checks.registry import kind_of
from dq_assets.core import phrases
from dq_assets.core.incidents import Failure
from dq_assets.core.results import Status
from dq_assets.oncall.chronic import edit_that_ends
from dq_assets.oncall.context import OnCallContext
from dq_assets.oncall.diagnosis.evidence import Evidence, gather

Remarks = Iterator[str]


def by_rules(oncall: OnCallContext, failure: Failure) -> str:
    """Never raises: an alert without a diagnosis is still an alert."""
    try:
        evidence = gather(oncall, failure)
        return " ".join(remark for rule in RULES for remark in rule(evidence, oncall))
    except Exception:
        logging.getLogger(__name__).exception("no diagnosis could be made")
        return ""


def _missing_delivery(evidence: Evidence, oncall: OnCallContext) -> Remarks:
    failure = evidence.failure
    if failure.causes != ("missing",) or not failure.table:
        return
    source = next(bronze.source for bronze in oncall.project.sources if bronze.name == failure.table)
    missing = [finding.day for finding in failure.result.findings if finding.day]
    days = phrases.some(list(map(str, missing)), separator=", ")
    # The day before's file is also new since the check last passed, if it came late. It is no stale export.
    due_on = min(missing) + timedelta(source.arrives.lag) if missing and source.arrives else date.min
    if came := [file for file in evidence.files if oncall.project.calendar.day_of(file.landed) >= due_on]:
        yield f"{came[0].path} came, but not with all that is due for {days}: it may be an old export."
    else:
        yield f"Nothing new has been loaded from {source.origin}{' for ' + days if days else ''}: ask the sender."


def _edited_model(evidence: Evidence, oncall: OnCallContext) -> Remarks:
    """Known without git, and of an edit that was never committed."""
    name = evidence.failure.table
    if name and (model := oncall.project.model(name)):
        served = oncall.state.versions.latest(name)
        if served.number and served.provenance.fingerprint != model.fingerprint:
            yield f"{model.shown_path}, or its settings, changed after version {served.number} was built."


def _segments(evidence: Evidence, oncall: OnCallContext) -> Remarks:
    result = evidence.failure.result
    if not kind_of(result).by_segment:
        return
    worst = [finding for finding in result.findings if finding.outcome is result.outcome]
    segments = list(dict.fromkeys(finding.segment for finding in worst if finding.segment))
    totals_out = {finding.day for finding in worst if not finding.segment}
    if len(segments) == 1 and any(finding.segment and finding.day in totals_out for finding in worst):
        yield f"The total is out as well as {segments[0]}, so the cause may lie beyond that segment."
    elif len(segments) == 1:
        yield f"Of its segments, only {segments[0]} is this far out: look at what feeds that one."
    elif segments:
        yield f"{len(segments)} segments are out together, which points to one cause for all: {phrases.some(segments)}."


def _power_of_ten(evidence: Evidence, oncall: OnCallContext) -> Remarks:
    numbers = evidence.failure.result.overall or evidence.failure.result.numbers
    if numbers.value and numbers.expected and isfinite(ratio := numbers.value / numbers.expected) and ratio > 0:
        power = round(log10(ratio))
        if abs(power) >= 2 and abs(log10(ratio) - power) < 0.1:
            direction = "large" if power > 0 else "small"
            yield f"It is about {10 ** abs(power):,} times too {direction}, as when a unit changes (cents for dollars)."


def _failing_rows(evidence: Evidence, oncall: OnCallContext) -> Remarks:
    result = evidence.failure.result
    if len(rows := result.sample) < 2 or not result.failed_records:
        return
    alike = [column for column in rows[0] if all(row.get(column) == rows[0][column] for row in rows)]
    if quotable := [column for column in alike if column.lower() in _named(evidence, oncall)]:
        shared = [f"{column}={phrases.value(rows[0][column])}" for column in quotable]
        of = f", of {result.failed_records:,}," if result.failed_records > len(rows) else ""
        yield f"The {len(rows)} sampled rows{of} all have {phrases.some(shared, most=6, separator=', ')}."
    differing = [column for column in rows[0] if column not in alike and not column.startswith("_")]
    if result.kind == "unique" and len(rows) == 2 and differing:
        yield f"They differ in {phrases.some(differing, most=6, separator=', ')}."


def _named(evidence: Evidence, oncall: OnCallContext) -> set[str]:
    """A message may quote the key, the segments, and the columns that a row check names."""
    if not (name := evidence.failure.table) or not (table := oncall.project.tables.get(name)):
        return set()
    own = [check for check in table.checks if check.name == evidence.failure.result.check and check.kind != "sql"]
    settings = " ".join(str(check.model_dump(exclude_defaults=True, exclude={"name", "description"})) for check in own)
    segments = [column for check in table.checks for column in check.segments()]
    return {column.lower() for column in (*table.key, *segments, *re.findall(r"\w+", settings))}


def _new_files(evidence: Evidence, oncall: OnCallContext) -> Remarks:
    if not evidence.files or evidence.failure.result.kind == "arrival":
        return
    told = []
    for file in evidence.files:
        share = file.size / file.usual_size if file.usual_size else 1
        told.append(file.path + ("" if 0.7 < share < 1.5 else f" ({share:.0%} of the usual size)"))
    since = (
        f"New since it last passed, at {oncall.clock(evidence.last_passed)}" if evidence.last_passed else "Delivered"
    )
    yield f"{since}: {phrases.some(told, most=4, separator=', ')}."


def _same_run(evidence: Evidence, oncall: OnCallContext) -> Remarks:
    failure = evidence.failure
    if failure.table is None and evidence.run:
        yield f"It had dealt with {phrases.count(len(evidence.run), 'table')}; the last was {evidence.run[-1].table}."
        return
    others = [
        f"{check.check} on {result.table}"
        for result in evidence.run
        for check in result.checks
        if check.outcome.value in ("warn", "block")
        and (result.table, check.check) != (failure.table, failure.result.check)
    ]
    if others:
        yield f"Also failing in that run: {phrases.some(others, separator=', ')}."
    changed = [r.table for r in evidence.run if r.status is Status.PUBLISHED and r.table in evidence.upstream]
    if changed := [table for table in changed if not table.traits.is_raw]:
        yield f"Upstream, that run changed {phrases.some(changed, most=5, separator=', ')}."


def _commits(evidence: Evidence, oncall: OnCallContext) -> Remarks:
    if evidence.commits:
        yield f"Commits since it last passed: {phrases.some(evidence.commits)}."
    elif evidence.commits is not None:
        yield "No commit has touched it, or anything upstream, since it last passed."


def _false_alarms(evidence: Evidence, oncall: OnCallContext) -> Remarks:
    if edit := edit_that_ends(oncall, evidence.failure):
        yield edit


RULES = (
    _false_alarms,
    _missing_delivery,
    _edited_model,
    _segments,
    _power_of_ten,
    _failing_rows,
    _new_files,
    _same_run,
    _commits,
)
