"""dq-assets: no table changes until its checks have passed, and no failure goes unheard."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dq_assets.orchestration.component import DqProjectComponent
    from dq_assets.orchestration.location import build_definitions
    from dq_assets.orchestration.team_assets import deliver, new_checked_data

__all__ = ["DqProjectComponent", "build_definitions", "deliver", "new_checked_data"]

_MODULES = {
    "DqProjectComponent": "component",
    "build_definitions": "location",
    "deliver": "team_assets",
    "new_checked_data": "team_assets",
}


def __getattr__(name: str) -> object:
    """Importing Dagster takes longer than most commands do, so it waits until it is asked for."""
    if name in _MODULES:
        return getattr(import_module(f"{__name__}.orchestration.{_MODULES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    """`dg` finds components this way."""
    return __all__
