"""Keep a state and its tables together, when settings can move either of them.

The state notes where its tables are, and a file among the tables names their state. An embedded warehouse needs
neither, since both are in one folder.
"""

import uuid
from pathlib import Path
from tempfile import TemporaryDirectory

from dq_assets.core.errors import UsageError
from dq_assets.project.project import Project
from dq_assets.state.bookmarks import Bookmarks
from dq_assets.state.schema import has_history
from dq_assets.state.store import State
from dq_assets.storage.folder import Folder, LocalFolder
from dq_assets.storage.places import folder_at

MARK = "_dq/belongs-to"
_IDENTITY, _STORAGE = "identity", "storage"


def follow_storage(project: Project, state: State) -> None:
    """For every command: if `storage` has changed, bring the tables to where it now says.

    Otherwise it asks nothing of the storage, so that the monitor can still report that it is down.
    """
    noted, folder = Bookmarks(state.db).get(_STORAGE), project.warehouse.folder
    if noted == folder.locate(""):
        return
    if not noted and project.embedded:
        _is_marked(folder, state)
    elif noted or has_history(state.db):
        with state.lock("writer", on_wait=lambda: None):
            claim_storage(project, state)


def claim_storage(project: Project, state: State) -> None:
    """For whoever holds the writer's lock: make sure that the tables in `storage` are this state's."""
    bookmarks, folder = Bookmarks(state.db), project.warehouse.folder
    noted = bookmarks.get(_STORAGE)
    if (not noted and project.embedded) or (_is_marked(folder, state) and noted == folder.locate("")):
        return
    from dq_assets.pipeline.carrying import carry

    if not bookmarks.get(_IDENTITY):
        bookmarks.set(_IDENTITY, uuid.uuid4())
    origin = folder_at(noted, project.folder) if noted else LocalFolder(project.warehouse.home)
    carry(state, origin, project.warehouse)
    if not noted and has_history(state.db):
        _mark(origin, state)
    _mark(folder, state)
    bookmarks.set(_STORAGE, folder.locate(""))


def _is_marked(folder: Folder, state: State) -> bool:
    """Raises if it is marked as another state's."""
    if not folder.find(MARK):
        return False
    with folder.open(MARK) as mark:
        identity, _, place = mark.read().decode().partition("\n")
    if identity != Bookmarks(state.db).get(_IDENTITY):
        raise UsageError(
            f"the tables in {folder.locate('')} belong to the state at {place.strip()}, and {state.db.place} is not"
            " that state. Set `state`, `name` and `environment` as they were, or restore that state from a backup."
            " To start afresh, give `storage` an empty place."
        )
    return True


def _mark(folder: Folder, state: State) -> None:
    with TemporaryDirectory() as scratch:
        mark = Path(scratch, "mark")
        mark.write_bytes(f"{Bookmarks(state.db).get(_IDENTITY)}\n{state.db.place}\n".encode())
        folder.put(mark, MARK)
