"""Open what a project's settings name: its state and its engine."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from dq_assets.core.errors import UsageError
from dq_assets.pipeline.storage_binding import has_tables, require_environment, require_state_file, require_storage
from dq_assets.project.project import Project
from dq_assets.state.sqlite import SQLite
from dq_assets.state.store import State, left_behind

if TYPE_CHECKING:
    import duckdb

    from dq_assets.engines.base import Engine
    from dq_assets.engines.duck import DuckDBEngine


@contextmanager
def open_state(project: Project, writes: bool = True, any_environment: bool = False) -> Iterator[State]:
    """Refuses settings that name another warehouse's state or tables.

    A state of an older format is migrated only for a command that `writes`, and that is not refused.
    """
    require_state_file(project)
    with closing(connect_state(project)) as state:
        if writes and not state.is_current():
            with open_state(project, writes=False):
                state.upgrade()
        state.upgrade_a_copy()
        if project.settings.state and left_behind(state, project.warehouse.private):
            raise UsageError(
                f"the warehouse has its state in {project.warehouse.private}, and `state` names {state.location},"
                " which is empty. Give `storage` an empty place too or, to move the state for everyone: dq move"
            )
        if not any_environment:
            require_environment(project, state)
        require_storage(project, state)
        project.warehouse.private.mkdir(parents=True, exist_ok=True)
        yield state


@contextmanager
def existing_state(project: Project, any_environment: bool = True) -> Iterator[State | None]:
    """None for a project that has never run, which opening its state would give a warehouse."""
    if project.settings.state or project.warehouse.private.exists() or has_tables(project.warehouse.home):
        with open_state(project, writes=False, any_environment=any_environment) as state:
            yield state
    else:
        yield None


@contextmanager
def read_state(project: Project) -> Iterator[State]:
    """For a query: the state refuses every write. A project that has never run has an empty one."""
    with ExitStack() as stack:
        state = stack.enter_context(existing_state(project, any_environment=False))
        if state is None:
            state = stack.enter_context(closing(State.in_folder(Path(stack.enter_context(TemporaryDirectory())))))
        state.refuse_writes()
        yield state


def connect_state(project: Project) -> State:
    """As it is, whatever its format."""
    settings = project.settings
    if settings.state:
        return State.in_postgres(settings.state, settings.name, settings.environment)
    return State(SQLite(project.warehouse.private))


@contextmanager
def open_engine(
    project: Project, connection: "duckdb.DuckDBPyConnection | None" = None, scratch: bool = False
) -> Iterator["Engine"]:
    """With `scratch`, it writes nothing in the warehouse of its own accord."""
    cache = None if scratch else project.warehouse.cache
    with closing(project.settings.engine.open(project.settings.timezone, cache, connection)) as engine:
        engine.attach_storage(project.warehouse.folder.connect)
        yield engine


@contextmanager
def local_engine(project: Project) -> Iterator["DuckDBEngine"]:
    """DuckDB in this process, which reads the warehouse whatever engine builds it."""
    from dq_assets.engines.duck import DuckDBEngine
    from dq_assets.engines.duck_calls import explained

    with closing(DuckDBEngine(project.settings.timezone, project.warehouse.cache)) as engine, explained():
        engine.attach_storage(project.warehouse.folder.connect)
        yield engine
