"""Make good what a killed run left unfinished. A front end does this before it shows what is served."""

from dq_assets.catalog.refresh import repair_catalog
from dq_assets.pipeline.connections import open_state
from dq_assets.project.project import Project


def repair(project: Project) -> None:
    with open_state(project) as state:
        repair_catalog(project, state)
