"""The CPU time of ninety daily shares: python -m dq_assets_tests.bench.shares PROJECT

The project has had its first load. No night is run between the shares, so each table is made to forget that it has
already matched a plain build, as a new version would make it.
"""

import resource
import sys
import time
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta

from dq_assets.pipeline.connections import open_engine, open_state
from dq_assets.pipeline.run_context import Run
from dq_assets.project.project import Project
from dq_assets.verification.session import Session


def share(project, state, now):
    @contextmanager
    def locked():
        with state.lock("writer"), open_engine(project) as engine:
            yield Run("share", project, state, engine, lambda: now)

    for table, record in state.verifications.all().items():
        state.verifications.save(table, replace(record, compared=""))
    started = time.process_time()
    found = Session(locked, None).verify_share(list(project.tables), Run("night", project, state, None, lambda: now))
    assert not any(one.differences for one in found)
    print(f"{now:%Y-%m-%d}", *(f"{one.table}: {one.compared[0]};" for one in found if "days" in one.summary))
    return time.process_time() - started


def main(folder):
    project = Project.load(folder)
    with open_state(project) as state:
        first = state.runs.last().started_at
        seconds = sorted(share(project, state, first + timedelta(day)) for day in range(1, 91))
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    print(f"In all {sum(seconds):.0f} s, median {seconds[45]:.2f} s, longest {seconds[-1]:.1f} s, {megabytes} MB")


if __name__ == "__main__":
    main(sys.argv[1])
