"""Which snoozes stand at a given moment. Pure."""

from collections.abc import Iterable
from datetime import datetime

from dq_assets.core.decisions import Decision, EndOfSnooze, Snooze, of_kind
from dq_assets.core.incidents import Failure


def standing(decisions: Iterable[Decision], now: datetime) -> list[Snooze]:
    """Those in force, and those still to begin."""
    found: list[Snooze] = []
    for decision in of_kind(decisions, Snooze, EndOfSnooze):
        if decision.kind == EndOfSnooze.kind:
            found = [snooze for snooze in found if not ends(decision, snooze)]
        elif decision.until and now < decision.until:
            found.append(decision)
    return found


def ends(ending: Snooze, snooze: Snooze) -> bool:
    return ending.table == snooze.table and ending.check in ("", snooze.check)


def covers(snooze: Snooze, failure: Failure) -> bool:
    return snooze.table == failure.table and snooze.check in ("", failure.result.check)


def is_planned(snooze: Snooze, now: datetime) -> bool:
    """One that began when it was made has begun for everyone, even for a pass that read the clock just before."""
    return snooze.since is not None and snooze.since > max(now, snooze.at)


def snoozed_until(decisions: Iterable[Decision], failure: Failure, now: datetime) -> datetime | None:
    begun = [snooze for snooze in standing(decisions, now) if not is_planned(snooze, now)]
    return max((snooze.until for snooze in begun if snooze.until and covers(snooze, failure)), default=None)
