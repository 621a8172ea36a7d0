"""The Dagster instance that `dq dev` and `dq demo` keep beside a project's state."""

from pathlib import Path

from dq_assets.project.project import Project

ADDRESS_VARIABLE = "DQ_DAGSTER_URL"
"""How `dq dev` tells its runs where their pages are."""
SETTINGS = Path(__file__).with_name("dagster.yaml")
EVENT_LOG = """
# Dagster's SQLite files, written with fewer connections. Remove this before adding `storage`.
event_log_storage:
  module: dq_assets.orchestration.event_log
  class: PooledEventLog
"""
"""It is not in that file, which teams copy and add `storage` to: Dagster refuses the two together."""
LOCATION = "dq_assets"
WORKSPACE = f"""\
load_from:
  - python_module: {{module_name: dq_assets.definitions, attribute: defs, location_name: {LOCATION}}}
"""


def own_home(project: Project) -> Path:
    return project.warehouse.private / "dagster"


def prepared(home: Path) -> Path:
    """Settings that are already there are someone's, and are kept."""
    home.mkdir(parents=True, exist_ok=True)
    if not (home / SETTINGS.name).exists():
        (home / SETTINGS.name).write_text(SETTINGS.read_text() + EVENT_LOG)
    return home


def workspace_file(project: Project) -> Path:
    """Names the location as the repository's own file does, since Dagster keeps sensors' cursors under that name."""
    file = own_home(project) / "workspace.yaml"
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(WORKSPACE)
    return file
