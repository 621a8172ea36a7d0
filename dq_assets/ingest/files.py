"""Find the files that have landed, wait until they are whole, and take them into the archive."""

import re
import time
from dataclasses import dataclass
from fnmatch import translate
from glob import escape
from pathlib import PurePosixPath

from dq_assets.ingest.landing import Intake, Landing
from dq_assets.state.store import State
from dq_assets.storage.archive import archive
from dq_assets.storage.folder import Entry
from dq_assets.storage.warehouse import Warehouse

NEVER_DATA = ("~$*", "_SUCCESS", "*.tmp", "*.part", "*.partial", "*.filepart", "*.crdownload")
PATIENCE = 60.0
"""Seconds, beyond `settle`, after which a file that is still growing is left for the next run."""


@dataclass(frozen=True)
class FileLanding(Landing):
    pattern: str

    def files(self) -> list[Entry]:
        marker = self._marker().format(name="*", stem="*")
        ignored = re.compile("|".join(map(translate, (*NEVER_DATA, marker) if marker else NEVER_DATA)))
        return [entry for entry in self.folder.find(self.pattern) if not ignored.match(entry.path.rpartition("/")[2])]

    def unseen(self, state: State, files: list[Entry] | None = None) -> list[Entry]:
        """Files that may be new deliveries. With a `marker`, only those that have theirs."""
        seen = state.deliveries.last_seen(self.table.name.name)
        new = (entry for entry in (self.files() if files is None else files) if seen.get(entry.path) != entry)
        return sorted(filter(self._marked, new), key=lambda entry: (entry.modified_ns, entry.path))

    def take_in(self, state: State, warehouse: Warehouse, intake: Intake) -> set[str]:
        source, files = self.table.name.name, self.files()
        waiting = self.unseen(state, files)
        give_up = time.monotonic() + self.table.source.settle.total_seconds() + PATIENCE
        while waiting and time.monotonic() < give_up:
            time.sleep(max(map(self._time_to_settle, waiting)))
            taken, changed = [], list[Entry]()
            for entry in waiting:
                content = self._archive(entry, warehouse) if self._again(entry) == [entry] else None
                if content and self._again(entry) == [entry]:
                    taken.append((entry, content))
                else:
                    changed += filter(self._marked, self._again(entry))
            with state.transaction():
                for entry, content in taken:
                    state.deliveries.add(source, entry, content, intake.now)
            waiting = changed
        return {entry.path for entry in files}

    def _archive(self, entry: Entry, warehouse: Warehouse) -> str | None:
        try:
            stream = self.folder.open(entry.path)
        except FileNotFoundError:
            return None
        with stream:
            return archive(warehouse, self.table.name.name, stream)

    def _again(self, entry: Entry) -> list[Entry]:
        return self.folder.find(escape(entry.path))

    def _time_to_settle(self, entry: Entry) -> float:
        """By the real clock, whatever time the run pretends that it is."""
        settle = 0 if self.table.source.marker else self.table.source.settle.total_seconds()
        return min(max(settle - (time.time() - entry.modified_ns / 1e9), 0), settle)

    def _marker(self) -> str:
        marker = self.table.source.marker or ""
        return "{name}" + marker if marker.startswith(".") else marker

    def _marked(self, entry: Entry) -> bool:
        """A marker older than its file speaks of an earlier delivery."""
        if not (marker := self._marker()):
            return True
        path = PurePosixPath(entry.path)
        wanted = path.with_name(marker.format(name=path.name, stem=path.stem))
        return any(found.modified_ns >= entry.modified_ns for found in self.folder.find(escape(str(wanted))))
