"""dq-assets: no table changes until its checks have passed, and no failure goes unheard."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dq_assets.orchestration.location import build_definitions

__all__ = ["build_definitions"]


def __getattr__(name: str) -> object:
    """Importing Dagster takes longer than most commands do, so it waits until it is asked for."""
    if name == "build_definitions":
        from dq_assets.orchestration.location import build_definitions

        return build_definitions
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
