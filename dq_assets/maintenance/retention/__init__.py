"""Remove what nobody can need any more: `policy` decides which versions stay, and `vacuum` deletes the rest."""

import logging
from contextlib import suppress
from datetime import datetime, timedelta

from dq_assets.core.errors import DqError
from dq_assets.project.project import Project
from dq_assets.state.database import Busy
from dq_assets.state.store import State

_LAST_PASS = "retention"


def retain_when_due(project: Project, state: State, now: datetime) -> None:
    """Once a day. It never fails a run or waits for one, and the next pass finishes whatever this one leaves."""
    retain = project.settings.retain
    today = f"{project.calendar.day_of(now)} {retain}"
    try:
        if state.bookmarks.get(_LAST_PASS) != today or retain < timedelta(days=1):
            from dq_assets.maintenance.retention.vacuum import vacuum

            with suppress(Busy), state.lock("writer"):
                if not state.versions.proposed():  # Otherwise it is not known what is being served.
                    vacuum(project, state, now)
                    state.bookmarks.set(_LAST_PASS, today)
    except (DqError, OSError) as error:
        logging.getLogger(__name__).warning("Old versions could not be removed; the next run tries again: %s", error)
