"""Which deliveries have held a silver table. A delivery's id outlasts a rename, so one list serves all sources."""

from collections.abc import Sequence
from dataclasses import dataclass

from dq_assets.core.timeline import Hold
from dq_assets.state.encoding import from_json, to_json
from dq_assets.state.store import State

_BOOKMARK = "held deliveries"


@dataclass(frozen=True)
class _Stored:
    holds: tuple[Hold, ...] = ()


def read_holds(state: State) -> list[Hold]:
    """Oldest first."""
    return list(from_json(_Stored, state.bookmarks.get(_BOOKMARK) or "{}").holds)


def write_holds(state: State, holds: Sequence[Hold]) -> None:
    state.bookmarks.set(_BOOKMARK, to_json(_Stored(tuple(holds))))
