"""End a session of the console for good, on every host that serves it."""

from datetime import datetime

from dq_assets.pipeline.connections import open_state, read_state
from dq_assets.project.project import Project


def end_session(project: Project, session: str, expires_at: datetime) -> None:
    with open_state(project) as state:
        state.ended_sessions.add(session, expires_at)


def has_ended(project: Project, session: str) -> bool:
    with read_state(project) as state:
        return state.ended_sessions.has(session)
