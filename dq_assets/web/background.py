"""Work that builds tables. Each piece has a process of its own, so that no model can slow the pages or end them."""

import multiprocessing
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from threading import Lock
from typing import Any, TypeVar

from dq_assets.core.errors import DqError
from dq_assets.core.variables import hide
from dq_assets.project.project import Project

T = TypeVar("T")

REMEMBERED_SECONDS = 300
TRIALS_KEPT = 8


@dataclass(frozen=True)
class Job:
    title: str
    outcome: Future[Any]
    started: float = field(default_factory=time.monotonic)

    @property
    def problem(self) -> str:
        return str(self.outcome.exception() or "") if self.outcome.done() else ""

    @property
    def is_recent(self) -> bool:
        return time.monotonic() - self.started <= REMEMBERED_SECONDS


class Background:
    """One run at a time, and beside it one trial at a time. Each is a function of the project."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.job: Job | None = None
        """The last run."""
        self._runs, self._trying, self._lock = ThreadPoolExecutor(1), ThreadPoolExecutor(1), Lock()
        self._trials: dict[object, Job] = {}

    @property
    def busy(self) -> bool:
        return self.job is not None and not self.job.outcome.done()

    def start(self, title: str, work: Callable[[Project], Any]) -> bool:
        """False if the last has not ended."""
        with self._lock:
            if self.busy:
                return False
            self.job = Job(title, self._runs.submit(_in_a_process, work, self.folder))
            return True

    def trial(self, key: object, work: Callable[[Project], Any]) -> Job:
        """The same one for the same key, until files may have landed that it did not see."""
        with self._lock:
            known = self._trials.get(key)
            if not known or (known.outcome.done() and not known.is_recent):
                self._trials.pop(key, None)
                self._trials[key] = Job(
                    "trial", self._trying.submit(_in_a_process, partial(_nicely, work), self.folder)
                )
            for oldest in list(self._trials)[:-TRIALS_KEPT]:
                self._trials.pop(oldest).outcome.cancel()
            return self._trials[key]


def _nicely(work: Callable[[Project], T], project: Project) -> T:
    """A trial gives way to the pages, and to a real run."""
    os.nice(5)
    return work(project)


def _in_a_process(work: Callable[[Project], T], folder: Path) -> T:
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_answer, args=(sender, work, folder))
    with receiver:
        with sender:
            process.start()
        try:
            answer: T | DqError = receiver.recv()
        except EOFError:
            answer = DqError("its process ended before it did. The console's log may say why")
    process.join()
    if isinstance(answer, DqError):
        raise answer
    return answer


def _answer(sender: Connection, work: Callable[[Project], object], folder: Path) -> None:
    try:
        with redirect_stdout(sys.stderr):
            sender.send(work(Project.load(folder)))
    except (DqError, OSError) as error:
        sender.send(DqError(hide(str(error))))
