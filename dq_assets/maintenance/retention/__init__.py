"""Remove what nobody can need any more: `policy` decides which versions stay, and `vacuum` deletes the rest."""

import logging
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta

from dq_assets.core.errors import DqError, UsageError
from dq_assets.project.project import Project
from dq_assets.state.database import Busy
from dq_assets.state.store import State

_LAST_PASS = "retention"

LEAP = timedelta(days=27)
"""A clock that has moved on by more since the last pass may have the wrong month or year."""
WRONG_YEAR = timedelta(days=300)


def require_plausible_clock(state: State, now: datetime) -> None:
    """A run with a later year in `--now` would find every source overdue, and every old version expired."""
    last = state.runs.last()
    if last and now - max(last.started_at, datetime.now(UTC)) > WRONG_YEAR:
        raise UsageError(
            f"this run would act as at {now:%Y-%m-%d}, which has not come, and the last run was on"
            f" {last.started_at:%Y-%m-%d}. Correct `--now`, or DQ_NOW."
        )


def retain_when_due(project: Project, state: State, now: datetime) -> None:
    """Once a day. It never fails a run or waits for one, and the next pass finishes whatever this one leaves."""
    retain = project.settings.retain
    today = f"{project.calendar.day_of(now)} {retain}"
    try:
        if state.bookmarks.get(_LAST_PASS) != today or retain < timedelta(days=1):
            from dq_assets.maintenance.retention.vacuum import vacuum

            with suppress(Busy), state.lock("writer"):
                if not state.versions.proposed():  # Otherwise it is not known what is being served.
                    vacuum(project, state, _trusted(now, project, state))
                    state.bookmarks.set(_LAST_PASS, today)
    except (DqError, OSError) as error:
        logging.getLogger(__name__).warning("Old versions could not be removed; the next run tries again: %s", error)


def _trusted(now: datetime, project: Project, state: State) -> datetime:
    """The time to count from, so that one wrong clock deletes nothing.

    It is never ahead of the real clock. After a leap it is the day of the last pass.
    """
    now = min(now, datetime.now(UTC))
    last_day = state.bookmarks.get(_LAST_PASS).partition(" ")[0]
    last_pass = project.calendar.start_of(date.fromisoformat(last_day)) if last_day else now
    return last_pass if now - last_pass > LEAP else now
