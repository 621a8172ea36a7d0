"""Open what a project's settings name: its state, its engine and its clock."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from dq_assets.core.errors import UsageError
from dq_assets.pipeline.placement import follow_storage
from dq_assets.project.project import Project
from dq_assets.state.store import State

if TYPE_CHECKING:
    import duckdb

    from dq_assets.engines.base import Engine


@contextmanager
def open_state(project: Project) -> Iterator[State]:
    settings, folder = project.settings, project.warehouse.private
    if settings.state:
        state = State.in_postgres(settings.state, settings.name, settings.environment, folder)
    else:
        state = State.in_folder(folder)
    with closing(state):
        follow_storage(project, state)
        yield state


@contextmanager
def open_engine(
    project: Project, connection: "duckdb.DuckDBPyConnection | None" = None, scratch: bool = False
) -> Iterator["Engine"]:
    """With `scratch`, it writes nothing in the warehouse of its own accord."""
    cache = None if scratch else project.warehouse.cache
    with closing(project.settings.engine.open(project.settings.timezone, cache, connection)) as engine:
        engine.reach(project.warehouse.folder.connect)
        yield engine


def parse_now(text: str | None, project: Project) -> datetime | None:
    """A time without an offset is in the project's zone."""
    if not text:
        return None
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise UsageError(f"`{text}` is not a time such as 2025-06-03T04:00") from None
    return (moment if moment.tzinfo else moment.replace(tzinfo=project.calendar.zone)).astimezone(UTC)
