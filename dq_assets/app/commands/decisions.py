"""What the commands that record a decision share: release, reject, rollback, backfill and snooze."""

import getpass
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from dq_assets.core.decisions import Backfill, D, Decision
from dq_assets.core.errors import UsageError
from dq_assets.core.names import TableName
from dq_assets.core.results import TableResult
from dq_assets.core.settings import fingerprint
from dq_assets.oncall.alert_messages import describe
from dq_assets.state.store import State


@dataclass(frozen=True)
class Recovery:
    """What was done or, after a dry run, would be."""

    summary: str
    decisions: tuple[Decision, ...] = ()
    """Empty if it had been decided already."""
    details: tuple[str, ...] = ()
    next_step: str = ""
    tables: tuple[TableResult, ...] = ()
    """What became of each table that it put through the gate."""
    ok: bool = True
    """False if a table did not follow."""
    affects: tuple[TableName, ...] = ()
    """Tables besides those of its decisions, about which a decision by someone else makes it stale."""


class Stale(UsageError):
    """The decision is no longer the one that its maker was shown."""


def as_seen(plan: Recovery, state: State) -> str:
    """Changes when the plan would decide anything else, or when someone decides something about its tables."""
    terms = [(decision.kind, decision.table, decision.terms) for decision in plan.decisions]
    return fingerprint(terms, len(_earlier(plan, state)))


def require_as_seen(plan: Recovery, seen: str | None, state: State) -> None:
    """Only for whoever holds the lock under which the plan is then carried out."""
    if seen is not None and plan.decisions and seen != as_seen(plan, state):
        newest = "".join(f" The latest {_lower(describe(decision))}." for decision in _earlier(plan, state)[-1:])
        raise Stale(f"{plan.decisions[0].table} has changed since you were shown this. Look again.{newest}")


def record(plan: Recovery, seen: str | None, state: State) -> None:
    """For the next run to carry out. Only for whoever made the plan under the lock "decisions", and still holds it."""
    require_as_seen(plan, seen, state)
    with state.transaction():
        for decision in plan.decisions:
            state.decisions.add(replace(decision, last_result=state.results.last_id()))
    state.db.keep_spare()


def _earlier(plan: Recovery, state: State) -> list[Decision]:
    tables = {*plan.affects, *(decision.table for decision in plan.decisions)}
    return [earlier for earlier in state.decisions.by_people() if earlier.table in tables]


def _lower(sentence: str) -> str:
    return sentence[0].lower() + sentence[1:]


def decide(kind: type[D], table: TableName, reason: str, who: str | None, now: datetime | None) -> D:
    if not reason.strip() and kind is not Backfill:
        raise UsageError("give a reason: it is shown on the incident and in the report")
    return kind(table, named_or_os_user(who), now or datetime.now(UTC), reason.strip())


def named_or_os_user(typed: str | None) -> str:
    try:
        return " ".join((typed or "").split()) or getpass.getuser()
    except (KeyError, OSError):  # A container may run under an id that has no name.
        return "unknown"
