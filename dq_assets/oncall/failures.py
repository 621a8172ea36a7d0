"""From what runs have recorded, and from what has not landed, to incidents. The pipeline knows nothing of this.

A warning about a day outlasts the run that found it, for as long as that day is served as it was.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from dq_assets.checks.registry import kind_of, with_closing
from dq_assets.checks.row_checks import RowCheck
from dq_assets.core import phrases
from dq_assets.core.day_record import Mark, days_marked
from dq_assets.core.decisions import Rejection, ReleasedFinding, pinned_by, released_findings
from dq_assets.core.incidents import Failure, Incident
from dq_assets.core.names import TableName
from dq_assets.core.results import NOT_CHECKS, VERIFY, CheckResult, Finding, Outcome, Status, TableResult
from dq_assets.oncall import incidents
from dq_assets.oncall.context import OnCallContext
from dq_assets.pipeline.outcomes import STORAGE, files_missing
from dq_assets.state.results import Recorded
from dq_assets.state.versions import Version

LATE, MISSING = ("late",), ("missing",)


def read_results(oncall: OnCallContext) -> None:
    """Every result since the last time, in order."""
    for recorded in oncall.state.results.after(int(oncall.bookmarks.get("results") or 0)):
        # A correction published on the way says nothing of the hold: the table's own result follows it.
        on_the_way = recorded.result.corrected and recorded.result.status is Status.PUBLISHED
        if recorded.result.table in oncall.project.tables and not on_the_way:
            _read(oncall, recorded)
        oncall.bookmarks.set("results", recorded.id)
    for incident in oncall.incidents.unresolved():
        if incident.table and not _still_exists(oncall, incident.table, incident.check):
            incidents.resolve(oncall, incident, "The check is no longer in the project.")
        elif _is_released_warning(oncall, incident):
            incidents.resolve(oncall, incident, "It has been released.")


def read_arrivals(oncall: OnCallContext, arrivals: Mapping[TableName, CheckResult]) -> None:
    """What is overdue now. This resolves nothing: a file that has landed helps nobody until a run has passed it."""
    for table, result in arrivals.items():
        known = oncall.incidents.unresolved_on(table).get(result.check)
        if _fails(result) and _causes(result) == MISSING and (result.blocks or not (known and known.blocks)):
            _report(oncall, Failure(table, result, MISSING, _downstream(oncall, table) if result.waits else ()))


def read_lost_files(oncall: OnCallContext, lost: Iterable[Version]) -> None:
    for version in lost:
        if (
            version.table in oncall.project.tables
            and oncall.state.versions.latest(version.table).number == version.number
        ):
            _report(oncall, Failure(version.table, files_missing(version)))


def _read(oncall: OnCallContext, recorded: Recorded) -> None:
    result = recorded.result
    known = oncall.incidents.unresolved_on(result.table)
    still_served = {check: warnings_still_served(oncall, incident) for check, incident in known.items()}
    for incident in known.values():
        if how := _cleared(incident, result) or _overtaken(oncall, incident, recorded):
            _end(oncall, incident, how, still_served[incident.check])
    blocking = {check.kind for check in result.checks if check.blocks}
    # Arrival last, so that it can see whether a faulty file already explains it.
    for check in sorted(filter(_fails, result.checks), key=lambda check: check.kind == "arrival"):
        if check.check not in known and _is_covered_by_another(oncall, check, result):
            continue
        if check.blocks and check.releasable and "unique" in blocking:
            check = replace(check, remedy="Clear the check `unique` first: until then the table cannot be released")
        holds = _downstream(oncall, result.table) if check.blocks or check.waits else ()
        check = with_earlier(check, still_served.get(check.check, ()))
        _report(oncall, Failure(result.table, check, _causes(check), holds, recorded.run_id))


def _end(oncall: OnCallContext, incident: Incident, how: str, still_served: tuple[Finding, ...]) -> None:
    assert incident.table
    if still_served:
        left = only_earlier(incident, still_served)
        _report(oncall, Failure(incident.table, left, _causes(left), has_passed_since=True))
    else:
        incidents.resolve(oncall, incident, how + _left_in_quarantine(oncall, incident.table, incident.check))


def _overtaken(oncall: OnCallContext, incident: Incident, recorded: Recorded) -> str | None:
    """After a rejection the table may be stopped by something else, before the check that blocked can run again."""
    result = recorded.result
    is_stopped_elsewhere = not result.status.ok and not result.suspect
    was_repeated = any(check.check == incident.check for check in result.checks)
    rejection = _rejection_for(oncall, incident) if is_stopped_elsewhere and not was_repeated else None
    if rejection and rejection.last_result < recorded.id:
        return f"{rejection.path} has been rejected. Now {result.table} is {result.status}: {result.message}"
    return None


def _rejection_for(oncall: OnCallContext, incident: Incident) -> Rejection | None:
    """The last one upstream since a run found this block."""
    run = oncall.state.runs.get(incident.failure.run_id or "")
    if not run or not incident.blocks or incident.check in NOT_CHECKS or incident.failure.result.waits:
        return None
    rejections = oncall.state.decisions.of_kind(Rejection)
    if not rejections or not incident.table:
        return None
    found_in = max((recorded.id for recorded in oncall.state.results.of_run(run.run_id)), default=0)
    upstream = oncall.project.upstream([incident.table])
    return next((d for d in reversed(rejections) if d.table in upstream and d.last_result >= found_in), None)


def _is_covered_by_another(oncall: OnCallContext, check: CheckResult, result: TableResult) -> bool:
    """One fault is one incident: that of the check which fails worst or, among equals, of the one nearest the cause.

    A check that is snoozed covers no other, since nobody hears of it.
    """
    causes = [other for other in result.checks if other.kind == check.explained_by]
    for other in (other for other in result.checks if not other.explained_by):
        is_nearer = other.kind in kind_of(check).follows_from and other.outcome.severity >= check.outcome.severity
        is_worse = check.kind in kind_of(other).follows_from and other.outcome.severity > check.outcome.severity
        if is_nearer or is_worse:
            causes.append(other)
    if causes and incidents.is_snoozed(oncall, Failure(result.table, check)):
        return True
    return any(not incidents.is_snoozed(oncall, Failure(result.table, cause)) for cause in causes)


def _report(oncall: OnCallContext, failure: Failure) -> None:
    assert failure.table
    if failure.result.kind == "arrival" and _already_told(oncall, failure.table, failure):
        return
    incident = incidents.report(oncall, failure, oncall.project.tables[failure.table].owner)
    if incident.check == "rollback" and (rollback := pinned_by(oncall.state.decisions.about(failure.table))):
        incidents.acknowledge(oncall, incident, rollback.who)


def _cleared(incident: Incident, result: TableResult) -> str | None:
    """How the result ends the incident, if it does."""
    check = next((check for check in result.checks if check.check == incident.check), None)
    table = f"{result.table} is {result.status}."
    if incident.check == VERIFY:  # Only another verification ends it.
        return None
    if check and _fails(check):
        came = incident.failure.causes == MISSING and _causes(check) == LATE
        return f"{check.message}. {table}" if came else None
    if check and (check.outcome is not Outcome.SKIP or check.kind == "arrival"):
        return f"{check.message}. {table}"
    if incident.failure.has_passed_since:  # Its check may have no reason to speak of a day that has left the table.
        return table if result.status.ok else None
    if incident.check == STORAGE:
        return table if result.status.ok else None
    measured = not result.table.is_stored and result.status in (Status.FAILING, Status.WAITING)
    built = incident.check in NOT_CHECKS and (result.status is Status.HELD or measured)
    return table if incident.blocks and (result.status.ok or built) else None


def _is_released_warning(oncall: OnCallContext, incident: Incident) -> bool:
    """A warning holds nothing up, so it need not wait for a run, which may have no reason to repeat the check."""
    result = incident.failure.result
    if not incident.table or result.blocks or not result.releasable or result.kind == "arrival":
        return False
    warned = {ReleasedFinding(result.check, *f.identity) for f in result.findings if f.outcome is Outcome.WARN}
    released = released_findings(oncall.state.decisions.about(incident.table))
    return bool(warned) and warned <= released


def _left_in_quarantine(oncall: OnCallContext, table: TableName, check: str) -> str:
    """A row check judges only the days written, so it can pass while older rows stay set aside."""
    row_checks = [declared for declared in oncall.project.tables[table].checks if isinstance(declared, RowCheck)]
    if not any(declared.name == check and declared.quarantines for declared in row_checks):
        return ""
    left = oncall.state.versions.latest(table).snapshots.quarantined
    if not left or not left.rows:
        return ""
    return f" quarantine.{table.name} still has {phrases.count(left.rows, 'row')}: see dq_quarantine_summary."


def _already_told(oncall: OnCallContext, bronze: TableName, failure: Failure) -> bool:
    """One outage is one incident: not a second when the missing file comes late, or when a faulty one is no arrival."""
    last = oncall.incidents.last(bronze, failure.result.check)
    if failure.causes == LATE:
        ended = last.resolved_at if last and last.failure.causes == MISSING else None
        return ended is not None and oncall.calendar.day_of(ended) == oncall.calendar.day_of(oncall.now)
    faulty = [
        oncall.incidents.unresolved_on(bronze).get("schema"),
        oncall.incidents.unresolved_on(bronze.in_layer("silver")).get("unique"),
    ]
    return any(incident and incident.blocks and not _rejection_for(oncall, incident) for incident in faulty)


def _causes(result: CheckResult) -> tuple[str, ...]:
    """Days and amounts move from run to run without the cause changing; so does the name of a nightly file."""
    worst = [finding for finding in result.findings if finding.outcome is result.outcome]
    if result.kind == "arrival":
        return LATE if worst and all(finding.value == "late" for finding in worst) else MISSING
    if result.blocks and result.kind in ("schema", "unique"):
        return ()
    segments = tuple(dict.fromkeys(finding.segment for finding in worst))
    return () if "" in segments else segments


def _fails(result: CheckResult) -> bool:
    return result.outcome in (Outcome.WARN, Outcome.BLOCK)


def _downstream(oncall: OnCallContext, table: TableName) -> tuple[TableName, ...]:
    following = oncall.project.downstream([table])
    return tuple(name for name in following if name != table and oncall.project.tables[name].is_gated)


def _still_exists(oncall: OnCallContext, name: TableName, check: str) -> bool:
    renamed = (table for table in oncall.project.tables.values() if table.was == name)
    table = oncall.project.tables.get(name) or next(renamed, None)
    if table is None:
        return False
    checks = with_closing(table.checks, oncall.state.decisions.about(name))
    return check in (*NOT_CHECKS, *(one.name for one in checks))


def warnings_still_served(oncall: OnCallContext, incident: Incident) -> tuple[Finding, ...]:
    """The incident's findings whose days the record still has as warned, and that nobody has released.

    A check of rows says this for itself in every run. A check of totals speaks only of days just judged.
    """
    result = incident.failure.result
    if not incident.table or not result.releasable or not kind_of(result).about_history:
        return ()
    record = oncall.state.versions.latest(incident.table).provenance.days or ()
    warned = days_marked((one for one in record if one.check == result.check and not one.upstream), Mark.WARNED)
    released = released_findings(oncall.state.decisions.about(incident.table))
    return tuple(
        finding
        for finding in result.findings
        if finding.outcome is Outcome.WARN and finding.day and finding.day in warned
        if ReleasedFinding(result.check, *finding.identity) not in released
    )


def with_earlier(result: CheckResult, earlier: tuple[Finding, ...]) -> CheckResult:
    """A new failure, with what is still served of days that it says nothing about."""
    days = {finding.day for finding in result.findings if finding.outcome.severity >= Outcome.WARN.severity}
    return replace(result, findings=(*result.findings, *(finding for finding in earlier if finding.day not in days)))


def only_earlier(incident: Incident, earlier: tuple[Finding, ...]) -> CheckResult:
    """What is left of the incident's failure once its check has passed on other days."""
    result = incident.failure.result
    if earlier == result.findings:
        return result
    remedy = f'Correct those days. To accept them as they are: dq release {incident.table} --reason "..."'
    message = phrases.some(list(dict.fromkeys(finding.message for finding in earlier)))
    return replace(result, outcome=Outcome.WARN, message=message, findings=earlier, remedy=remedy)
