"""Run `dq` in a process of its own, and do it harm. The product has no hook for this.

Children are forked from a server that has imported everything and run nothing, since neither DuckDB nor Delta survives
a fork once it has started its threads.
"""

import multiprocessing
import os
import resource
import signal
import sqlite3
import sys
from itertools import count

from dq_assets.storage.delta import DeltaLog
from dq_assets_tests.story import dq

KILLED = -signal.SIGKILL
TRACEBACK = 70

_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload([__name__, "dq_assets_tests.faults.warm"])


def start(story, *arguments, kill_at_step=None, largest_file=None, log_steps_to=None):
    arguments = [*arguments, "--project", story.folder]
    child = _forks.Process(target=_work, args=(arguments, kill_at_step, largest_file, log_steps_to))
    child.start()
    return child


def finish(child):
    """Its exit code."""
    child.join(300)
    assert child.exitcode is not None, "it hangs"
    assert child.exitcode != TRACEBACK, "it ended in a traceback"
    return child.exitcode


def _work(arguments, kill_at_step, largest_file, log_steps_to):
    if log_steps_to:
        log = log_steps_to.open("w")
        _before_each_lasting_step(lambda step: print(step, file=log, flush=True))
    if kill_at_step is not None:
        _before_each_lasting_step(lambda step, steps=count(): next(steps) == kill_at_step and _die())  # noqa: B008
    if largest_file is not None:
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, resource.RLIM_INFINITY))
    try:
        code = dq(*arguments).code
    except BaseException:
        resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        sys.excepthook(*sys.exc_info())
        code = TRACEBACK
    os._exit(code)


def _die():
    os.kill(os.getpid(), signal.SIGKILL)


def _before_each_lasting_step(step):
    """A write to the state, a Delta commit, and a file that is opened to write, renamed or deleted."""
    connect, commit = sqlite3.connect, DeltaLog.commit

    def traced_connect(*arguments, **options):
        connection = connect(*arguments, **options)

        def statement(text):
            verb = text.split()[0].lower()
            if verb == "commit" or (verb in ("insert", "update", "delete") and not connection.in_transaction):
                step("state")

        connection.set_trace_callback(statement)
        return connection

    def traced_commit(log, *arguments):
        step(f"delta {log.table}")
        commit(log, *arguments)

    def audited(event, arguments):
        writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if (writes or event in ("os.rename", "os.remove")) and "__pycache__" not in str(arguments[0]):
            step("file")

    sqlite3.connect, DeltaLog.commit = traced_connect, traced_commit
    sys.addaudithook(audited)
