"""Open what a project's settings name: its state, its engine and its clock."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from dq_assets.core.errors import UsageError
from dq_assets.pipeline.storage_binding import require_environment, require_storage
from dq_assets.project.project import Project
from dq_assets.state.sqlite_to_postgres import left_behind
from dq_assets.state.store import State

if TYPE_CHECKING:
    import duckdb

    from dq_assets.engines.base import Engine


@contextmanager
def open_state(project: Project, any_environment: bool = False) -> Iterator[State]:
    """Refuses settings that name another warehouse's state or tables. `any_environment` is for who changes nothing."""
    with closing(connect_state(project)) as state:
        if project.settings.state and left_behind(state.db, project.warehouse.private):
            raise UsageError(
                f"the warehouse has its state in {project.warehouse.private}, and `state` names {state.db.location},"
                " which is empty. Give `storage` an empty place too or, to move the state for everyone: dq move"
            )
        if not any_environment:
            require_environment(project, state)
        require_storage(project, state)
        project.warehouse.private.mkdir(parents=True, exist_ok=True)
        yield state


def connect_state(project: Project) -> State:
    settings = project.settings
    if settings.state:
        return State.in_postgres(settings.state, settings.name, settings.environment)
    return State.in_folder(project.warehouse.private)


@contextmanager
def open_engine(
    project: Project, connection: "duckdb.DuckDBPyConnection | None" = None, scratch: bool = False
) -> Iterator["Engine"]:
    """With `scratch`, it writes nothing in the warehouse of its own accord."""
    cache = None if scratch else project.warehouse.cache
    with closing(project.settings.engine.open(project.settings.timezone, cache, connection)) as engine:
        engine.attach_storage(project.warehouse.folder.connect)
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
