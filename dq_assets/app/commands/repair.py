"""Make good what a killed run left unfinished. A front end does this before it shows what is served."""

import logging

from dq_assets.catalog.refresh import refresh_catalog, repair_catalog
from dq_assets.core.errors import DqError
from dq_assets.pipeline.connections import open_state
from dq_assets.project.project import Project
from dq_assets.state.store import State


def repair(project: Project) -> None:
    with open_state(project, writes=False) as state:
        repair_state(project, state)


def repair_state(project: Project, state: State) -> None:
    if state.is_copy:  # What an earlier release left unfinished waits for a command that writes.
        refresh_catalog(project, state)
        return
    repair_catalog(project, state)
    if state.erasures.left_to("erase") and not state.run_under_way():
        from dq_assets.app.commands.run import open_run
        from dq_assets.maintenance.erasure.request import ErasureRequest

        request = ErasureRequest.under_way(project, state)
        try:
            with open_run(project, request.pretended if request else None):
                pass  # Opening one finishes it.
        except DqError as error:
            logging.getLogger(__name__).warning("An erasure has not finished, and the next run tries again: %s", error)
