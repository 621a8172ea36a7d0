"""Silence a table's messages and clocks for a time. It releases nothing."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

from pydantic import TypeAdapter, ValidationError

from dq_assets.app.commands.decisions import Recovery, decide, require_as_seen
from dq_assets.app.commands.monitor import BRIEFLY
from dq_assets.app.commands.repair import repair_state
from dq_assets.checks.registry import with_closing
from dq_assets.core import phrases
from dq_assets.core.decisions import EndOfSnooze, Snooze
from dq_assets.core.errors import UsageError, suggest
from dq_assets.core.results import NOT_CHECKS
from dq_assets.core.settings import Duration
from dq_assets.oncall import incidents, snoozes
from dq_assets.oncall.alert_messages import describe, headline
from dq_assets.oncall.context import OnCallContext
from dq_assets.oncall.outbox_sender import send
from dq_assets.pipeline.connections import open_state
from dq_assets.project.project import Project
from dq_assets.state.store import State

NOW = "now"
"""As `until`, it ends a snooze."""
LONGEST = timedelta(days=90)
"""A slip in the year would otherwise switch a check's alerts off for good."""


def snooze(
    project: Project,
    table: str,
    check: str,
    reason: str,
    *,
    until: str,
    since: str | None = None,
    who: str | None = None,
    now: datetime | None = None,
    dry_run: bool = False,
    seen: str | None = None,
) -> Recovery:
    """With no `check`, all of the table's. `until` is a time, a length of time, or `now`."""
    decision = decide(Snooze, project.table(table).name, reason, who, now)
    with open_state(project, writes=not dry_run) as state:
        oncall = OnCallContext(project, state, decision.at)
        with oncall.changing():
            plan = plan_snooze(replace(decision, check=check), since, until, project, state)
            if dry_run:
                return plan
            require_as_seen(plan, seen, state)
            for made in plan.decisions:
                state.decisions.add(made)
            incidents.follow_snoozes(oncall)
        send(oncall, BRIEFLY)
        repair_state(project, state)
    return plan


def plan_snooze(decision: Snooze, since: str | None, until: str, project: Project, state: State) -> Recovery:
    table, check = project.tables[decision.table], decision.check
    standing = snoozes.standing(state.decisions.of_kind(Snooze, EndOfSnooze), decision.at)
    subject = f"{table.name}, check {check}" if check else table.name
    if until.strip().lower() == NOW:
        if since:
            raise UsageError("`--until now` ends a snooze, so it takes no --from.")
        return _end(EndOfSnooze(**vars(decision)), subject, standing)
    names = [one.name for one in with_closing(table.checks, state.decisions.about(table.name))]
    if check and check not in (*NOT_CHECKS, *names):
        raise UsageError(f"{table.name} has no check `{check}`. {suggest(check, names)}")
    try:
        start, end = _span(since, until, decision.at, project)
    except OverflowError:
        raise UsageError("that time is beyond the calendar. Check its year.") from None
    span = (f"from {_dated(start, project)} " if start > decision.at else "") + f"until {_dated(end, project)}"
    decision = replace(decision, summary=f"snooze of {subject}, {span}", since=start, until=end)
    if same := [other for other in standing if _includes(other, decision)]:
        return Recovery(f"{subject} is snoozed for that time already", details=(describe(same[-1]),))
    covered = [incident for incident in state.incidents.unresolved() if snoozes.covers(decision, incident.failure)]
    details = [f"it covers {incident.id}: {headline(incident)}" for incident in covered]
    if table and table.takes_in_deliveries and not check:
        details.append(f"it does not cover a late or faulty file, which is {table.name.in_layer('bronze')}'s")
    next_step = "A failure still holds its table. If one is left when the snooze ends, its owner is alerted afresh."
    return Recovery(decision.summary, (decision,), tuple(details), next_step)


def _end(ending: Snooze, subject: str, standing: list[Snooze]) -> Recovery:
    if not (ended := [snooze for snooze in standing if snoozes.ends(ending, snooze)]):
        others = tuple(describe(snooze) for snooze in standing if snooze.table == ending.table)
        return Recovery(f"{subject} has no snooze of its own", details=others)
    ending = replace(ending, summary=f"end of the snooze of {subject}")
    return Recovery(ending.summary, (ending,), tuple(map(describe, ended)), "What still fails alerts its owner afresh.")


def _span(since: str | None, until: str, now: datetime, project: Project) -> tuple[datetime, datetime]:
    start = max(project.parse_time(since) or now, now)
    try:
        end = start + TypeAdapter(Duration).validate_python(until)
    except ValidationError:
        end = project.parse_time(until) or start
    if end <= start:
        raise UsageError(f"a snooze must end after it starts, at {_dated(start, project)}. Give a later time, or 4h.")
    if end - start > LONGEST:
        raise UsageError(
            f"a snooze lasts at most {phrases.count(LONGEST.days, 'day')}."
            " For a check that should stay quiet, set `on_fail: report`."
        )
    return start.astimezone(UTC), end.astimezone(UTC)


def _includes(snooze: Snooze, other: Snooze) -> bool:
    assert snooze.since and snooze.until and other.since and other.until
    same_checks = snooze.table == other.table and snooze.check in ("", other.check)
    return same_checks and snooze.since <= other.since and other.until <= snooze.until


def _dated(moment: datetime, project: Project) -> str:
    return f"{moment.astimezone(project.calendar.zone):%Y-%m-%d %H:%M}"
