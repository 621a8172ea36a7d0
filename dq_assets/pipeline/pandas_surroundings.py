"""What a pandas model reaches for besides its inputs, seen as it runs: files, other programs, servers and the clock.

Python's audit hook and its clock belong to the whole process, so both look only at the thread that runs the model.
This guards against mistakes. It is no sandbox, and does not see a file that a library opens from C.
"""

import os
import sys
import time
import zoneinfo
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from pathlib import Path
from types import FrameType
from typing import Any

OUTSIDE = {
    "socket.connect": "connects to a server",
    "socket.getaddrinfo": "connects to a server",
    "subprocess.Popen": "starts a program",
    "os.system": "starts a program",
}
HOUSEKEEPING = ("importlib", "logging", "warnings", "linecache", "tempfile")
"""Modules that read files and the clock for ends of their own."""
SYSTEM_FILES = ("/proc", "/sys", "/dev/null", "/dev/urandom", "/etc/localtime", "/etc/timezone", *zoneinfo.TZPATH)


@dataclass
class Reached:
    refusal: str = ""
    """The first thing that it was stopped from doing. It is kept, since the model may catch the error."""
    read_the_clock: bool = False
    written: set[Path] = field(default_factory=set)


_reached: ContextVar[Reached | None] = ContextVar("reached", default=None)


@contextmanager
def observed(reached: Reached, now: datetime) -> Iterator[None]:
    """Meanwhile this thread's clock stands at `now`, and it can read no data but what it was given."""
    import time_machine

    def time_ns() -> int:
        if _reached.get() is reached and not _is_housekeeping():
            reached.read_the_clock = True
            return round(now.timestamp() * 1e6) * 1000
        return real_start + time.monotonic_ns() - started

    _listen()
    real_start, started = time.time_ns(), time.monotonic_ns()
    with time_machine.travel(real_start / 1e9) as traveller:
        vars(traveller).update(time_ns=time_ns)
        token = _reached.set(reached)
        try:
            yield
        finally:
            _reached.reset(token)


@cache
def _listen() -> None:
    sys.addaudithook(_audit)


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if (reached := _reached.get()) is None:
        return
    if event == "open":
        refusal = _opening(reached, arguments[0], arguments[2])
    elif event in ("os.listdir", "os.scandir"):
        refusal = _listing(arguments[0])
    elif event == "sqlite3.connect":
        refusal = "" if arguments[0] == ":memory:" else "opens a database"
    else:
        refusal = OUTSIDE.get(event, "")
    if refusal and not _is_housekeeping():
        reached.refusal = reached.refusal or refusal
        raise PermissionError(f"the model {refusal}")


def _opening(reached: Reached, file: Any, flags: int) -> str:
    if isinstance(file, int):
        return ""
    path = Path(os.fsdecode(file)).absolute()
    if flags & (os.O_TRUNC | os.O_EXCL):
        reached.written.add(path)
    is_allowed = flags & os.O_WRONLY or path in reached.written or _is_installed(path)
    return "" if is_allowed else f"reads the file {path.name}"


def _listing(folder: Any) -> str:
    if isinstance(folder, int):
        return ""
    path = Path(os.fsdecode(folder or ".")).absolute()
    return "" if _is_installed(path) else f"lists the folder {path.name}"


def _is_installed(path: Path) -> bool:
    """True for what belongs to Python, a library or the system."""
    libraries = (entry for entry in sys.path if entry.endswith(("site-packages", "dist-packages")))
    return any(path.is_relative_to(folder) for folder in (str(Path(os.__file__).parent), *libraries, *SYSTEM_FILES))


def _is_housekeeping() -> bool:
    """True if the call comes from one of those modules, and not from the model or a library that works for it."""
    frame: FrameType | None = sys._getframe()
    while frame and "business_day" not in frame.f_globals:  # The project's own modules are given that function.
        if frame.f_globals.get("__name__", "").partition(".")[0] in HOUSEKEEPING:
            return True
        frame = frame.f_back
    return False
