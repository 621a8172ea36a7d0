"""Show how a long run is getting on, on standard error."""

import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, redirect_stdout
from typing import TYPE_CHECKING

from dq_assets.core.listener import Listener
from dq_assets.core.names import TableName

if TYPE_CHECKING:
    from rich.progress import Progress

QUIET_FOR = 1.5
LOG_EVERY = 10.0


class ProgressDisplay(Listener):
    """A bar on a terminal, and otherwise a line now and then. A quick run shows neither."""

    def __init__(self) -> None:
        self._next = time.monotonic() + (QUIET_FOR if sys.stderr.isatty() else LOG_EVERY)
        self._bar: Progress | None = None

    def waiting_for_turn(self) -> None:
        print("Another run is under way; waiting for it to finish.", file=sys.stderr)

    def working(self, table: TableName, doing: str, done: int = 0, total: int = 0) -> None:
        if time.monotonic() < self._next:
            return
        text = f"{table}: {doing}" + (f" ({done:,} of {total:,})" if total else "")
        if not sys.stderr.isatty():
            print(text, file=sys.stderr)
            self._next = time.monotonic() + LOG_EVERY
            return
        self._bar = self._bar or _start_bar()
        self._bar.update(self._bar.task_ids[0], description=text, completed=done, total=total or 1)

    def close(self) -> None:
        if self._bar:
            self._bar.stop()


@contextmanager
def showing_progress() -> Iterator[Listener]:
    """Standard output goes to standard error meanwhile, so that a model's print() cannot spoil the JSON."""
    with closing(ProgressDisplay()) as progress, redirect_stdout(sys.stderr):
        yield progress


def _start_bar() -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn

    columns = SpinnerColumn(), BarColumn(), TextColumn("{task.description}", markup=False)
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    bar.add_task("")
    bar.start()
    return bar
