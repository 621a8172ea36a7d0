"""Tell the owners."""

from datetime import datetime

from dq_assets.project.project import Project
from dq_assets.state.store import State


def after_run(project: Project, state: State, now: datetime) -> None:
    """Called when a run has ended, however it ended, and after the writer's lock is let go."""
