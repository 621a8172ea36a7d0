"""A snapshot that lacks the last lines of the one before it, and no line above them, may have been cut off."""

from collections.abc import Iterator, Sequence
from itertools import product

from dq_assets.core import phrases
from dq_assets.core.accounts import Doubt
from dq_assets.core.deliveries import INBOX, PULLED, Load
from dq_assets.core.file_names import days_in_names, extends_name
from dq_assets.load_modes.base import LoadHistory

FEW_ROWS = 10
"""So many of a table's newest records may be deleted together, so the next snapshot only warns."""
RECENT, HABIT = 40, 2
"""A table that has twice lost its last rows in this many snapshots, and stayed so for the day, drains from its end."""


def cut_off(parts: Sequence[Load], history: LoadHistory) -> Iterator[Doubt]:
    served = history.served
    recent = (x for x in history.loads if x.content in served.parts or x.content not in served.taken_in)
    for old, new in product((load for load in recent if load not in parts), parts):
        is_again = old.path in days_in_names([old.path]) and (old.path == new.path or extends_name(new.path, old.path))
        is_next = old.content in served.parts and not new.path.startswith((PULLED, f"{INBOX}/"))
        if (is_again or is_next) and history.stops_short(old, new) and (is_again or not _drains(history)):
            lacks = old.stats.rows - new.stats.rows
            message = (
                f"{new.path} lacks the last {phrases.count(lacks, 'row')} of the snapshot before it, and no others,"
                " so it may have been cut off"
            )
            remedy, identity = "If so, deliver the file again, whole", f"{new.content} short of {old.content}"
            yield Doubt(message, remedy, identity, blocks=is_again or lacks > FEW_ROWS)


def _drains(history: LoadHistory) -> bool:
    loads, day_of = history.loads[-RECENT:], history.day_of
    falls = (
        day_of(short.landed) < day_of(after.landed) and history.stops_short(before, short)
        for before, short, after in zip(loads, loads[1:], loads[2:], strict=False)
    )
    return sum(falls) >= HABIT
