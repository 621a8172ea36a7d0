"""Tuesday's file could not be loaded, and its repair comes after Wednesday's. The repair takes Tuesday's place."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from dq_assets.core.deliveries import Delivery, Load
from dq_assets.core.file_names import is_named_after
from dq_assets.load_modes.base import LoadHistory, LoadSettings

RECENT, COMPARED = 31, 3
"""A repair is looked for until this many files have followed. So many files are compared, as each is read again."""

RowsRepeated = Callable[[Delivery, Sequence[Delivery]], tuple[int, int]]
"""How many of a file's rows the others have unchanged, and how many of its rows can be read."""


@dataclass
class Repairs:
    source: LoadSettings
    history: LoadHistory
    files: Sequence[Delivery]
    rows_repeated: RowsRepeated

    def original_of(self, load: Load, ordered: Sequence[Load], is_behind: bool) -> Delivery | None:
        """The faulty or rejected file that this one repairs. `is_behind`: its last day is earlier than the newest's."""
        served = self.history.served
        if load.content in served.taken_in:  # The archive need not keep the original, so the first answer stands.
            goes_back = self.source.traits.whole_table and served.taken_in[load.content] != load.rank
            known = None if goes_back else served.kept_places.get(load.content)
            return next((d for d in reversed(self._unloaded) if d.content == known and d.id < load.rank), None)
        earlier = [d for d in self._unloaded if d.id < load.rank][-COMPARED:]
        return next((d for d in reversed(earlier) if self._repairs(load, d, ordered, is_behind)), None)

    def _repairs(self, load: Load, original: Delivery, ordered: Sequence[Load], is_behind: bool) -> bool:
        later = ordered[place_of(original, ordered) :]
        is_snapshot = self.source.traits.whole_table
        if not 0 < len(later) <= RECENT or not load.stats.rows or (is_snapshot and self.source.parts > 1):
            return False
        if load.path == ordered[-1].path and (is_snapshot or self.source.same_path == "replaces"):
            return False
        has_its_name = _has_the_name(load, original) and not any(_has_the_name(other, original) for other in later)
        was_owed = original.dismissed and not is_snapshot
        was_owed = was_owed and not any(other.content in self.history.served.taken_in for other in later)
        if was_owed and has_its_name:
            return True
        if not (was_owed or has_its_name or is_behind):
            return False
        unchanged, readable = self.rows_repeated(original, self._deliveries([load]))
        if unchanged * 2 <= readable or (load.stats.rows > readable and not (has_its_name or is_behind)):
            return False
        rivals = self._deliveries([*later[: COMPARED - 1], later[-1]])
        return unchanged > self.rows_repeated(original, rivals)[0]

    def _deliveries(self, loads: Sequence[Load]) -> list[Delivery]:
        ranks = {load.rank for load in loads}
        return [delivery for delivery in self.files if delivery.id in ranks]

    @cached_property
    def _unloaded(self) -> list[Delivery]:
        loaded = {load.content for load in self.history.loads}
        return [delivery for delivery in self.files if delivery.content not in loaded]


def place_of(original: Delivery, ordered: Sequence[Load]) -> int:
    """Before the loads that came after it."""
    place = len(ordered)
    while place and (ordered[place - 1].landed, ordered[place - 1].rank) > (original.landed, original.id):
        place -= 1
    return place


def _has_the_name(load: Load, original: Delivery) -> bool:
    return load.path == original.path or is_named_after(load.path, original.path)
