"""deltalake cannot open a folder that has `%20` or the like in its path, so it is given a copy of the log elsewhere."""

import os
import re
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

ESCAPE = re.compile(r"%[0-9A-Fa-f]{2}")


class LogCopy:
    def __init__(self, table: Path) -> None:
        self._folder, self._log = TemporaryDirectory(), table / "_delta_log"
        self.table = Path(self._folder.name)
        if self._log.is_dir():
            shutil.copytree(self._log, self.table / "_delta_log")
        self._before = set(self._names())

    def write_back(self) -> None:
        """The commit first. Linking fails if someone else has made it, as committing would."""
        self._log.mkdir(exist_ok=True)
        for name in sorted(self._names(), key=lambda name: not name.endswith(".json")):
            if name not in self._before or name == "_last_checkpoint":
                aside = self._log.with_name(f".{name}.{os.getpid()}")
                shutil.copyfile(self.table / "_delta_log" / name, aside)
                try:
                    (os.link if name.endswith(".json") else os.replace)(aside, self._log / name)
                finally:
                    aside.unlink(missing_ok=True)

    def _names(self) -> list[str]:
        return [file.name for file in self.table.glob("_delta_log/*")]
