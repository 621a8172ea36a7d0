"""`load: append`: every row of every delivery is a record."""

from collections.abc import Sequence

from dq_assets.core.deliveries import Load
from dq_assets.load_modes.base import ActiveLoads, DeliveredRows, LoadHistory, LoadMode, Rewrite, RowsOn
from dq_assets.load_modes.same_path import resolve_replacements


class Append(LoadMode):
    kind = "append"
    takes = ("same_path", "same_day", "new_name", "key_window")

    def active_loads(self, history: LoadHistory) -> ActiveLoads:
        return resolve_replacements(self.source, history)

    def add(self, delivered: DeliveredRows, fresh: Sequence[Load], served: RowsOn) -> Rewrite:
        days = {day for load in fresh for day in load.stats.by_day}
        return self.rebuild(delivered, days | {None})
